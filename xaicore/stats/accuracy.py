"""Counts of right answers, with exact intervals and tests."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

_STANDARD_ERRORS = 2
"""The balanced accuracy must beat chance by so many, within the limits below."""
_LEAD_LIMITS = (0.1, 0.5)
"""The least and the most lead over chance that is asked for, as shares of the way from chance to no errors."""


class Tally(NamedTuple):
    """Of so many images, so many are hits: the model gets them right, or they have some trait."""

    hits: int = 0
    images: int = 0

    @classmethod
    def of(cls, are_hits: np.ndarray) -> "Tally":
        return cls(int(are_hits.sum()), len(are_hits))

    @property
    def share(self) -> float:
        return self.hits / self.images if self.images else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's 95% interval."""
        misses = self.images - self.hits
        low = betaincinv(self.hits, misses + 1, 0.025) if self.hits else 0
        high = betaincinv(self.hits + 1, misses, 0.975) if misses else 1
        return float(low), float(high)


def pooled(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


def p_of_lower(first: Tally, second: Tally) -> float:
    """Return the p-value of Fisher's exact test that the first share is lower than the second."""
    from scipy import stats  # it is slow to import, and pages seldom come here

    if not first.images or not second.images:
        return 1.0
    both = pooled([first, second])
    return float(stats.hypergeom.cdf(first.hits, both.images, both.hits, first.images))


class AgainstChance(NamedTuple):
    accuracy: float
    """The mean of the classes' recalls."""
    chance: float
    is_near: bool


def against_chance(recalls: Sequence[Tally]) -> AgainstChance:
    """Say whether a model is clearly better than guessing. Each of the recalls must have images."""
    accuracy = float(np.mean([recall.share for recall in recalls]))
    chance = 1 / len(recalls)
    standard_error = (chance * (1 - chance) / pooled(recalls).images) ** 0.5
    least_lead, most_lead = (share * (1 - chance) for share in _LEAD_LIMITS)
    needed_lead = np.clip(_STANDARD_ERRORS * standard_error, least_lead, most_lead)
    return AgainstChance(accuracy, chance, is_near=bool(accuracy < chance + needed_lead))
