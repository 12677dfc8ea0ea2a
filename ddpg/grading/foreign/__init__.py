"""Actors that other people saved.

`files` reads a file's tensors, `layers` sorts them, `chains` finds the ways through them from
observation to action, `readings` lists what may have stood between the layers, and `trials` plays
those to choose one. A zip of Stable-Baselines3 records all that, so `baselines3` just builds it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from unity_reacher.simulator.env import VectorReacher

from ...envs import sizes
from ...errors import UserError
from ...runs.actors import HoldsNoNetwork, SavedActor, critic_error
from ...runs.stamps import TOLERANCE, stamp_of
from . import baselines3
from .chains import Chain, NoLayers, OnlyCritics, any_chain, chains_between, has_critic
from .files import Baselines3Model
from .frames import StackedActor, frames_in, orders
from .layers import Affine, Layers, Linear, Norm, NotANetwork, read_layers
from .readings import NOTHING, Known, Means, Reading, all_readings, in_words, plain_readings
from .trials import CHANCE, WEAK, Choice, choose

STATE_SIZE, ACTION_SIZE = sizes(VectorReacher(1))


def read_actor(
    path: Path,
    content: Any,
    activation: str | None = None,
    norm_side: str | None = None,
    bound: str | None = None,
) -> SavedActor:
    """The actor among a file's tensors. What neither the file nor the caller says is tried out."""
    given = Known(activation, norm_side, bound)
    try:
        if isinstance(content, Baselines3Model):
            return _read_baselines3(path, content, given)
        if stamp_of(content):
            return _read_ours(path, read_layers(content))
        return _read_theirs(path, read_layers(content), given)
    except OnlyCritics:
        raise critic_error(path) from None
    except NoLayers:
        raise HoldsNoNetwork(f"{path} holds no actor: it has no layers") from None
    except NotANetwork as problem:
        raise UserError(f"{path} holds no actor that can be rebuilt: {problem}") from None


def read_by_probes(path: Path, content: Any, stamp: dict[str, Any]) -> SavedActor | None:
    """One of our checkpoints without its author's code, if a reading gives the answers it saved."""
    (state_size, action_size), answers = stamp["sizes"], stamp["answers"]
    with suppress(NotANetwork), torch.no_grad():
        layers = read_layers(content)
        for chain in chains_between(layers, state_size + layers.added, action_size):
            for reading in all_readings(layers, chain):
                actor = _build(path, layers, reading, action_size)
                found = actor.network(stamp["states"])
                if found.shape == answers.shape and (
                    (found - answers).abs().max() <= TOLERANCE * answers.abs().max()
                ):
                    actor.reading, actor.doubt = str(reading), "played without its author's code"
                    actor.note = (
                        f"{path.name} is played without its author's code, as {reading}. "
                        f"That gives the answers that it saved for {len(answers)} states."
                    )
                    return actor
    return None


def _read_ours(path: Path, layers: Layers) -> SavedActor:
    """Release 0.1 stamped its files, and built only one kind of actor."""
    chain = any_chain(layers)
    (reading,) = plain_readings(layers, chain, Known("relu", "before", "tanh"))
    return _build(path, layers, reading, chain[-1].width)


def _read_theirs(path: Path, layers: Layers, known: Known) -> SavedActor:
    if chains := _playable(layers):
        choice, action_size = choose(layers, chains, known), ACTION_SIZE
    else:
        choice = Choice(plain_readings(layers, any_chain(layers), known)[0])
        action_size = choice.reading.chain[-1].width
    reading = choice.reading
    actor = _build(path, layers, reading, action_size)
    if layers.frames > 1 and choice.score >= CHANCE:
        actor = StackedActor(**vars(actor))
    actor.reading, actor.doubt = str(reading), _doubt(choice)
    actor.note = _note(path, layers, choice)
    actor.with_critic = has_critic(layers, reading.chain)
    if known.norm_side and not reading.slots:
        actor.note += " It has no norm, so norm_side is not used."
    return actor


def _playable(layers: Layers) -> list[Chain]:
    """The chains from one observation to the actions, or else from several stacked."""
    if chains := chains_between(layers, STATE_SIZE + layers.added, ACTION_SIZE):
        return chains
    first = next((a.fan_in for a in layers.linears if frames_in(a.fan_in) > 1), 0)
    if chains := chains_between(layers, first, ACTION_SIZE):
        layers.frames = frames_in(first)
    return chains


def _read_baselines3(path: Path, model: Baselines3Model, given: Known) -> SavedActor:
    baselines3.check_actions(model)
    if code := baselines3.own_code(model):
        known = replace(given, activation=given.activation or baselines3.named_activation(model))
        actor = _read_theirs(path, read_layers(model.policy), known)
        warnings = [f"{code}, is code that was not run"]
    else:
        actor, warnings = _as_recorded(path, baselines3.stages(model, given), given), []
    if baselines3.scaled_outside(model):
        warnings.append(
            "trained under VecNormalize, whose scaling of observations is not in the zip, so the "
            "score may be far too low"
        )
    actor.note += "".join(f" Warning: {warning}." for warning in warnings)
    actor.doubt, actor.with_critic = "; ".join(filter(None, [actor.doubt, *warnings])), True
    return actor


def _as_recorded(path: Path, stages: list[nn.Module], given: Known) -> SavedActor:
    network = nn.Sequential(*stages).eval()
    _check_finite("its policy", [*network.state_dict().values()])
    places = [k for k, stage in enumerate(stages) if isinstance(stage, Affine)]
    actor = SavedActor(path, network, 0, 0)
    actor.state_size, *_, actor.action_size = actor.widths
    words = [in_words([stages[k + 1] for k in places[:-1]])]
    words += ["batch renormalisation"] * any(isinstance(s, nn.BatchNorm1d) for s in stages)
    words += ["tanh" if isinstance(stages[-1], nn.Tanh) else "clip"]
    if (frames := frames_in(actor.state_size)) > 1 and actor.action_size == ACTION_SIZE:
        actor, words = StackedActor(**vars(actor)), [*words, str(orders(frames)[0].words)]
    actor.reading = ", ".join(words)
    how = "is read as you said" if given.activation or given.bound else "records its reading"
    actor.note = f"{path.name} {how}: {actor.reading}."
    actor.note += " It records its norms, so norm_side is not used." * bool(given.norm_side)
    return actor


def _build(path: Path, layers: Layers, reading: Reading, action_size: int) -> SavedActor:
    own: list[Linear | Norm] = [*reading.chain, *(slot.norm for slot in reading.slots)]
    for layer in own:  # its critic may hold NaN
        _check_finite(layer.name, [*layer.tensors.values()])
    *stages, bound = (stage for stage in reading.stages() if stage is not NOTHING)
    if action_size < reading.chain[-1].width:
        stages.append(Means())
    network = nn.Sequential(*stages, bound).eval()
    return SavedActor(path, network, reading.chain[0].fan_in - layers.added, action_size)


def _check_finite(name: str, tensors: Sequence[torch.Tensor]) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise NotANetwork(f"{name} holds NaN or infinity, so its training diverged")


def _doubt(choice: Choice) -> str:
    """Only what could change the score."""
    if choice.rival:
        taken, rival = choice.reading, choice.rival
        words = [a for a, b in zip(rival.words(), taken.words(), strict=True) if a != b]
        if rival.chain != taken.chain:
            words = ["-".join(layer.name for layer in rival.chain)]
        other = ", ".join(filter(None, words)) or "another place for a norm"
        return f"a less usual reading ({other}) plays about {choice.lead:.0f} points better"
    return "no reading plays well" if choice.score < WEAK else ""


def _note(path: Path, layers: Layers, choice: Choice) -> str:
    activation, norm, bound, frames = choice.reading.words()
    bound = "a clip" if bound == "clip" else bound
    reading = f"{activation}{norm and f', with the {norm},'} and {bound} at the output"
    lines = [f"The weights in {path.name} do not say what stood between them: assuming {reading}."]
    if frames:
        lines.append(f"It is read as an actor of {frames}.")
    if len(choice.reading.chain) < len(layers.linears):
        lines.append(f"Its actor is {', '.join(layer.name for layer in choice.reading.chain)}.")
    if choice.rival:
        lines.append(f"On other goals, {_doubt(choice)}.")
    elif choice.score < WEAK:
        lines.append(
            f"No reading plays well ({choice.tried} tried): the actor is weak, or its code does "
            "something that the file does not show, such as scaling the observations."
        )
    if _doubt(choice) or not choice.tried:
        lines.append("If you know its code, give --activation, --norm-side or --bound.")
    return " ".join(lines)
