"""The methods compared on each metric of the scorecard: their means and ranks, with bootstrap resamples of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from xaicore import catalog
from xaicore.stats.scores import RESAMPLES, ScoreArray, loss, mean_of_known, resample, t_quantile

_CONFIDENCE = 0.975
"""One-sided, which corresponds to the two-sided 95% intervals."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods on one metric. Along axis 0 of each array, the real sample comes first and the resamples follow."""

    metric: str
    images: int
    """The number of images that count under any seed."""
    fewest: int
    """The number of images that count under the seed that has fewest."""
    seeds: list[int]
    means: dict[str, np.ndarray]
    """Samples × seeds for each method that has scores, controls included."""
    ranks: dict[str, np.ndarray]
    """Samples × seeds for each ranked method. Controls are not ranked."""
    losses: dict[str, float]
    """Each method's mean in the real sample as it is ranked, so that lower is better."""
    by_image: dict[str, dict[str, float]]
    """Each method's mean over seeds on each image that counts."""
    at_chance: dict[str, int]
    """For each method that lacks a score on some of those images, the number of such images."""

    def score(self, method: str) -> np.ndarray:
        """Return the mean over seeds in the real sample, and then in each resample."""
        return mean_of_known(self.means[method], axis=1)

    def interval(self, method: str) -> tuple[float, float]:
        """Return the 95% percentile bootstrap interval of the method's score."""
        low, high = np.nanpercentile(self.score(method), (2.5, 97.5))
        return float(low), float(high)

    def beats(self, method: str, other: str) -> bool:
        """Tell whether the method is better than the other in 97.5% of the resamples."""
        lead = loss(self.metric, self.score(other)) - loss(self.metric, self.score(method))
        return bool(np.mean(lead[1:] > 0) >= _CONFIDENCE)

    def not_above(self, method: str) -> list[str]:
        """Return the controls that a ranked method does not beat."""
        if method not in self.ranks:
            return []
        controls = [name for name in catalog.CONTROLS if name in self.means]
        return [control for control in controls if not self.beats(method, control)]

    @cached_property
    def tells_nothing(self) -> bool:
        """Whether no method beats the controls."""
        return bool(self.ranks) and all(self.not_above(method) for method in self.ranks)

    def normalised(self, method: str) -> float | None:
        """Scale a mean from 0 for the worst to 1 for the best, controls included. Return None if all of them tie."""
        best = min(self.losses.values())
        worst = max(self.losses.values())
        if worst > best:
            return (worst - self.losses[method]) / (worst - best)
        return None


def shared_ranks(losses: np.ndarray) -> np.ndarray:
    """Rank along axis 0, from 1. Ties share the mean of their places, and NaN ties with everything."""
    # scipy.stats.rankdata gives NaN for NaN, is about three times slower on nine methods and 2,000 resamples, and its
    # import would add 0.4 s to opening a page.
    better = (losses[None] < losses[:, None]).sum(axis=1)
    worse = (losses[None] > losses[:, None]).sum(axis=1)
    return (len(losses) + 1 + better - worse) / 2


def compare(scores: ScoreArray, only: Sequence[str] | None = None, resamples: int = RESAMPLES) -> dict[str, Comparison]:
    """Compare the methods on each metric of the scorecard that has scores. ``only`` limits all but the controls.

    An image counts once every ranked method has been tried on it. A method that gave no score there counts as chance.
    """
    metrics = [metric for metric in scores.metrics if catalog.owner(metric) not in catalog.TESTS]
    scores = scores.select(metrics, only)

    # The images that got the costly metrics are resampled apart, so that every resample has as many of them.
    is_costly = np.array([catalog.metric(metric).costly for metric in scores.metrics], bool)
    is_costly_image = scores.tried[is_costly].any(axis=(0, 1, 2))
    counts = resample(is_costly_image, resamples)

    # A method that has no score under any metric is left out, as if it had never been tried.
    has_any_score = np.isfinite(scores.values).any(axis=(0, 2, 3))
    tried = scores.tried & has_any_score[:, None, None]

    comparisons = {}
    for index, metric in enumerate(scores.metrics):
        comparison = _compare_on(metric, scores, tried[index], counts)
        if comparison is not None:
            comparisons[metric] = comparison
    return comparisons


def _compare_on(metric: str, scores: ScoreArray, tried: np.ndarray, counts: np.ndarray) -> Comparison | None:
    """Compare on one metric, if any image counts. ``tried`` is method × seed × image, and ``counts`` sample × image."""
    values = scores.values[scores.metrics.index(metric)]
    is_ranked = tried.any(axis=(1, 2)) & ~np.isin(scores.methods, catalog.CONTROLS)
    common = tried[is_ranked].all(axis=0) & np.isfinite(values).any(axis=0)  # seed × image
    has_images = common.any(axis=1)
    if not has_images.any():
        return None

    # From here on, the arrays hold only the seeds that have images.
    common = common[has_images]
    values = values[:, has_images]
    used = tried[:, has_images] & common
    unscored = used & np.isnan(values)
    filled = np.where(unscored, _chance(metric, scores.methods, values), values)
    filled[~used] = np.nan

    means = _resampled_means(filled, used, counts)
    image_means = mean_of_known(filled, axis=1)
    margins = _margins_around_zero(metric, image_means)
    ranks = shared_ranks(_losses(metric, means[is_ranked], margins[is_ranked]))
    real_means = mean_of_known(means[:, :1], axis=2)
    real_losses = _losses(metric, real_means[..., None], margins).ravel()
    unscored_images = unscored.any(axis=1).sum(axis=1)

    rows = {method: row for row, method in enumerate(scores.methods) if used[row].any()}
    by_image = {}
    for method, row in rows.items():
        columns = np.flatnonzero(used[row].any(axis=0))
        by_image[method] = {scores.images[column]: float(image_means[row, column]) for column in columns}
    return Comparison(
        metric=metric,
        images=int(common.any(axis=0).sum()),
        fewest=int(common.sum(axis=1).min()),
        seeds=list(compress(scores.seeds, has_images)),
        means={method: means[row] for method, row in rows.items()},
        ranks=dict(zip(compress(scores.methods, is_ranked), ranks, strict=True)),
        losses={method: float(real_losses[row]) for method, row in rows.items()},
        by_image=by_image,
        at_chance={method: int(unscored_images[row]) for method, row in rows.items() if unscored_images[row]},
    )


def _chance(metric: str, methods: list[str], values: np.ndarray) -> np.ndarray:
    """Return what a missing score counts as, for each seed × image.

    Where chance depends on the image, it is the random control's score, or failing that the worst method's.
    """
    entry = catalog.metric(metric)
    if entry.chance is not None:
        return np.full(values.shape[1:], entry.chance)
    worse_of = np.fmin if entry.better == "higher" else np.fmax
    worst = worse_of.reduce(values)
    if "random" not in methods:
        return worst
    noise = values[methods.index("random")]
    return np.where(np.isfinite(noise), noise, worst)


def _resampled_means(values: np.ndarray, used: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average method × seed × image scores over each sample's images, which gives method × sample × seed."""
    methods, seeds, images = values.shape
    sums = np.nan_to_num(values).reshape(-1, images).astype(float) @ counts.T
    sizes = used.reshape(-1, images).astype(float) @ counts.T
    with np.errstate(invalid="ignore"):
        means = sums / sizes
    return means.reshape(methods, seeds, -1).transpose(0, 2, 1)


def _margins_around_zero(metric: str, image_means: np.ndarray) -> np.ndarray:
    """Return the half-width of each method's 95% t interval, from method × image scores.

    It is NaN unless the metric is better nearer 0.
    """
    if catalog.metric(metric).better != "zero":
        return np.full(len(image_means), np.nan)
    degrees = np.isfinite(image_means).sum(axis=1) - 1
    deviations = image_means - mean_of_known(image_means, axis=1)[:, None]
    variance = mean_of_known(deviations**2, axis=1)
    standard_error = np.sqrt(variance / np.maximum(1, degrees))
    return t_quantile(_CONFIDENCE, degrees) * standard_error


def _losses(metric: str, means: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Turn method × sample × seed means into losses. Methods that are within their margin of 0 tie at 0."""
    is_near_zero = np.abs(mean_of_known(means, axis=2)) <= margins[:, None]
    return np.where(is_near_zero[..., None], 0, loss(metric, means))
