"""Ranks, intervals, and whether there is a winner. docs/protocol.md gives the rules in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from xaicore import catalog

RESAMPLES = 2000
LEAST_IMAGES = 10
_DOUBT = 0.02
_DOUBT_AT_FIRST_LOOK = 0.005


@dataclass(frozen=True, eq=False)
class Cube:
    """One study's scores, as metric × method × seed × image."""

    metrics: list[str]
    methods: list[str]
    seeds: list[int]
    images: list[str]
    values: np.ndarray
    """NaN where there is no score."""
    tried: np.ndarray
    """Whether the cell was computed, with or without a score."""

    def first(self, count: int) -> "Cube":
        values, tried = self.values[..., :count], self.tried[..., :count]
        return Cube(self.metrics, self.methods, self.seeds, self.images[:count], values, tried)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Methods on one metric. Axis 0 of each array is the real sample, then the resamples."""

    metric: str
    images: int
    """How many images every ranked method has a score on, in the seed that has fewest."""
    seeds: list[int]
    means: dict[str, np.ndarray]
    """Samples × seeds for each method that has scores, controls included."""
    ranks: dict[str, np.ndarray]
    """Samples × seeds for each ranked method."""

    def score(self, method: str) -> np.ndarray:
        return _mean_of_known(self.means[method], axis=1)

    def interval(self, method: str) -> tuple[float, float]:
        """95%."""
        low, high = np.nanpercentile(self.score(method), (2.5, 97.5))
        return float(low), float(high)

    def beats(self, method: str, other: str) -> bool:
        ahead = loss(self.metric, self.score(other)) - loss(self.metric, self.score(method))
        return bool(np.mean(ahead[1:] > 0) >= 0.975)

    def normalised(self, method: str) -> float | None:
        """1 for the best ranked method."""
        losses = {name: float(loss(self.metric, self.score(name)[0])) for name in (*self.ranks, method)}
        best, own = min((losses[name] for name in self.ranks), default=np.nan), losses[method]
        if catalog.METRICS[self.metric].better == "higher":
            return own / best if best < 0 else None
        return 1.0 if own == best else best / own if own > 0 and best >= 0 else None


@dataclass(frozen=True)
class Standing:
    """The overall order of the methods, and how sure its first place is."""

    overall: dict[str, float]
    """Mean rank, best first."""
    weights: dict[str, float]
    """Of the metrics that count."""
    missing: list[str]
    """Those that should count, but for which some method has no score."""
    images: int
    """Of the metric that has fewest."""
    first: dict[str, float]
    """Share of resamples in which the method is first alone."""
    winner: str | None
    rivals: list[str]
    """The methods that cannot be told from the leader."""

    @property
    def leader(self) -> str:
        return next(iter(self.overall))

    @property
    def leaders(self) -> list[str]:
        """With those that are exactly level with the leader."""
        return [name for name, rank in self.overall.items() if rank == self.overall[self.leader]]


def loss(metric: str, scores: np.ndarray) -> np.ndarray:
    """Scores turned so that lower is better, rounded so that sums taken in another order still tie."""
    better = catalog.METRICS[metric].better
    return np.round(-scores if better == "higher" else np.abs(scores) if better == "zero" else scores, 9)


def _mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)


def shared_ranks(losses: np.ndarray) -> np.ndarray:
    """Ranks along axis 0, from 1. Ties share the mean of their places; with no scores at all, all tie."""
    ahead = (losses[None] < losses[:, None]).sum(axis=1)
    behind = (losses[None] > losses[:, None]).sum(axis=1)
    return (len(losses) + 1 + ahead - behind) / 2


def _resample(cube: Cube) -> np.ndarray:
    """How often each image is drawn. The costly prefix and the rest are drawn separately."""
    costly = cube.tried[[catalog.METRICS[name].costly for name in cube.metrics]].any(axis=(0, 1, 2))
    counts = np.ones((RESAMPLES + 1, len(cube.images)))
    rng = np.random.default_rng(0)
    for group in (costly, ~costly):
        if size := int(group.sum()):
            drawn = rng.integers(0, size, (RESAMPLES, size)) + size * np.arange(RESAMPLES)[:, None]
            counts[1:, group] = np.bincount(drawn.ravel(), minlength=RESAMPLES * size).reshape(-1, size)
    return counts


def compare(cube: Cube, only: Sequence[str] | None = None) -> dict[str, Comparison]:
    """For each metric that has scores. ``only`` limits the methods; controls are always shown."""
    counts = _resample(cube)
    wanted = np.array([only is None or name in (*only, *catalog.CONTROLS) for name in cube.methods], bool)
    control = np.array([name in catalog.CONTROLS for name in cube.methods], bool)
    found = {}
    for metric, values in zip(cube.metrics, cube.values, strict=True):
        known = np.isfinite(values) & wanted[:, None, None]
        ranked = known.any(axis=(1, 2)) & ~control
        common = known[ranked].all(axis=0) & known.any(axis=0)
        seeds = common.any(axis=1)
        if not seeds.any():
            continue
        used = (known & common)[:, seeds]
        scores = np.where(used, values[:, seeds], 0)
        sums, sizes = (part.reshape(-1, len(cube.images)).astype(float) @ counts.T for part in (scores, used))
        with np.errstate(invalid="ignore"):
            means = (sums / sizes).reshape(*used.shape[:2], -1).transpose(0, 2, 1)
        ranks = shared_ranks(loss(metric, means[ranked]))
        found[metric] = Comparison(
            metric,
            int(common[seeds].sum(axis=1).min()),
            [seed for seed, has in zip(cube.seeds, seeds, strict=True) if has],
            {name: means[index] for index, name in enumerate(cube.methods) if used[index].any()},
            dict(zip([name for name, has in zip(cube.methods, ranked, strict=True) if has], ranks, strict=True)),
        )
    return found


def needed_share(images: int, doubt: float = _DOUBT) -> float:
    """Of resamples, to be named winner. Above 97.5%, since a bootstrap of few images is too sure of itself."""
    return float(ndtr(stdtrit(images - 1, 1 - doubt) * (images / (images - 1)) ** 0.5)) if images > 1 else 1.0


def decide(
    compared: Mapping[str, Comparison],
    weights: Mapping[str, float],
    seed: int | None = None,
    doubt: float = _DOUBT,
) -> Standing | None:
    """``weights`` holds the metrics that should count. None if none of them can."""
    wanted = [metric for metric, weight in weights.items() if weight > 0]
    methods = catalog.in_order({name for each in compared.values() for name in each.ranks})
    metrics = [
        metric
        for metric in wanted
        if metric in compared
        and len(compared[metric].ranks) == len(methods)
        and seed in (None, *compared[metric].seeds)
    ]
    if not metrics or not methods:
        return None

    def ranks(each: Comparison) -> np.ndarray:
        stacked = np.stack([each.ranks[name] for name in methods])
        return stacked.mean(axis=2) if seed is None else stacked[..., each.seeds.index(seed)]

    overall = np.average([ranks(compared[m]) for m in metrics], axis=0, weights=[weights[m] for m in metrics]).round(9)
    order = np.argsort(overall[:, 0], kind="stable")
    first = (shared_ranks(overall[:, 1:]) == 1).mean(axis=1)
    images = min(compared[metric].images for metric in metrics)
    missing = [metric for metric in wanted if metric not in metrics]
    needed, leader = needed_share(images, doubt), order[0]
    won = first[leader] >= needed and images >= LEAST_IMAGES and not missing and len(methods) > 1
    ahead = (overall[leader, 1:] < overall[:, 1:]).mean(axis=1)
    rivals = [index for index in order[1:] if ahead[index] < needed or images < LEAST_IMAGES]
    if not rivals and first[leader] < needed:  # no one method is close, but they are together
        rivals = [index for index in order[1:] if ahead[index] < 1]
    return Standing(
        {methods[index]: float(overall[index, 0]) for index in order},
        {metric: weights[metric] for metric in metrics},
        missing,
        images,
        {methods[index]: float(first[index]) for index in order},
        methods[leader] if won else None,
        [] if won else [methods[index] for index in rivals],
    )


def equal_weights(cube: Cube, asked: Sequence[str] = ()) -> dict[str, float]:
    """A metric that was ``asked`` for counts even with no image, and then stands in the way of a winner."""
    return {metric: 1.0 for metric in catalog.RANKED if metric in (*cube.metrics, *asked)}


def look_at(images: int) -> float | None:
    """The doubt allowed when a run that may stop early looks at its verdict; None between looks.

    It looks at 10, 20, 40, … images and halves the doubt each time, so that all looks together have
    less than a single verdict does.
    """
    doublings = images // LEAST_IMAGES
    return _DOUBT_AT_FIRST_LOOK / doublings if images % LEAST_IMAGES == 0 and doublings.bit_count() == 1 else None


def by_image(cube: Cube, method: str, metric: str) -> dict[str, float]:
    """The mean over seeds, for the images that have a score."""
    means = _mean_of_known(cube.values[cube.metrics.index(metric), cube.methods.index(method)], axis=0)
    return {image: float(mean) for image, mean in zip(cube.images, means, strict=True) if np.isfinite(mean)}


def best_first(cube: Cube, method: str, metric: str) -> list[str]:
    scores = by_image(cube, method, metric)
    images = list(scores)
    return [images[index] for index in np.argsort(loss(metric, np.array(list(scores.values()))), kind="stable")]
