"""Reading a training log, as people print it: which episode a line is about, and its scores."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from ..runs.scores import WINDOW, window_means

LONGEST_LINE, MAX_SERIES = 400, 12
MOST = 40.04  # that an episode of the Reacher pays
MOST_MISCOUNTED = 100.1  # if a paid step is counted as 0.1, as the course's text has it
ROUNDING = 0.05  # of a printed score

EPISODE = re.compile(
    r"\b(?:i_|n_|num_)?(?:episodes?|epi?s?|game)(?:[ _](?:no|num|number))?\b[ \t:=#.\[(|'\"]*"
    r"(?:\d+ ?- ?)?(\d{1,7})(?!\.?\d)(?: ?(?:/|of) ?\d+)?"
    r"|^\W*ep?(\d{1,7})\b|^[\[( ]*(\d{1,7}) ?/ ?\d+\b(?! \[)",
    re.IGNORECASE,
)
BAR = re.compile(r"(?<![\d.])(\d{1,7})(?:/\d+|it) \[[^,\]]*,[^,\]]*")  # tqdm's, up to its figures
FIGURE = re.compile(r"(?<![\w.])(-?\d{1,6}\.\d+|(?<=[=:] )\d{1,3}|(?<=[=:])\d{1,3})(?![\w%/.]|:\d)")
SCORE = re.compile(
    r"score|rew|return|mean|av(g|e)|\b[mr]a?\d*\b|last|current|moving|running|rolling"
)
MEAN = re.compile(r"mean|av(g|e)")
RUNNING = re.compile(r"\bma\d*\b|moving|running|rolling|window|100")  # so not a mean over arms
OTHER = re.compile(
    r"max|best|loss|step|\b(min|worst|high|low|std|dev|var|time|sec|dur|len|noise|sigma|eps\b|"
    r"epsilon|lr\b|q\b|value|action|target|grad|entropy|buffer|memory)"
)
# What ends the figure before: a mark, a gap, its unit, or a whole number with its own label.
BREAK = re.compile(r"[|,;!\t]|  +|->|^ ?(?:s|secs?|seconds)\b|(?:time|step|buffer|dur)\w*\W*\d\S*")


@dataclass(eq=False)
class Log:
    """One stretch of training, whose episodes rise."""

    series: dict[str, dict[int, float]] = field(default_factory=dict)  # by label, then by episode
    first: int = 0
    last: int = 0
    stride: int = 0  # the most episodes that can pass without a line
    doubt: str = ""  # why it may not be the whole story
    is_record: bool = False  # of ours, so it has each episode's own score and lacks none

    def add(self, episode: int, figures: dict[str, float]) -> None:
        if not self.series:
            self.first, self.stride = episode, max(episode, 1)
        elif episode > self.last:
            self.stride = max(episode - self.last, self.stride if self.last > self.first else 0)
        self.last, known = episode, self.at(episode)
        for label, value in figures.items():
            if value in known:  # a summary repeats it, perhaps under the label of another figure
                continue
            if label in self.series or len(self.series) < MAX_SERIES:
                self.series.setdefault(label, {})[episode] = value

    def at(self, episode: int) -> list[float]:
        return [values[episode] for values in self.series.values() if episode in values]

    def scores(self) -> dict[str, dict[int, float]]:
        """The series that can be an arm's scores, and are no sums over arms."""
        return {k: v for k, v in self.series.items() if max(v.values()) <= MOST_MISCOUNTED}


def logged(line: str, bars: bool = False) -> tuple[int, dict[str, float]] | None:
    """The episode that a line is about, and its scores. With `bars`, a progress bar counts them."""
    found = (BAR if bars else EPISODE).search(line)
    if not found or re.search(r"(?i)test|eval", line[: found.start()]):
        return None
    rest = BAR.sub("", f"{line[: found.start()]} {line[found.end() :]}")
    return (int(found[found.lastindex or 1]), scores) if (scores := figures(rest)) else None


def joined(lines: list[str]) -> list[str]:
    """Some loops print an episode's number on one line, and its scores on the next."""
    whole: list[str] = []
    for before, line in pairwise(["", *lines]):
        is_rest = not EPISODE.search(line) and any(figures(line)) and EPISODE.search(before)
        if is_rest and not logged(before) and "solv" not in (before + line).lower():
            whole[-1] += f"\t{line}"
        else:
            whole.append(line)
    return whole


def figures(text: str) -> dict[str, float]:
    """The scores in a line, by the words before each. Without any words, it is the first number."""
    *parts, _ = FIGURE.split(text.lower())
    found: dict[str, float] = {}
    for place, (before, number) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        words = (re.findall(r"[a-z]+|(?<!\d)100(?![\ds])", each) for each in BREAK.split(before))
        label = " ".join([[], *filter(None, words)][-1])
        if (SCORE.search(label) or not (label or place)) and not OTHER.search(label):
            found.setdefault(label, float(number))
    return found


def is_mean(label: str) -> bool:
    """By its label. It may still be the mean over arms, and not over episodes."""
    return bool(MEAN.search(label) or RUNNING.search(label))


def running_mean(means: dict[str, float]) -> float:
    """Of one episode's means, by label: the least of those that say most plainly what they are."""
    return means[min(means, key=lambda k: ("100" not in k, not RUNNING.search(k), means[k]))]


def moves_like_mean(values: dict[int, float]) -> bool:
    """Whether no step is larger than the mean of 100 episodes could take."""
    most = max(MOST, *values.values())
    return all(
        abs(y - x) <= most * (b - a) / max(min(b, WINDOW), 1) + 2 * ROUNDING
        for (a, x), (b, y) in pairwise(values.items())
    )


def windows(values: dict[int, float]) -> dict[int, float]:
    """If these are single episodes' scores: the mean of each 100 in a row, by their last."""
    ends = list(values)
    means = window_means(list(values.values()))
    spans = zip(ends, ends[WINDOW - 1 :], means, strict=False)
    return {end: float(mean) for start, end, mean in spans if end - start == WINDOW - 1}
