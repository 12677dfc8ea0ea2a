"""Is a variant different from the base? The seed is the unit of evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

MIN_SEEDS = 4


class Difference(NamedTuple):
    mean: float
    low: float  # of a 95% bootstrap interval; NaN with fewer than two seeds
    high: float
    sign: int  # +1 or -1, or 0 if inconclusive


def difference(variant: Sequence[float], base: Sequence[float]) -> Difference:
    """The variant's mean less the base's.

    A bootstrap interval from a handful of seeds is too narrow, so a sign is given only when a
    permutation test agrees at 5%, and each side has four seeds or more.
    """

    def gap(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
        return a.mean(axis) - b.mean(axis)

    mean, samples = float(np.mean(variant) - np.mean(base)), (variant, base)
    if min(map(len, samples)) < 2:
        return Difference(mean, np.nan, np.nan, 0)
    low, high = stats.bootstrap(samples, gap, method="percentile", rng=0).confidence_interval
    clear = min(map(len, samples)) >= MIN_SEEDS and (low > 0 or high < 0)
    clear = clear and stats.permutation_test(samples, gap, rng=0).pvalue < 0.05
    return Difference(mean, float(low), float(high), int(np.sign(mean)) if clear else 0)
