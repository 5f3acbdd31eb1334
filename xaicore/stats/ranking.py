"""The paper's scorecard: the methods' mean ranks over the metrics, and whether the first place is significant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xaicore import catalog
from xaicore.stats.comparison import Comparison, compare, shared_ranks
from xaicore.stats.scores import DECIMALS, LEAST_IMAGES, ScoreArray, needed_share

__all__ = ["ALPHA", "Comparison", "Ranking", "compare", "decide", "equal_weights", "interim_alpha", "shared_ranks"]

ALPHA = 0.02
"""The one-sided significance level of a winner. With it, equal methods yield one in under 5% of simulated studies."""
_ALPHA_AT_FIRST_ANALYSIS = 0.005


@dataclass(frozen=True)
class Ranking:
    """The overall order of the methods, and how sure its first place is."""

    overall: dict[str, float]
    """Each method's mean rank, best first."""
    weights: dict[str, float]
    """The weights of the metrics that count."""
    missing: list[str]
    """The metrics that should count, but for which some method has no score."""
    images: int
    """The number of images under the metric that has fewest."""
    first: dict[str, float]
    """The share of resamples in which each method is first alone."""
    winner: str | None
    rivals: list[str]
    """The methods that cannot be told from the leader."""

    @property
    def leader(self) -> str:
        return next(iter(self.overall))

    @property
    def leaders(self) -> list[str]:
        """The leader, and the methods that have exactly its mean rank."""
        return [name for name, rank in self.overall.items() if rank == self.overall[self.leader]]


def decide(
    compared: Mapping[str, Comparison],
    weights: Mapping[str, float],
    seed: int | None = None,
    alpha: float = ALPHA,
) -> Ranking | None:
    """Rank the methods by their weighted mean rank, under one seed or over all.

    ``weights`` holds the metrics that should count. The result is None if none of them can.
    """
    methods = catalog.in_order({method for comparison in compared.values() for method in comparison.ranks})
    wanted = [metric for metric, weight in weights.items() if weight > 0]
    metrics = [metric for metric in wanted if metric in compared and _ranks_all(compared[metric], methods, seed)]
    if not metrics or not methods:
        return None
    missing = [metric for metric in wanted if metric not in metrics]
    images = min(compared[metric].fewest for metric in metrics)

    ranks = [_ranks(compared[metric], methods, seed) for metric in metrics]
    mean_ranks = np.average(ranks, axis=0, weights=[weights[metric] for metric in metrics]).round(DECIMALS)
    observed = mean_ranks[:, 0]
    resampled = mean_ranks[:, 1:]
    order = np.argsort(observed, kind="stable")
    leader = order[0]

    share_first = (shared_ranks(resampled) == 1).mean(axis=1)
    needed = needed_share(images, alpha)
    is_significant = share_first[leader] >= needed
    if is_significant and images >= LEAST_IMAGES and not missing and len(methods) > 1:
        winner = methods[leader]
        rivals = []
    else:
        winner = None
        rivals = _rivals(resampled, order, images, needed, is_significant)
    return Ranking(
        overall={methods[row]: float(observed[row]) for row in order},
        weights={metric: weights[metric] for metric in metrics},
        missing=missing,
        images=images,
        first={methods[row]: float(share_first[row]) for row in order},
        winner=winner,
        rivals=[methods[row] for row in rivals],
    )


def _ranks_all(comparison: Comparison, methods: list[str], seed: int | None) -> bool:
    has_seed = seed is None or seed in comparison.seeds
    return has_seed and len(comparison.ranks) == len(methods)


def _ranks(comparison: Comparison, methods: list[str], seed: int | None) -> np.ndarray:
    """Return method × sample ranks, under one seed or averaged over all."""
    by_seed = np.stack([comparison.ranks[method] for method in methods])
    if seed is None:
        return by_seed.mean(axis=2)
    return by_seed[..., comparison.seeds.index(seed)]


def _rivals(resampled: np.ndarray, order: np.ndarray, images: int, needed: float, is_significant: bool) -> list[int]:
    """Return the rows of the method × resample mean ranks that cannot be told from the first row in ``order``."""
    leader, *others = order
    if images < LEAST_IMAGES:
        return others
    share_behind = (resampled[leader] < resampled).mean(axis=1)
    rivals = [row for row in others if share_behind[row] < needed]
    if rivals or is_significant:
        return rivals
    # No single method is close to the leader, but together they take first place from it too often.
    return [row for row in others if share_behind[row] < 1]


def equal_weights(scores: ScoreArray, asked: Sequence[str] = ()) -> dict[str, float]:
    """Give each ranked metric the weight 1. One that was ``asked`` for but has no image yet prevents a winner."""
    return {metric: 1.0 for metric in catalog.RANKED if metric in (*scores.metrics, *asked)}


def interim_alpha(images: int) -> float | None:
    """Return the significance level of the interim analysis after so many images, or None if there is none then.

    The analyses are at 10, 20, 40, … images. The level halves each time, so that all levels add up to less than
    ``ALPHA``.
    """
    multiple, remainder = divmod(images, LEAST_IMAGES)
    is_power_of_two = multiple.bit_count() == 1
    if remainder or not is_power_of_two:
        return None
    return _ALPHA_AT_FIRST_ANALYSIS / multiple
