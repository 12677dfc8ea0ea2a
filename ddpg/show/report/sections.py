"""The sentences of a run's report. Each comes from that run's record."""

import json
import textwrap
from typing import Any

from ...evaluation import Evaluation
from ...runs.origin import learner_name, settings_used
from ...runs.run import SETTINGS, Run
from ...runs.scores import first_at, verdict
from ...runs.tensors import load_checkpoint
from ...runs.weights import ACTOR_FILE, CRITIC_FILE
from ...settings.schema import FIELDS, AgentParams
from ...support.tables import escaped, markdown_table

NOISES = {
    "ou": "It explores by adding Ornstein–Uhlenbeck noise to its actions.",
    "gaussian": "It explores by adding Gaussian noise to its actions.",
    "pink": "It explores by adding pink noise to its actions.",
    "parameter": "It explores by noise on the actor's weights.",
    "none": "No noise is added to its actions.",
}
OWN_MEANINGS = {
    "gamma": "Discount per step.",
    "tau": "How far the targets move each time that they move.",
    "actor_lr": "The actor's learning rate, at the start.",
    "critic_lr": "The critic's learning rate, at the start.",
    "weight_decay": "Weight decay in the critic's optimizer.",
    "batch_size": "Transitions in an update.",
    "buffer_size": "Entries kept for replay.",
    "n_step": "Real rewards in a target before the critic's.",
    "reward_scale": "Multiplies rewards for learning only.",
}


def result(run: Run, test: Evaluation | str, has_replay: bool) -> str:
    scores, env = run.scores, run.settings.env_params
    where = escaped(run.environment) + ("" if env.unity or env.gym_id else ", not Unity itself")
    lines = [
        f"**{verdict(scores, run.target)}.**",
        f"Measured on: {where}, with {_count(run.about['arms'], 'agent')} at once.",
        f"Trained for {_count(len(scores), 'episode')}, in {run.history[-1].seconds:.0f} s. "
        f"The best scored {max(scores):.2f}, and the last {scores[-1]:.2f}.",
    ]
    if first := first_at(scores, run.target):
        lines.append(f"The first episode to reach {run.target:g} was number {first}.")
    if isinstance(test, str):
        lines.append(f"The last actor could not be tested without noise: {escaped(test)}")
    else:
        score, *remarks = map(escaped, repr(test).splitlines())
        lines += [f"The last actor, without noise, on fresh episodes: {score}.", *remarks]
    if source := run.settings.trainer_params.start_from:
        lines.append(
            f"It did not start from scratch, but from the weights in {escaped(source.name)}."
        )
    lines += [escaped(text) for text in run.about.get("notes", []) if text.startswith("Resumed")]
    lines += [f"Training advised: {escaped(text)}" for text in run.advice.values()]
    pictures = ["![The score of each episode](curve.png)", "![The losses](losses.png)"]
    pictures += ["![The last actor](replay.gif)"] * has_replay
    return "\n\n".join(["\n".join(f"- {line}" for line in lines), *pictures])


def algorithm(run: Run) -> str:
    p, own, edits = run.settings.agent_params, run.about.get("learner"), run.about.get("edits")
    parts = []
    if own:
        place = f" in {escaped(own['file'])}" if own["file"] else ""
        base = f", which builds on {own['base']}" if own["base"] else ""
        kind = "the class" if run.own_hyperparameters is None else "the agent"
        parts.append(f"The learner is {kind} **{escaped(own['name'])}**{place}{base}.")
        parts += [f"Its own description: {escaped(own['about'])}"] * bool(own["about"])
    else:
        parts.append(f"The learner is **{learner_name(run)}**.")
    if edits:
        parts.append(f"It trained with changes to: {escaped(', '.join(edits))}.")
    if own or edits:
        parts.append("Only its author can say what that code does: describe it below.")
    else:
        parts += _ppo(p) if p.algorithm == "ppo" else _ddpg(p)
    return "\n\n".join(parts)


def _ddpg(p: AgentParams) -> list[str]:
    reward = "r" if p.reward_scale == 1 else rf"{p.reward_scale:g}\, r"
    discount = r"\gamma" if p.n_step == 1 else rf"\gamma^{{{p.n_step}}}"
    action = r"\mu'(s')" + r" + \varepsilon" * bool(p.target_noise)
    value = rf"\min_i Q_i'(s', {action})" if p.twin_critics else f"Q'(s', {action})"
    details = [
        f"Here r is the discounted sum of {p.n_step} rewards." * (p.n_step > 1),
        "Two critics learn this one target, as in TD3 (Fujimoto et al., 2018)." * p.twin_critics,
        "The noise ε on the target's action is clipped, as in TD3." * bool(p.target_noise),
        "The actor is moved up the critic's slope, to raise Q(s, μ(s))"
        + ", less a small cost on its output before tanh" * bool(p.tanh_penalty)
        + f", once in {p.actor_every} updates of the critic" * (p.actor_every > 1)
        + ".",
        f"The target networks Q′ and μ′ then move a fraction τ = {p.tau:g} of the way to Q and μ.",
    ]
    gathering = [
        NOISES[p.noise if p.noise_sigma else "none"],
        f"The noise halves every {p.noise_half_life:,} steps, down to a floor."
        * bool(p.noise_half_life and p.noise_sigma and p.noise != "none"),
        f"Its first {p.warmup_steps:,} steps are random." * bool(p.warmup_steps),
        "Every step goes into a replay buffer, from which batches are drawn uniformly.",
        "The task is symmetric, so each step's three mirror images go in too." * p.mirror,
        f"In {p.relabel:.0%} of each batch the goal is moved near the hand, and the reward worked "
        "out anew." * bool(p.relabel),
    ]
    return [
        "In Deep Deterministic Policy Gradient (Lillicrap et al., 2016), an actor μ(s) chooses the "
        "action, and a critic Q(s, a) estimates the discounted reward that follows it. "
        + " ".join(filter(None, gathering)),
        "The critic is fitted, by its squared error, to the target",
        rf"$$y = {reward} + {discount}\, {value}.$$",
        " ".join(filter(None, details)),
    ]


def _ppo(p: AgentParams) -> list[str]:
    return [
        "In Proximal Policy Optimization (Schulman et al., 2017), the actor gives the mean and "
        "spread of a Gaussian, and explores by drawing its actions from it. A critic V(s) "
        f"estimates the discounted reward to come. After every {p.rollout_steps:,} steps, both "
        f"learn from that rollout alone, in {_count(p.epochs, 'pass', 'es')}. The actor maximises",
        rf"$$\operatorname{{mean}} \min\big(\rho A,\ \operatorname{{clip}}(\rho, "
        rf"{1 - p.clip_range:g}, {1 + p.clip_range:g})\, A\big),$$",
        "where ρ is an action's probability now over its probability then, and A is its advantage, "
        f"by generalised advantage estimation with λ = {p.gae_lambda:g}.",
    ]


def networks(run: Run) -> str:
    p = run.settings.agent_params
    if run.about.get("learner") or run.about.get("edits"):
        printed = run.about["networks"].items()
        return "\n\n".join(f"The {k}:\n\n{textwrap.indent(v, '    ')}" for k, v in printed)
    rows = []
    for role, file in (("actor", ACTOR_FILE), ("critic", CRITIC_FILE)):
        weights = load_checkpoint(run.folder / file)
        layers = {name: t.shape for name, t in weights.items() if t.ndim == 2}
        shapes = (f"{name.split('.')[0]}: {n} → {m}" for name, (m, n) in layers.items())
        rows.append((role, "; ".join(shapes)))
    joins = "with the observation" if p.action_layer == 0 else "after its first layer"
    sentences = [
        f"Between layers there is {f'{p.norm} norm, then ' * (p.norm != 'none')}{p.activation}.",
        "The actor ends in tanh.",
        f"The action enters the critic {joins}." * (p.algorithm != "ppo"),
        "The vector from hand to goal and its length are added to the observation."
        * ("inputs.hand_to_goal" in weights),
        "Inputs are standardised by their running mean and spread." * p.scale_inputs,
    ]
    table = markdown_table(("network", "fully connected layers"), rows)
    return f"{table}\n\n{escaped(' '.join(filter(None, sentences)))}"


def hyperparameters(run: Run) -> str:
    """Those that had an effect. An option that is off is left out."""
    theirs = run.own_hyperparameters or {}
    rows = [
        (key, json.dumps(value), _meaning(key))
        for key, value in settings_used(run).items()
        if key not in ("unity", "start_from", "algorithm", *theirs) and not _is_off(key, value)
    ]
    if theirs:
        given = markdown_table(("setting", "value", "meaning"), rows)
        return f"{own_hyperparameters(run.about['learner'])}\n\nThe run gave it these:\n\n{given}"
    header, unsure = ("setting", "value", "meaning"), run.about.get("unsure", ())
    parts = [markdown_table(header, [row for row in rows if row[0] not in unsure])]
    if offered := [row for row in rows if row[0] in unsure]:
        parts += ["These were given too, and count only where its code reads them:"]
        parts += [markdown_table(header, offered)]
    return "\n\n".join(parts)


def own_hyperparameters(described: dict[str, Any]) -> str:
    """Of a reader's agent that obeys none of our settings."""
    measured, numbers = described["hyperparameters"], described["numbers"]
    rows = [(k, "" if v is None else f"{v:.10g}", OWN_MEANINGS[k]) for k, v in measured.items()]
    blanks = " A blank could not be read: fill it in." * (None in measured.values())
    parts = [
        f"The agent brings its own. These were measured on it as it made a few updates.{blanks}",
        markdown_table(("hyperparameter", "value", "meaning"), rows),
    ]
    if numbers:
        listed = ", ".join(f"{name} = {value:.10g}" for name, value in numbers.items())
        parts.append(f"Its code held these numbers when it was built: {escaped(listed)}.")
    return "\n\n".join(parts)


def _is_off(key: str, value: object) -> bool:
    options: tuple[str, ...]
    options = "weight_decay", "warmup_steps", "target_noise", "practice_starts", "tanh_penalty"
    options += "relabel", "noise_half_life"
    return value is None or (value is False and key in FIELDS) or (key in options and not value)


def _meaning(key: str) -> str:
    return str(FIELDS[key].description).replace("`", "") if key in FIELDS else "The learner's own."


def files(run: Run) -> str:
    own = run.about.get("learner")
    learner = f" --learner FILE.py:{own['name']}" if own and own["name"].isidentifier() else ""
    edited = ", with the same changes to the code" * bool(run.about.get("edits"))
    return (
        f"- [{ACTOR_FILE}]({ACTOR_FILE}) and [{CRITIC_FILE}]({CRITIC_FILE}): the weights after "
        f"episode {len(run.history)}. To score them: `ddpg test {ACTOR_FILE}{learner}`.\n"
        f"- [{SETTINGS}]({SETTINGS}): to train again{edited}, "
        f"`ddpg train --settings {SETTINGS}{learner}`."
    )


def _count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{plural * (number != 1)}"
