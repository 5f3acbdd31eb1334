"""One study's scores as an array, and what every conclusion from them shares."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import ndtr, stdtrit

from xaicore import catalog

RESAMPLES = 2000
LEAST_IMAGES = 10


@dataclass(frozen=True, eq=False)
class ScoreArray:
    """metric × method × seed × image."""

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
        """Only those, and without any name that is then left with no computed cell. Controls always stay."""
        methods = None if methods is None else {*methods, *catalog.CONTROLS}
        axes: list[list] = [self.metrics, self.methods, self.seeds, self.images]
        wanted = [
            np.array([asked is None or name in asked for name in names], bool)
            for names, asked in zip(axes, (metrics, methods, None, images), strict=True)
        ]
        tried = self.tried[np.ix_(*wanted)]
        for axis, keep in enumerate(wanted):
            keep[keep.copy()] = tried.any(axis=tuple({0, 1, 2, 3} - {axis}))
        names = [list(compress(*pair)) for pair in zip(axes, wanted, strict=True)]
        return ScoreArray(
            names[0], names[1], names[2], names[3], *(a[np.ix_(*wanted)] for a in (self.values, self.tried))
        )

    def by_image(self, method: str, metric: str, seed: int | None = None) -> dict[str, float]:
        """That seed's score, else the mean over seeds, for the images that have one."""
        values = self.values[self.metrics.index(metric), self.methods.index(method)]
        means = mean_of_known(values[[seed in (None, each) for each in self.seeds]], axis=0)
        return {image: float(mean) for image, mean in zip(self.images, means, strict=True) if np.isfinite(mean)}

    def best_first(self, method: str, metric: str, seed: int | None = None) -> list[str]:
        scores = self.by_image(method, metric, seed)
        images = list(scores)
        return [images[index] for index in np.argsort(loss(metric, np.array(list(scores.values()))), kind="stable")]


def loss(metric: str, scores: np.ndarray) -> np.ndarray:
    """Scores turned so that lower is better, rounded so that sums taken in another order still tie."""
    better = catalog.metric(metric).better
    return np.round(-scores if better == "higher" else np.abs(scores) if better == "zero" else scores, 9)


def mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)


def resample(groups: np.ndarray, resamples: int = RESAMPLES) -> np.ndarray:
    """How often each image is drawn: once in row 0, then in each bootstrap resample. Groups keep their sizes."""
    counts = np.ones((resamples + 1, len(groups)))
    rng = np.random.default_rng(0)
    for group in (groups == name for name in np.unique(groups)[::-1]):
        size = int(group.sum())
        drawn = rng.integers(0, size, (resamples, size)) + size * np.arange(resamples)[:, None]
        counts[1:, group] = np.bincount(drawn.ravel(), minlength=resamples * size).reshape(-1, size)
    return counts


def needed_share(images: int, alpha: float) -> float:
    """The share of resamples that stands for 1 − ``doubt``. It is more, as a bootstrap of few images is too sure."""
    return float(ndtr(stdtrit(images - 1, 1 - alpha) * (images / (images - 1)) ** 0.5)) if images > 1 else 1.0
