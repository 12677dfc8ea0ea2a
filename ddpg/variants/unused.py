"""The settings that have no effect on a run, and those of which only a reader's code can say."""

from collections.abc import Collection, Iterable

from ..agent import Agent
from ..learner import Learner
from ..settings.loading import defaults_for
from ..settings.schema import SECTIONS, EnvParams, Settings
from .ppo import PPO
from .table import own_classes

AGENT = set(SECTIONS["agent_params"].model_fields) - {"algorithm"}
PPO_ONLY = {"rollout_steps", "epochs", "gae_lambda", "clip_range", "max_grad_norm"}
DESIGN = {"norm", "activation", "scale_inputs", "hand_to_goal"}
SHARED = DESIGN | {"gamma", "actor_lr", "critic_lr", "weight_decay", "batch_size", "reward_scale"}
SHARED |= {"actor_layers", "critic_layers"}
NOISE = {"noise", "noise_sigma", "ou_theta", "ou_dt", "noise_decay", "noise_floor"}
UPDATES = {"updates_per_step", "rest_at", "late_after", "late_updates"}
# The stock methods through which a setting has its effect.
READ_IN: dict[str, set[str]] = {
    "make_actor": DESIGN | {"actor_layers"},
    "make_critic": DESIGN | {"critic_layers", "action_layer"},
    "make_noise": NOISE,
    "act": NOISE | {"noise_half_life"},
    "make_buffer": {"buffer_size", "gamma", "n_step"},
    "next_action": {"target_noise", "target_noise_clip"},
    "target": {"reward_scale", "gamma"},
    "actor_loss": {"tanh_penalty"},
    "soft_update": {"tau"},
    "learn": {"actor_every", "tau", "tanh_penalty", "epochs", "gae_lambda"},
    "improve": {"clip_range", "max_grad_norm"},
    "step": UPDATES | {"batch_size", "rollout_steps"},
    "updates_due": UPDATES,
}


def unused_keys(settings: Settings) -> set[str]:
    """Those that the stock learner has no use for, with these settings."""
    p, trainer, env = settings.agent_params, settings.trainer_params, settings.env_params
    if p.algorithm == "ppo":
        unused = (AGENT - SHARED - PPO_ONLY) | NOISE | UPDATES
    else:
        unused = set(PPO_ONLY)
        unused |= {"ou_theta", "ou_dt"} if p.noise != "ou" else set()
        unused |= NOISE - {"noise"} | {"noise_half_life"} if p.noise == "none" else set()
        unused |= set() if p.target_noise else {"target_noise_clip"}
        unused |= set() if p.warmup_steps else {"warmup_updates"}
        unused |= set() if p.relabel else {"relabel_spread"}
        if trainer.late_after is not None:
            unused.add("rest_at")
        elif trainer.rest_at is None:
            unused.add("late_updates")
    unused |= {"stop_when_solved"} if trainer.solved_score is None else set()
    return unused | unused_by_environment(env) | ({"hand_to_goal"} if env.gym_id else set())


def declared(
    settings: Settings, kind: type[Learner], edits: Collection[str]
) -> tuple[set[str], set[str]]:
    """The keys that have no effect on this learner, and those that have one only if it reads them.

    A reader's code may read any key, and may replace the method that reads one. Its `reads` and
    `ignores` end the doubt.
    """
    unused, theirs = unused_keys(settings), own_classes(kind)
    if not (theirs or edits):
        return unused, set()
    if issubclass(kind, Agent | PPO):
        replaced = {name for each in theirs for name in vars(each)}
        replaced |= {name.rpartition(".")[2] for name in edits}
        unsure = set[str]().union(*(READ_IN.get(name, ()) for name in replaced)) - unused
        unsure |= AGENT.intersection(changed_keys(settings, unused))
    else:
        unused -= AGENT
        unsure = (AGENT | NOISE | UPDATES) - {"fast_update"}
    reads = {key for each in theirs for key in vars(each).get("reads", ())}
    ignores = {key for each in theirs for key in vars(each).get("ignores", ())} - set(kind.reads)
    return (unused - unsure - reads) | ignores, unsure - reads - ignores


def unused_by_environment(params: EnvParams) -> set[str]:
    if params.unity:
        return {"arms"}
    return {"window", "real_time"} | ({"goal_size", "goal_speed"} if params.gym_id else set())


def changed_keys(settings: Settings, keys: Iterable[str]) -> list[str]:
    """Of some keys, those that were given a value of their own, other than to switch them off."""
    given, usual, keys = settings.flat(given_only=True), defaults_for(settings), set(keys)
    return [
        k for k, v in given.items() if k in keys and v not in (usual[k], None) and v is not False
    ]
