"""Actors that other people saved.

`layers` sorts a file's tensors, `chains` finds the ways through them from observation to action,
`readings` lists what may have stood between the layers, and `trials` plays those to choose one.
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
from ...runs.actors import SavedActor, critic_error
from ...runs.stamps import TOLERANCE
from ...runs.tensors import Baselines3Model
from . import baselines3
from .chains import OnlyCritics, any_chain, chains_between
from .layers import Layers, Linear, Norm, NotANetwork, read_layers
from .readings import NOTHING, Known, Means, Reading, all_readings, plain_readings
from .trials import Choice, choose


def read_actor(
    path: Path,
    content: Any,
    activation: str | None = None,
    norm_side: str | None = None,
    bound: str | None = None,
) -> SavedActor:
    """The actor among a file's tensors. What neither the file nor the caller says is tried out."""
    given = Known(activation, norm_side, bound)
    metadata = getattr(content, "_metadata", None)
    try:
        if isinstance(metadata, dict) and "ddpg" in metadata:
            return _read_ours(path, read_layers(content))
        return _read_theirs(path, content, given)
    except OnlyCritics:
        raise critic_error(path) from None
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


def _read_theirs(path: Path, content: Any, given: Known) -> SavedActor:
    model = content if isinstance(content, Baselines3Model) else None
    layers = read_layers(model.policy if model else content)
    state_size, action_size = sizes(VectorReacher(1))
    playable = chains_between(layers, state_size + layers.added, action_size)
    chains = playable or [any_chain(layers)]
    recorded = baselines3.recorded(model, chains[0]) if model else Known()
    if recorded.activation:
        chains = chains[:1]
    known = replace(recorded, **{key: value for key, value in vars(given).items() if value})
    if playable:
        choice = choose(layers, chains, known)
    else:
        choice, action_size = (
            Choice(plain_readings(layers, chains[0], known)[0]),
            chains[0][-1].width,
        )
    reading = choice.reading
    ending = baselines3.before_bound(model, reading.chain, reading.bound) if model else []
    actor = _build(path, layers, reading, action_size, ending)
    sure = recorded.activation is not None and known == recorded
    actor.reading, actor.doubt = str(reading), "" if sure else _doubt(choice)
    actor.note = _note(path, layers, choice, sure)
    if given.norm_side and not reading.slots:
        actor.note += " It has no norm, so norm_side is not used."
    return actor


def _build(
    path: Path, layers: Layers, reading: Reading, action_size: int, ending: Sequence[nn.Module] = ()
) -> SavedActor:
    own: list[Linear | Norm] = [*reading.chain, *(slot.norm for slot in reading.slots)]
    for layer in own:  # its critic may hold NaN
        if not all(tensor.isfinite().all() for tensor in layer.tensors.values()):
            raise NotANetwork(f"{layer.name} holds NaN or infinity, so its training diverged")
    *stages, bound = (stage for stage in reading.stages() if stage is not NOTHING)
    if action_size < reading.chain[-1].width:
        stages.append(Means())
    network = nn.Sequential(*stages, *ending, bound).eval()
    return SavedActor(path, network, reading.chain[0].fan_in - layers.added, action_size)


def _doubt(choice: Choice) -> str:
    if choice.weak:
        return "no reading plays well"
    if choice.rival and not choice.rival.resembles(choice.reading):
        return f"close: {_difference(choice.rival, choice.reading)} plays about as well"
    return ""


def _difference(rival: Reading, taken: Reading) -> str:
    if rival.chain != taken.chain:
        return "-".join(layer.name for layer in rival.chain)
    own = [a for a, b in zip(rival.words(), taken.words(), strict=True) if a != b]
    return ", ".join(own) or "another place for a norm"


def _note(path: Path, layers: Layers, choice: Choice, recorded: bool) -> str:
    activation, norm, bound = choice.reading.words()
    bound = "a clip" if bound == "clip" else bound
    reading = f"{activation}{norm and f', with the {norm},'} and {bound} at the output"
    if recorded:
        unseen = "was trained with VecNormalize, whose scaling is not in the zip"
        weak = f" It plays poorly: it is weak, or {unseen}." if choice.weak else ""
        return f"{path.name} records its reading: {reading}.{weak}"
    lines = [f"{path.name} does not record its activation: assuming {reading}."]
    if len(choice.reading.chain) < len(layers.linears):
        lines.append(f"Its actor is {', '.join(layer.name for layer in choice.reading.chain)}.")
    if choice.weak:
        lines.append(
            f"No reading plays well ({choice.tried} tried): the actor is weak, or its code does "
            "something that the file does not show, such as scaling the observations."
        )
    elif choice.tried > 1:
        lines.append(f"It was chosen among {choice.tried} readings, by playing other goals.")
        if choice.rival:
            rival = _difference(choice.rival, choice.reading)
            lines.append(f"The choice is close: {rival} plays about as well.")
    if choice.weak or not choice.tried:
        lines.append("If you know its code, give --activation, --norm-side or --bound.")
    return " ".join(lines)
