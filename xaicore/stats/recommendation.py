"""Which methods to use, from the two tests. Every comparison is paired, on the pictures that both methods have."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from xaicore import catalog
from xaicore.stats.scores import LEAST_IMAGES, ScoreArray, mean_of_known, needed_share, resample
from xaicore.stats.variants import choose, choosing

Status = Literal["recommended", "level", "behind", "useless", "unknown"]

LEAST_CAUSE = 0.15
NEAR = 0.1
"""A cheaper method is offered only if it is surely within this of the best."""
_FIRST_ANALYSES = (12, 20, 30)
_LEAD, _PICTURES_TO_FIND_IT = 0.15, 40
_CAUSE, _REMOVAL, _BOTH = (0,), (1,), (0, 1)


class Alpha(NamedTuple):
    """The chances that are allowed for a lead to be luck, one-sided."""

    claim: float
    rivals: float
    """For all of a method's rivals together."""


FINAL, INTERIM = Alpha(0.018, 0.03), Alpha(0.002, 0.006)


@dataclass(frozen=True, eq=False)
class _Estimate:
    """Means over images, of any shape, with their standard errors and the images behind them."""

    mean: np.ndarray
    error: np.ndarray
    images: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "_Estimate":
        """The mean of the tests' means, from tests × … × images, where the tests may lack different images."""
        counts, means = np.isfinite(values).sum(axis=-1), mean_of_known(values, -1)
        images = counts.min(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            pulls = np.nan_to_num((values - means[..., None]) / counts[..., None]).mean(axis=0)
            return cls(means.mean(axis=0), np.sqrt((pulls**2).sum(axis=-1) * images / (images - 1)), images)

    def _reach(self, alpha: float) -> np.ndarray:
        """NaN with too few images, so that nothing is clear. Never 0, so that rounding is no lead."""
        reach = stdtrit(np.maximum(1, self.images - 1), 1 - alpha) * self.error + 1e-9
        return np.where(self.images >= LEAST_IMAGES, reach, np.nan)

    def above(self, bound: float, alpha: float) -> np.ndarray:
        return self.mean - self._reach(alpha) > bound

    def below(self, bound: float, alpha: float) -> np.ndarray:
        return self.mean + self._reach(alpha) < bound


@dataclass(frozen=True, eq=False)
class Recommendation:
    methods: list[str]
    """With the controls."""
    values: np.ndarray
    """(cause, removal) × method × image, NaN where there is no score."""
    tried: int
    """Images on which a pasted picture was sought."""
    alpha: Alpha = FINAL
    chosen: Mapping[str, str] = field(default_factory=dict)
    """For each method with several settings, the one that did best on earlier images, which are not in ``values``."""

    def _leads(self, tests: Sequence[int]) -> _Estimate:
        """Of each method (rows) over each other (columns)."""
        values = self.values[list(tests)]
        return _Estimate.of(values[:, :, None] - values[:, None])

    @cached_property
    def _lead(self) -> _Estimate:
        return self._leads(_BOTH)

    @cached_property
    def _control(self) -> np.ndarray:
        return np.isin(self.methods, catalog.CONTROLS)

    @cached_property
    def _eligible(self) -> np.ndarray:
        """A method that cannot take both tests stands in nobody's way."""
        return ~self._control & np.isfinite(self.values).any(axis=2).all(axis=0)

    @property
    def _alpha_of_one_rival(self) -> float:
        return min(self.alpha.claim, self.alpha.rivals / max(1, self._eligible.sum() - 1))

    @cached_property
    def _outrun(self) -> np.ndarray:
        return self._lead.above(0, self._alpha_of_one_rival)[self._eligible].any(axis=0) & self._eligible

    def _above_controls(self, lead: _Estimate) -> np.ndarray:
        return lead.above(0, self.alpha.claim)[:, self._control].sum(axis=1) == len(catalog.CONTROLS)

    @cached_property
    def _beats_controls(self) -> np.ndarray:
        """On ``cause`` alone too: a map that ignores the class may well predict what hiding does."""
        return self._above_controls(self._lead) & self._above_controls(self._leads(_CAUSE))

    @property
    def out(self) -> list[str]:
        """Those that another method clearly beats, allowing for the number of methods."""
        return [name for name, outrun in zip(self.methods, self._outrun, strict=True) if outrun]

    @cached_property
    def statuses(self) -> dict[str, Status]:
        """Best first. Controls have none."""
        # A method that is out may have stopped too early for the leader itself to beat it.
        passed = (
            self._lead.above(0, self.alpha.claim)
            | self._outrun
            | ~self._eligible
            | np.eye(len(self.methods), dtype=bool)
        )
        first = passed.all(axis=1) & self._eligible & ~self._outrun
        blind = _Estimate.of(self.values[list(_CAUSE)]).below(LEAST_CAUSE, self.alpha.claim)
        rules: list[tuple[Status, np.ndarray]] = [
            ("unknown", self._lead.images.diagonal() < LEAST_IMAGES),
            ("useless", blind & ~self._above_controls(self._leads(_REMOVAL))),
            ("behind", self._outrun | (first.any() & ~first)),
            ("unknown", ~self._beats_controls),
            ("recommended", first),
        ]
        return {
            name: next((status for status, fits in rules if fits[self.methods.index(name)]), "level")
            for name in self.scores
            if name not in catalog.CONTROLS
        }

    def having(self, *statuses: Status) -> list[str]:
        return [name for name, status in self.statuses.items() if status in statuses]

    @property
    def to_use(self) -> list[str]:
        """Of a method's settings only the chosen one, unless that did not hold."""
        usable = self.having("recommended", "level")
        held = {family: name for family, name in self.chosen.items() if name in usable}
        return [name for name in usable if held.get(catalog.family(name), name) == name]

    def beats(self, method: str, other: str) -> bool:
        return bool(self._lead.above(0, self.alpha.claim)[self.methods.index(method), self.methods.index(other)])

    @property
    def to_avoid(self) -> list[str]:
        """The useless, and those behind that clearly score under half of the best. Worst first."""
        far: list[str] = []
        if self.to_use:
            best = self.values[:, [self.methods.index(self.to_use[0])]]
            short = _Estimate.of(self.values - best / 2).below(0, self.alpha.claim)
            far = [name for name in self.having("behind") if short[self.methods.index(name)]]
        return [name for name in reversed(self.statuses) if name in far or self.statuses[name] == "useless"]

    @cached_property
    def scores(self) -> dict[str, float]:
        """Best first, controls included. NaN for a method that lacks a test."""
        means = mean_of_known(self.values, 2).mean(axis=0)
        return {self.methods[index]: float(means[index]) for index in np.argsort(-means, kind="stable")}

    def tests(self, method: str) -> tuple[float, float]:
        """Its mean ``cause`` and ``removal``."""
        cause, removal = mean_of_known(self.values[:, self.methods.index(method)], 1)
        return float(cause), float(removal)

    def pictures(self, method: str) -> int:
        """The confirmed ones that it was scored on."""
        return int(np.isfinite(self.values[0, self.methods.index(method)]).sum())

    @property
    def confirmed(self) -> int:
        return int(np.isfinite(self.values[0]).any(axis=0).sum())

    def interval(self, method: str) -> tuple[float, float]:
        """95%, by a bootstrap of its images that keeps each image's two scores together."""
        values = self.values[:, self.methods.index(method)]
        if (images := int(np.isfinite(values).sum(axis=1).min())) < 2:
            return np.nan, np.nan
        values = values[:, np.isfinite(values).any(axis=0)]
        counts = resample(np.isfinite(values).sum(axis=0))[1:].T
        means = (np.nan_to_num(values) @ counts / np.maximum(1, np.isfinite(values) @ counts)).mean(axis=0)
        share = needed_share(images, 0.025)
        low, high = np.quantile(means, (1 - share, share))
        return float(low), float(high)

    def near(self, best: str) -> list[str]:
        """Methods that beat the controls, and are surely within ``NEAR`` of that one."""
        close = self._lead.below(NEAR, self.alpha.claim)[self.methods.index(best)] & self._beats_controls
        return [name for name in self.statuses if name != best and close[self.methods.index(name)]]

    def is_complete(self, planned: int) -> bool:
        """Whether all that are not out can be used, and clearly differ by less than so many pictures would find."""
        left = self._eligible & ~self._outrun
        if self.tried < _FIRST_ANALYSES[-1] or not self._beats_controls[left].all():
            return False
        close = self._lead.below(_LEAD * (_PICTURES_TO_FIND_IT / planned) ** 0.5, self.alpha.claim)
        return bool(left.any() and close[np.ix_(left, left)].all())

    def disagreements(self) -> Iterator[tuple[str, str]]:
        """Pairs of which the first is clearly better at ``cause``, and the second at ``removal``."""
        cause, removal = (self._leads(test).above(0, self._alpha_of_one_rival) for test in (_CAUSE, _REMOVAL))
        for first, second in permutations(self.statuses, 2):
            pair = self.methods.index(first), self.methods.index(second)
            if cause[pair] and removal[pair[::-1]]:
                yield first, second


def recommend(
    scores: ScoreArray, alpha: Alpha = FINAL, tests: Sequence[str] = catalog.TESTS, among: Collection[str] | None = None
) -> Recommendation | None:
    """None unless both tests were run. ``tests`` may put one of them, or a part of one, in the other's place."""
    scores = scores.select(metrics=tests)
    if set(scores.metrics) != set(tests) or set(scores.methods) <= set(catalog.CONTROLS):
        return None
    rows, first = [scores.metrics.index(test) for test in tests], choosing(scores.methods)
    values = mean_of_known(scores.values[rows], 2)
    judged = [at >= first and (among is None or image in among) for at, image in enumerate(scores.images)]
    tried = int(scores.tried[rows[0]].any(axis=(0, 1))[judged].sum())
    return Recommendation(
        scores.methods, values[..., judged], tried, alpha, choose(scores.methods, values[..., :first])
    )


def interim_analyses(pictures: int) -> Iterator[tuple[int, Alpha]]:
    """After how many images a run on so many looks early. Later looks are ever rarer and more cautious."""
    yield from ((images, INTERIM) for images in _FIRST_ANALYSES if images < pictures)
    images, alpha = _FIRST_ANALYSES[-1], INTERIM
    while (images := 2 * images) < pictures:
        yield images, (alpha := Alpha(alpha.claim / 2, alpha.rivals / 2))
