"""One study's scores as an array, and what every conclusion from them shares."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import ndtr, stdtrit

from xaicore import catalog

RESAMPLES = 2000
LEAST_IMAGES = 10
"""With fewer images than this, no difference counts as significant."""
DECIMALS = 9
"""Means are rounded to this before they are compared, so that sums taken in another order still tie."""


@dataclass(frozen=True, eq=False)
class ScoreArray:
    """Scores as metric × method × seed × image, with the names along each axis."""

    metrics: list[str]
    methods: list[str]
    seeds: list[int]
    images: list[str]
    values: np.ndarray
    """NaN where there is no score."""
    tried: np.ndarray
    """Whether the cell was computed, with or without a score."""

    def select(
        self,
        metrics: Collection[str] | None = None,
        methods: Collection[str] | None = None,
        images: Collection[str] | None = None,
    ) -> "ScoreArray":
        """Keep those names, and the controls. Any name that is then left with no computed cell is dropped too."""
        if methods is not None:
            methods = {*methods, *catalog.CONTROLS}
        chosen = self._take(
            metrics=_is_among(self.metrics, metrics),
            methods=_is_among(self.methods, methods),
            seeds=np.ones(len(self.seeds), bool),
            images=_is_among(self.images, images),
        )
        return chosen._take(
            metrics=chosen._any_tried(axis=0),
            methods=chosen._any_tried(axis=1),
            seeds=chosen._any_tried(axis=2),
            images=chosen._any_tried(axis=3),
        )

    def _any_tried(self, axis: int) -> np.ndarray:
        """Tell for each name along an axis whether it has a computed cell."""
        other_axes = tuple(other for other in range(self.tried.ndim) if other != axis)
        return np.asarray(self.tried.any(axis=other_axes))

    def _take(self, metrics: np.ndarray, methods: np.ndarray, seeds: np.ndarray, images: np.ndarray) -> "ScoreArray":
        """Keep what one bool mask for each axis marks."""
        cells = np.ix_(metrics, methods, seeds, images)
        return ScoreArray(
            metrics=list(compress(self.metrics, metrics)),
            methods=list(compress(self.methods, methods)),
            seeds=list(compress(self.seeds, seeds)),
            images=list(compress(self.images, images)),
            values=self.values[cells],
            tried=self.tried[cells],
        )

    def by_image(self, method: str, metric: str, seed: int | None = None) -> dict[str, float]:
        """Return each image's score under one seed, or its mean over all seeds. Images without one are left out."""
        values = self.values[self.metrics.index(metric), self.methods.index(method)]
        if seed is not None:
            values = values[np.equal(self.seeds, seed)]
        means = mean_of_known(values, axis=0)
        return {image: float(mean) for image, mean in zip(self.images, means, strict=True) if np.isfinite(mean)}

    def best_first(self, method: str, metric: str, seed: int | None = None) -> list[str]:
        """Sort the images that have a score from the method's best to its worst."""
        scores = self.by_image(method, metric, seed)
        images = list(scores)
        losses = loss(metric, np.array(list(scores.values())))
        return [images[index] for index in np.argsort(losses, kind="stable")]


def _is_among(names: list[str], wanted: Collection[str] | None) -> np.ndarray:
    return np.array([wanted is None or name in wanted for name in names], bool)


def loss(metric: str, scores: np.ndarray) -> np.ndarray:
    """Turn a metric's scores so that lower is better, and round them to ``DECIMALS``."""
    better = catalog.metric(metric).better
    if better == "higher":
        losses = -scores
    elif better == "zero":
        losses = np.abs(scores)
    else:
        losses = scores
    return np.round(losses, DECIMALS)


def mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    """Average the values that are not NaN. Unlike ``np.nanmean``, this gives NaN without a warning where all are."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)


def resample(groups: np.ndarray, resamples: int = RESAMPLES) -> np.ndarray:
    """Draw a seeded, stratified bootstrap of the images, given each image's group. Every group keeps its size.

    The result is sample × image, and counts how often an image is drawn. Row 0 is the real sample, with each once.
    """
    counts = np.ones((resamples + 1, len(groups)))
    rng = np.random.default_rng(0)
    for group in np.unique(groups)[::-1]:
        is_member = groups == group
        size = int(is_member.sum())
        drawn = rng.integers(0, size, (resamples, size))
        # Each resample gets bins of its own, so that one call counts them all.
        bins = drawn + size * np.arange(resamples)[:, None]
        counts[1:, is_member] = np.bincount(bins.ravel(), minlength=resamples * size).reshape(-1, size)
    return counts


def t_quantile(probability: float, degrees: int | np.ndarray) -> np.ndarray:
    """Return a quantile of Student's t distribution with so many degrees of freedom."""
    # This is what scipy.stats.t.ppf calls. Importing scipy.stats would add 0.4 s to opening a page.
    return stdtrit(degrees, probability)


def needed_share(images: int, alpha: float) -> float:
    """Return the share of resamples that a claim needs at the one-sided significance level ``alpha``.

    It is above 1 − ``alpha``, since a bootstrap of few images is too narrow.
    """
    if images <= 1:
        return 1.0
    degrees = images - 1
    z = t_quantile(1 - alpha, degrees) * (images / degrees) ** 0.5
    return float(ndtr(z))  # the normal distribution function
