"""The paper's scorecard: ranks, intervals, and whether its first place is sure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from xaicore import catalog
from xaicore.stats.scores import LEAST_IMAGES, RESAMPLES, ScoreArray, loss, mean_of_known, needed_share, resample

ALPHA = 0.02
_ALPHA_AT_FIRST_ANALYSIS = 0.005


@dataclass(frozen=True, eq=False)
class Comparison:
    """Methods on one metric. Axis 0 of each array is the real sample, then the resamples."""

    metric: str
    images: int
    """How many images count, in any seed."""
    fewest: int
    """The same, in the seed that has fewest."""
    seeds: list[int]
    means: dict[str, np.ndarray]
    """Samples × seeds for each method that has scores, controls included."""
    ranks: dict[str, np.ndarray]
    """Samples × seeds for each ranked method."""
    losses: list[float]
    """For each of ``means``, the real sample's as it is ranked: lower is better."""
    by_image: dict[str, dict[str, float]]
    """For each method, the mean over seeds on the images that count."""
    at_chance: dict[str, int]
    """For each method that lacks a score on some of those images, on how many."""

    def score(self, method: str) -> np.ndarray:
        return mean_of_known(self.means[method], axis=1)

    def interval(self, method: str) -> tuple[float, float]:
        """95%."""
        low, high = np.nanpercentile(self.score(method), (2.5, 97.5))
        return float(low), float(high)

    def beats(self, method: str, other: str) -> bool:
        ahead = loss(self.metric, self.score(other)) - loss(self.metric, self.score(method))
        return bool(np.mean(ahead[1:] > 0) >= 0.975)

    def not_above(self, method: str) -> list[str]:
        """The controls that a ranked method is not clearly better than."""
        controls = [name for name in catalog.CONTROLS if name in self.means]
        return [name for name in controls if method in self.ranks and not self.beats(method, name)]

    @cached_property
    def tells_nothing(self) -> bool:
        """No method beats the controls."""
        return bool(self.ranks) and all(map(self.not_above, self.ranks))

    def normalised(self, method: str) -> float | None:
        """From 0 for the worst mean to 1 for the best, controls included. None if none can be told from another."""
        losses = dict(zip(self.means, self.losses, strict=True))
        best, worst = min(losses.values()), max(losses.values())
        return (worst - losses[method]) / (worst - best) if worst > best else None


@dataclass(frozen=True)
class Ranking:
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


def shared_ranks(losses: np.ndarray) -> np.ndarray:
    """Ranks along axis 0, from 1. Ties share the mean of their places; with no scores at all, all tie."""
    ahead = (losses[None] < losses[:, None]).sum(axis=1)
    behind = (losses[None] > losses[:, None]).sum(axis=1)
    return (len(losses) + 1 + ahead - behind) / 2


def of_scorecard(scores: ScoreArray, only: Sequence[str] | None = None) -> ScoreArray:
    """Without the two tests."""
    return scores.select([metric for metric in scores.metrics if catalog.owner(metric) not in catalog.TESTS], only)


def _chance(metric: str, methods: list[str], values: np.ndarray) -> np.ndarray:
    """seeds × images. Where it depends on the image, it is the random control's score, or failing that the worst."""
    entry = catalog.metric(metric)
    if entry.chance is not None:
        return np.full(values.shape[1:], entry.chance)
    worst = (np.fmin if entry.better == "higher" else np.fmax).reduce(values)
    noise = values[methods.index("random")] if "random" in methods else worst
    return np.where(np.isfinite(noise), noise, worst)


def _reach_of_zero(metric: str, by_image: np.ndarray) -> np.ndarray:
    """Where nearer 0 is better, for each method the size up to which its mean cannot be told from 0. Else NaN."""
    images = np.isfinite(by_image).sum(axis=1)
    if catalog.metric(metric).better != "zero":
        return np.full(len(images), np.nan)
    variance = mean_of_known((by_image - mean_of_known(by_image, 1)[:, None]) ** 2, 1)
    return stdtrit(images - 1, 0.975) * np.sqrt(variance / np.maximum(1, images - 1))


def _losses(metric: str, means: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """From methods × samples × seeds."""
    return np.where((np.abs(mean_of_known(means, 2)) <= reach[:, None])[..., None], 0, loss(metric, means))


def compare(scores: ScoreArray, only: Sequence[str] | None = None, resamples: int = RESAMPLES) -> dict[str, Comparison]:
    """For each metric of the scorecard that has scores. ``only`` limits the methods; controls are always shown.

    An image counts once every ranked method has been tried on it. A method that gave no score there counts as chance.
    """
    scores = of_scorecard(scores, only)
    costly = np.array([catalog.metric(name).costly for name in scores.metrics], bool)
    counts = resample(scores.tried[costly].any(axis=(0, 1, 2)), resamples)
    works = np.isfinite(scores.values).any(axis=(0, 2, 3))
    control = np.isin(scores.methods, catalog.CONTROLS)
    found = {}
    for metric, values, tried in zip(scores.metrics, scores.values, scores.tried & works[:, None, None], strict=True):
        ranked = tried.any(axis=(1, 2)) & ~control
        common = tried[ranked].all(axis=0) & np.isfinite(values).any(axis=0)
        seeds, images = common.any(axis=1), common.any(axis=0)
        if not seeds.any():
            continue
        used, gaps = (tried & common)[:, seeds], np.isnan(values)[:, seeds]
        filled = np.where(
            used, np.where(gaps, _chance(metric, scores.methods, values)[seeds], values[:, seeds]), np.nan
        )
        sums, sizes = (part.reshape(-1, len(images)).astype(float) @ counts.T for part in (np.nan_to_num(filled), used))
        with np.errstate(invalid="ignore"):
            means = (sums / sizes).reshape(*used.shape[:2], -1).transpose(0, 2, 1)
        by_image, lacking = mean_of_known(filled, 1), (used & gaps).any(axis=1).sum(axis=1)
        reach = _reach_of_zero(metric, by_image)
        ranks = shared_ranks(_losses(metric, means[ranked], reach[ranked]))
        overall = _losses(metric, mean_of_known(means[:, :1], 2)[..., None], reach).ravel()
        present = {name: index for index, name in enumerate(scores.methods) if used[index].any()}
        found[metric] = Comparison(
            metric,
            int(images.sum()),
            int(common[seeds].sum(axis=1).min()),
            list(compress(scores.seeds, seeds)),
            {name: means[index] for name, index in present.items()},
            dict(zip(compress(scores.methods, ranked), ranks, strict=True)),
            [float(overall[index]) for index in present.values()],
            {
                name: dict(compress(zip(scores.images, by_image[index].tolist(), strict=True), used[index].any(axis=0)))
                for name, index in present.items()
            },
            {name: int(lacking[index]) for name, index in present.items() if lacking[index]},
        )
    return found


def decide(
    compared: Mapping[str, Comparison],
    weights: Mapping[str, float],
    seed: int | None = None,
    alpha: float = ALPHA,
) -> Ranking | None:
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
    images = min(compared[metric].fewest for metric in metrics)
    missing = [metric for metric in wanted if metric not in metrics]
    needed, leader = needed_share(images, alpha), order[0]
    won = first[leader] >= needed and images >= LEAST_IMAGES and not missing and len(methods) > 1
    ahead = (overall[leader, 1:] < overall[:, 1:]).mean(axis=1)
    rivals = [index for index in order[1:] if ahead[index] < needed or images < LEAST_IMAGES]
    if not rivals and first[leader] < needed:  # no one method is close, but they are together
        rivals = [index for index in order[1:] if ahead[index] < 1]
    return Ranking(
        {methods[index]: float(overall[index, 0]) for index in order},
        {metric: weights[metric] for metric in metrics},
        missing,
        images,
        {methods[index]: float(first[index]) for index in order},
        methods[leader] if won else None,
        [] if won else [methods[index] for index in rivals],
    )


def equal_weights(scores: ScoreArray, asked: Sequence[str] = ()) -> dict[str, float]:
    """A metric that was ``asked`` for counts even with no image, and then stands in the way of a winner."""
    return {metric: 1.0 for metric in catalog.RANKED if metric in (*scores.metrics, *asked)}


def interim_alpha(images: int) -> float | None:
    """The doubt allowed when a run that may stop early looks at its scorecard; None between looks.

    It looks at 10, 20, 40, … images and halves the doubt each time, so that all looks together have
    less than a single look does.
    """
    doublings = images // LEAST_IMAGES
    return _ALPHA_AT_FIRST_ANALYSIS / doublings if images % LEAST_IMAGES == 0 and doublings.bit_count() == 1 else None
