"""The blanks for the two parts that remember: the noise and the replay buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .verdict import NotYet, check_of_blank, need, need_tensor

SHAPE, DRAWS = (50, 4), 1000  # enough that chance moves no measure by a fifth of its margin
CAPACITY, ARMS, BATCH = 50, 20, 16
WIDTHS = {"states": (3,), "actions": (2,), "rewards": (), "next_states": (3,), "dones": ()}


@check_of_blank
def check_noise(kind: Callable[..., Any]) -> str:
    for theta, sigma in (0.15, 0.3), (0.5, 0.8):
        noise = kind(SHAPE, theta, sigma)
        x = np.array([_sample(noise) for _ in range(DRAWS)])
        need(np.abs(x).max() < 100, "The noise grows without end. It must be pulled towards 0.")
        need(x.std(0).all(), "The noise never changes.")
        need(
            abs(x.mean()) < 0.2 * x.std(),
            f"The noise averages {x.mean():+.2f}, which pushes every torque one way. Its draws "
            "need a mean of 0: `random` gives [0, 1), and `standard_normal` is the one to use.",
        )
        for name, first, second in ("arms", x[:, 0], x[:, 1]), ("torques", x[..., 0], x[..., 1]):
            need(_kept(first, second) < 0.5, f"All {name} get the same noise. Each needs its own.")
        kept = _kept(x[:-1], x[1:])
        need(
            abs(kept - (1 - theta)) < 0.03,
            f"With θ = {theta}, each sample should keep {1 - theta} of the one before, and it "
            f"keeps {round(kept, 2) + 0.0}. Is the new x stored, and is the pull -θx?",
        )
        spread = (x[1:] - (1 - theta) * x[:-1]).std()
        need(
            abs(spread / sigma - 1) < 0.03,
            f"With σ = {sigma}, the new part of each sample has a spread of {spread:.2f}.",
        )
        _need_restart(noise, sigma)
    need(
        not _sample(kind(SHAPE, 0.5, 0.0)).any(),
        "With σ = 0 the noise is not 0. `reset` must set x to zero.",
    )
    return "it is centred on 0, remembers as θ says, and differs for every arm and torque."


def _need_restart(noise: Any, sigma: float) -> None:
    """One step from x = 0 gives σε."""
    firsts = []
    for _ in range(DRAWS // 5):
        _sample(noise)
        noise.reset()
        firsts.append(_sample(noise))
    need(np.any(firsts), "The first sample is 0: `sample` returns the old x, and not the new one.")
    size = np.sqrt(np.mean(np.square(firsts)))
    need(
        abs(size / sigma - 1) < 0.03,
        f"After reset, the first sample has a spread of {size:.2f}, and not σ = {sigma}. `reset` "
        "must set x to zero.",
    )


def _sample(noise: Any) -> np.ndarray:
    sample = noise.sample()
    need(sample is not None, "sample gave None. Is a `return` missing?")
    need(isinstance(sample, np.ndarray), "sample must give a NumPy array.")
    need(
        sample.shape == SHAPE,
        f"sample gave shape {sample.shape}, and needs {SHAPE}: a number for each arm and torque.",
    )
    return sample.copy()


def _kept(before: np.ndarray, after: np.ndarray) -> float:
    """The slope of a line through 0."""
    return float((before * after).sum() / (before * before).sum())


@check_of_blank
def check_buffer(kind: Callable[..., Any]) -> str:
    buffer = kind(CAPACITY, WIDTHS["states"][0], WIDTHS["actions"][0])
    need(len(buffer) == 0, f"A new buffer has length {len(buffer)}, and should have 0.")
    for added in range(ARMS, 4 * CAPACITY, ARMS):
        buffer.add(*_transitions(np.arange(added - ARMS, added) + 1).values())
        held = np.arange(added)[-CAPACITY:] + 1
        story = f"After {added} transitions were added to a buffer of {CAPACITY},"
        need(len(buffer) == len(held), f"{story} its length is {len(buffer)}, not {len(held)}.")
        drawn = np.array([_numbers(buffer.sample(BATCH)) for _ in range(100)])
        need(
            np.isin(drawn, held).all(), f"{story} it gave one that the newest should have replaced."
        )
        need(np.isin(held, drawn).all(), f"{story} some of the newest {len(held)} are never drawn.")
    need(
        np.mean(np.diff(np.sort(drawn)) == 1) < 0.7,  # chance gives 0.3
        "A batch's rows follow one another, so they are lookalikes. Draw each row on its own.",
    )
    return "it keeps the newest transitions whole, and any of them can be drawn."


def _transitions(numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Each part tells the number of its transition, which is never 0."""
    return {
        "states": np.add.outer(numbers, [0, 0.25, 0.5]),
        "actions": np.outer(numbers, [0.001, -0.001]),
        "rewards": numbers / 400,
        "next_states": np.add.outer(-numbers, [0, 0.25, 0.5]),
        "dones": numbers % 3 == 0,
    }


def _numbers(batch: Any) -> np.ndarray:
    """Which transitions a batch holds, if they are whole."""
    need(batch is not None, "sample gave None. Is a `return` missing?")
    parts = list(batch)
    need(len(parts) == len(WIDTHS), f"sample must give five tensors: {', '.join(WIDTHS)}.")
    for (name, width), part in zip(WIDTHS.items(), parts, strict=True):
        need_tensor(part, (BATCH, *width), f"In a batch of {BATCH}, `{name}`")
        need(part.dtype == torch.float32, f"`{name}` is {part.dtype}, and needs torch.float32.")
    blank = [name for name, part in zip(WIDTHS, parts[:-1], strict=False) if not part.any()]
    if 0 < len(blank) < len(parts[:-1]):  # the dones of a batch may all be 0 by chance
        raise NotYet(f"The `{blank[0]}` of a batch are all 0. Does `add` store them, as floats?")
    numbers = parts[0][:, 0].numpy().round().astype(int)
    need(
        numbers.all(), "A batch holds rows that were never written. Draw among the first len(self)."
    )
    need((numbers > 0).all(), "The states of a batch are the next states that were added.")
    for (name, right), part in zip(_transitions(numbers).items(), parts, strict=True):
        need(
            np.allclose(part, right, atol=1e-5),
            f"The `{name}` of a batch are not those that were added with its states. Are all five "
            "parts stored as floats, and drawn with the same indices?",
        )
    return numbers
