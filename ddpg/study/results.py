"""A study's results: every seed, the comparisons with the base, and their files."""

from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from unity_reacher.paths import user_path

from ..errors import UserError
from ..runs.scores import first_at, solved_at
from ..show.plots import bands
from ..support.figures import Plot, to_png
from ..support.files import write_atomically
from ..support.tables import escaped, markdown_table, to_csv
from .statistics import difference


class Trial(BaseModel):
    """One variant with one seed."""

    variant: str
    seed: int
    environment: str
    scores: list[float] = []
    seconds: list[float] = []
    test_score: float = 0.0
    error: str | None = None


class Value(NamedTuple):
    number: float
    bound: bool = False  # the run ended first, so the true value is higher

    def __str__(self) -> str:
        return f"{'>' * self.bound}{round(self.number, 2):g}"


# Each measure's heading, and whether more is better (+1) or worse (-1).
MEASURES = {
    "area": ("area under the curve", 1),
    "first": ("first episode at {:g}", -1),
    "seconds": ("seconds to {:g}", -1),
    "test": ("noise-free score", 1),
}


class Results(BaseModel):
    format: Literal[1, 2] = 2
    title: str
    target: float | None
    trials: list[Trial]
    differences: dict[str, str] = {}  # of each variant from the base
    notes: list[str] = []

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        path = user_path(folder) / "results.json"
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}") from None
        except ValidationError:
            raise UserError(f"{path} does not hold the results of a study") from None

    def save(self, folder: Path) -> None:
        write_atomically(folder / "results.json", self.model_dump_json() + "\n")
        write_atomically(folder / "results.csv", self.csv())
        write_atomically(folder / "results.md", self.markdown() + "\n")
        write_atomically(folder / "curves.png", to_png(self.plot()))

    def __repr__(self) -> str:
        return f"Results({self.title!r}: {len(self.trials)} runs, {len(self.failures)} failed)"

    def _repr_markdown_(self) -> str:
        return self.comparison()

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.error]

    @property
    def variants(self) -> dict[str, list[Trial]]:
        """The finished trials of each variant, the base first."""
        groups: dict[str, list[Trial]] = {trial.variant: [] for trial in self.trials}
        for trial in self.trials:
            groups[trial.variant] += [] if trial.error else [trial]
        return groups

    @property
    def environments(self) -> str:
        return ", ".join(dict.fromkeys(trial.environment for trial in self.trials))

    @cached_property
    def shared_episodes(self) -> int:
        return min(len(trial.scores) for trial in self.trials if not trial.error)

    @property
    def measures(self) -> dict[str, tuple[str, int]]:
        timed = self.target is not None
        return {key: each for key, each in MEASURES.items() if timed or "{" not in each[0]}

    def measure(self, trial: Trial) -> dict[str, Value]:
        """The area is the mean score over the episodes that all the runs share."""
        first = first_at(trial.scores, self.target)
        last = first or len(trial.scores)
        values = {
            "area": Value(float(np.mean(trial.scores[: self.shared_episodes]))),
            "first": Value(last, bound=not first),
            "seconds": Value(trial.seconds[last - 1], bound=not first),
            "test": Value(trial.test_score),
        }
        return {key: values[key] for key in self.measures}

    def comparison(self) -> str:
        """A Markdown table of means, each with its difference from the base."""
        measured = {name: [*map(self.measure, trials)] for name, trials in self.variants.items()}
        base = next(iter(measured.values()))
        rows = [
            [name, len(values)]
            + [
                _cell(
                    [v[key] for v in values],
                    [] if values is base else [v[key] for v in base],
                    better,
                )
                for key, (_, better) in self.measures.items()
            ]
            for name, values in measured.items()
        ]
        return markdown_table(["variant", "seeds", *self._headings()], rows)

    def markdown(self) -> str:
        solved = [] if self.target is None else ["solved at"]
        rows = [
            [t.variant, t.seed, *self.measure(t).values()]
            + [solved_at(t.scores, self.target) or "no"] * len(solved)
            for t in self.trials
            if not t.error
        ]
        parts = [
            f"# {escaped(self.title)}",
            f"Environment: {escaped(self.environments)}. Means over seeds; in brackets, the "
            "difference from the first row and its 95% bootstrap interval. "
            "A > counts runs that never got there at their last episode.",
            self.comparison(),
        ]
        if self.differences:
            table = markdown_table(["variant", "settings"], self.differences.items())
            parts += ["## What differs from the base", table]
        if self.notes:
            parts += ["## Notes", "\n".join(f"- {escaped(text)}" for text in self.notes)]
        table = markdown_table(["variant", "seed", *self._headings(), *solved], rows)
        parts += ["## Every seed", table]
        if failed := [(t.variant, t.seed, t.error) for t in self.failures]:
            parts += ["## Failed runs", markdown_table(["variant", "seed", "error"], failed)]
        return "\n\n".join(parts)

    def csv(self) -> str:
        header = "variant seed environment episodes area first_episode seconds_to_first test_score"
        rows: list[list[object]] = []
        for t in self.trials:
            measured = {} if t.error else self.measure(t)
            known = {key: round(v.number, 4) for key, v in measured.items() if not v.bound}
            values = [known.get(key) for key in MEASURES]
            solved = solved_at(t.scores, self.target)
            rows.append([t.variant, t.seed, t.environment, len(t.scores), *values, solved, t.error])
        return to_csv([*header.split(), "solved_at", "error"], rows)

    def plot(self) -> Plot:
        curves = {
            name: [(trial.scores, trial.seconds) for trial in trials]
            for name, trials in self.variants.items()
            if trials
        }
        title = f"{self.title}\n{self.environments}; mean over seeds, in a band from worst to best"
        return bands(curves, title, self.target)

    def _headings(self) -> list[str]:
        return [heading.format(self.target) for heading, _ in self.measures.values()]


def _cell(values: list[Value], base: list[Value], better: int) -> str:
    if not values:
        return "failed"
    bound, base_bound = (any(value.bound for value in side) for side in (values, base))
    text = f"{'>' * bound}{np.mean([value.number for value in values]):.2f}"
    if not base:
        return text
    gap = difference([value.number for value in values], [value.number for value in base])
    # A side with unfinished runs is higher than it looks, so it cannot be shown to be the lower.
    unsafe = bound if gap.sign < 0 else base_bound
    word = "inconclusive" if not gap.sign or unsafe else "better" if gap.sign == better else "worse"
    interval = "" if np.isnan(gap.low) else f"; {gap.low:+.2f} to {gap.high:+.2f}"
    return f"{text} ({gap.mean:+.2f}{interval}) {word}"
