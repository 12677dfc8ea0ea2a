"""The networks that one set of tensors could have been: a file records nothing between layers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from torch import Tensor, nn

from ...errors import UserError
from .chains import Chain
from .layers import ACTIVATIONS, BOUNDS, NORM_SIDES, Layers, Norm
from .norms import likely_places, widths_of

# One of each, so that readings which share a stage can go through it together.
_STAGES = {name: kind().eval() for name, kind in (ACTIVATIONS | {"none": nn.Identity}).items()}
_BOUNDS = {name: kind() for name, kind in BOUNDS.items()}
NOTHING = _STAGES["none"]
# Points by which a reading must beat the usual one. A wrong reading of a middling actor can play
# two points better than the true one, so the less common it is, the more it has to show.
RARE = 2.5
HANDICAPS = {"relu": 0.0, "leaky_relu": 0.5, "tanh": 0.5, "elu": 1.5, "clip": 0.5}
HANDICAPS |= {"before": 0.0, "after": 0.2, "unused": 0.3, "moved": 1.0}


@dataclass(frozen=True)
class Known:
    """What a flag or the file itself has settled."""

    activation: str | None = None
    norm_side: str | None = None
    bound: str | None = None

    def __post_init__(self) -> None:
        for key, allowed in (
            ("activation", [*ACTIVATIONS]),
            ("norm_side", [*NORM_SIDES]),
            ("bound", [*BOUNDS]),
        ):
            if (value := getattr(self, key)) and value not in allowed:
                raise UserError(f"{key} must be one of {', '.join(allowed)}, not {value!r}")


class Slot(NamedTuple):
    """Where a norm stands: its place along the chain, and its side of the activation there."""

    norm: Norm
    place: int
    side: str


class Means(nn.Module):
    """The first half of a head that gives means, then spreads."""

    def forward(self, x: Tensor) -> Tensor:
        return x[..., : x.shape[-1] // 2]


@dataclass(frozen=True)
class Reading:
    inputs: nn.Module
    chain: Chain
    activations: tuple[str, ...]  # one for each hidden layer
    slots: tuple[Slot, ...]
    bound: str
    handicap: float = field(default=0.0, compare=False)

    def stages(self) -> list[nn.Module]:
        """All readings of a chain have equally many, some of them `NOTHING`."""
        norms = {(slot.place, slot.side): slot.norm.module for slot in self.slots}
        stages = [self.inputs]
        for place, name in enumerate(("none", *self.activations, "none")):
            before, after = (norms.get((place, side), NOTHING) for side in ("before", "after"))
            stages += [before, _STAGES[name], after]
            stages += [layer.module for layer in self.chain[place : place + 1]]
        return [*stages, _BOUNDS[self.bound]]

    def words(self) -> tuple[str, str, str]:
        """The activation, the norms (if any) and the bound, for people."""
        names = [
            ACTIVATIONS[name].__name__ if name != "none" else "linear" for name in self.activations
        ]
        activation = " then ".join(names if len(set(names)) > 1 else names[:1]) or "one layer"
        ends = {0: "on the input", len(self.chain): "on the output"}
        sides = [
            "unused" if slot.side == "unused" else ends.get(slot.place, f"{slot.side} it")
            for slot in sorted(self.slots, key=lambda slot: slot.place)
        ]
        norms = " and ".join(dict.fromkeys(sides))
        return activation, norms and f"norm {norms}", self.bound

    def resembles(self, other: "Reading") -> bool:
        """Whether they differ only in a leak of 0.01 or in the bound, which play barely shows."""
        own, others = ([a.removeprefix("leaky_") for a in r.activations] for r in (self, other))
        return (self.chain, self.slots, own) == (other.chain, other.slots, others)

    def __str__(self) -> str:
        return ", ".join(filter(None, self.words()))


def plain_readings(layers: Layers, chain: Chain, known: Known) -> list[Reading]:
    """Readings with one activation and one side for all norms. The usual one comes first."""
    places, readings = likely_places(layers, chain), []
    inputs, bound = layers.inputs or NOTHING, known.bound or "tanh"
    for side, activation in product(
        [known.norm_side] if known.norm_side else NORM_SIDES,
        [known.activation] if known.activation else ACTIVATIONS,
    ):
        slots: list[Slot] = []
        for norm, place in places.items():
            own = side if 0 < place < len(chain) or side == "unused" else "before"
            if norm.untouched and not known.norm_side:
                own = "unused"
            elif own != "unused" and any(slot[1:] == (place, own) for slot in slots):
                own = "after" if own == "before" else "before"
            slots.append(Slot(norm, place, own))
        handicap = HANDICAPS.get(activation, RARE) + HANDICAPS[side]
        activations = (activation,) * (len(chain) - 1)
        readings.append(Reading(inputs, chain, activations, tuple(slots), bound, handicap))
    return list(dict.fromkeys(readings))


def all_readings(layers: Layers, chain: Chain) -> Iterator[Reading]:
    """The plain ones, then those that differ from one of them in a single place."""
    plain = [r for bound in BOUNDS for r in plain_readings(layers, chain, Known(bound=bound))]
    yield from plain
    for reading in plain:
        yield from variations(reading, Known())


def other_bound(reading: Reading, known: Known) -> list[Reading]:
    clipped = replace(reading, bound="clip", handicap=reading.handicap + HANDICAPS["clip"])
    return [] if known.bound else [clipped]


def variations(reading: Reading, known: Known) -> Iterator[Reading]:
    """Readings that differ from this one in a single norm or activation. Few authors mix them."""
    taken = {slot[1:] for slot in reading.slots if slot.side != "unused"}
    for k, slot in enumerate(reading.slots):
        for (place, width), side in product(enumerate(widths_of(reading.chain)), NORM_SIDES):
            free = place == slot.place if side == "unused" else (place, side) not in taken
            if free and width == slot.norm.width and known.norm_side in (None, side):
                slots = (*reading.slots[:k], Slot(slot.norm, place, side), *reading.slots[k + 1 :])
                yield replace(reading, slots=slots, handicap=reading.handicap + HANDICAPS["moved"])
    if not known.activation:
        names = reading.activations
        for k, name in product(range(len(names)), ("relu", "tanh", "none")):
            mixed = (*names[:k], name, *names[k + 1 :])
            yield replace(reading, activations=mixed, handicap=reading.handicap + RARE)
