"""Shares of images, with exact intervals and tests. An outcome is 1, 0, or NaN where the model gave no answer."""

import math
from functools import lru_cache

import numpy as np
from scipy import stats

from xaicore.records import Rate

_ALPHA = 0.05
_CUES_A_CLASS = 12
"""The significance level is shared among so many cues for each class, which is about the most that are tested."""


def alpha_of_one_test(classes: int) -> float:
    return _ALPHA / _CUES_A_CLASS / classes


def hosts_needed(alpha: float) -> int:
    """With so many, a cue that flips half of them, and whose control flips none, is just significant."""
    return 2 * math.ceil(-math.log2(alpha))


@lru_cache(maxsize=4096)
def _interval(count: int, images: int, alpha: float) -> tuple[float, float]:
    low, high = stats.binomtest(count, images).proportion_ci(1 - alpha)
    return float(low), float(high)


def rate(outcomes: np.ndarray, alpha: float) -> Rate:
    """Give Clopper and Pearson's interval. An outcome may also be a mean of several, which only widens it."""
    known = outcomes[~np.isnan(outcomes)]
    if not len(known):
        return Rate()
    total = float(known.sum())
    low, _ = _interval(math.floor(total), len(known), alpha)
    _, high = _interval(math.ceil(total), len(known), alpha)
    return Rate(total / len(known), low, high, len(known))


def mcnemar(first: np.ndarray, second: np.ndarray) -> float:
    """Return the p-value of McNemar's exact test that ``first`` is 1 more often than ``second``, on the same images."""
    ahead = int((first > second).sum())
    behind = int((first < second).sum())
    if ahead + behind == 0:
        return 1.0
    return float(stats.binomtest(ahead, ahead + behind, alternative="greater").pvalue)
