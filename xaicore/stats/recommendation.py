"""Which methods to use, from the two tests. Every comparison is paired, on the composites that both methods have."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, permutations
from typing import Literal, NamedTuple

import numpy as np

from xaicore import catalog
from xaicore.stats.estimate import Estimate
from xaicore.stats.scores import LEAST_IMAGES, ScoreArray, mean_of_known, needed_share, resample
from xaicore.stats.variants import choose, choosing

Status = Literal["recommended", "level", "behind", "useless", "unknown"]

LEAST_CAUSE = 0.15
"""A method whose ``cause`` is significantly below this is useless, unless it beats the controls at ``removal``."""
NEAR = 0.1
"""A cheaper method is offered only if it is significantly within this of the best."""
_FIRST_ANALYSES = (12, 20, 30)
"""The numbers of images at the first interim analyses."""
_DETECTABLE_LEAD = 0.15
_IMAGES_TO_DETECT_LEAD = 40
"""So many composites detect ``_DETECTABLE_LEAD`` in most simulated studies. docs/protocol.md gives the figures."""
_CAUSE, _REMOVAL = 0, 1
"""The tests' places along axis 0 of ``Recommendation.values``."""


class Alpha(NamedTuple):
    """The one-sided significance levels of one analysis."""

    claim: float
    """The level of a single comparison."""
    rivals: float
    """The level that all of a method's rivals share, by Bonferroni's correction."""


FINAL = Alpha(claim=0.018, rivals=0.03)
INTERIM = Alpha(claim=0.002, rivals=0.006)


@dataclass(frozen=True, eq=False)
class Recommendation:
    """The verdict on one study. To beat a method is to be significantly better than it."""

    methods: list[str]
    """The controls are among them."""
    values: np.ndarray
    """The (cause, removal) × method × image scores, with NaN where there is none."""
    tried: int
    """The number of images on which a composite was sought."""
    alpha: Alpha = FINAL
    chosen: Mapping[str, str] = field(default_factory=dict)
    """For each method with variants, the variant that did best on earlier images, which are not in ``values``."""

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each method's mean of its two tests, best first, controls included. It is NaN where a test is lacking."""
        means = mean_of_known(self.values, axis=2).mean(axis=0)
        best_first = np.argsort(-means, kind="stable")
        return {self.methods[row]: float(means[row]) for row in best_first}

    @cached_property
    def statuses(self) -> dict[str, Status]:
        """Each method's status, best method first. Controls have none."""
        return {method: self._status(self._row(method)) for method in self.scores if method not in catalog.CONTROLS}

    def having(self, *statuses: Status) -> list[str]:
        return [method for method, status in self.statuses.items() if status in statuses]

    @property
    def out(self) -> list[str]:
        """The methods that another method beats, after correcting for the number of methods."""
        return list(compress(self.methods, self._is_out))

    @property
    def to_use(self) -> list[str]:
        """The recommended and level methods. The chosen variant stands for its method, if it is one of them."""
        usable = self.having("recommended", "level")
        to_use = []
        for method in usable:
            chosen = self.chosen.get(catalog.family(method))
            if method == chosen or chosen not in usable:
                to_use.append(method)
        return to_use

    @property
    def to_avoid(self) -> list[str]:
        """The useless methods, and those behind that score significantly under half of the best. Worst comes first."""
        avoided = self.having("useless")
        if self.to_use:
            best = self.values[:, [self._row(self.to_use[0])]]
            is_under_half = Estimate.of(self.values - best / 2).below(0, self.alpha.claim)
            avoided += [method for method in self.having("behind") if is_under_half[self._row(method)]]
        return [method for method in reversed(self.statuses) if method in avoided]

    @property
    def confirmed(self) -> int:
        """The number of composites on which any method has a score."""
        return int(np.isfinite(self.values[_CAUSE]).any(axis=0).sum())

    def pictures(self, method: str) -> int:
        """Count the confirmed composites that the method was scored on."""
        return int(np.isfinite(self.values[_CAUSE, self._row(method)]).sum())

    def tests(self, method: str) -> tuple[float, float]:
        """Return the method's mean ``cause`` and mean ``removal``."""
        cause, removal = mean_of_known(self.values[:, self._row(method)], axis=1)
        return float(cause), float(removal)

    def interval(self, method: str) -> tuple[float, float]:
        """Return the 95% interval of a method's score, by a bootstrap that keeps each image's two scores together."""
        values = self.values[:, self._row(method)]
        images = int(np.isfinite(values).sum(axis=1).min())
        if images < 2:
            return np.nan, np.nan
        values = values[:, np.isfinite(values).any(axis=0)]
        is_known = np.isfinite(values)
        # Images that have both scores are resampled apart from those that have one.
        counts = resample(is_known.sum(axis=0))[1:].T  # image × resample
        sums = np.nan_to_num(values) @ counts
        sizes = np.maximum(1, is_known @ counts)
        resampled_scores = (sums / sizes).mean(axis=0)
        upper = needed_share(images, alpha=0.025)
        low, high = np.quantile(resampled_scores, (1 - upper, upper))
        return float(low), float(high)

    def beats(self, method: str, other: str) -> bool:
        is_ahead = self._score_leads.above(0, self.alpha.claim)
        return bool(is_ahead[self._row(method), self._row(other)])

    def near(self, best: str) -> list[str]:
        """Return the other methods that beat the controls, and are significantly within ``NEAR`` of ``best``."""
        is_close = self._score_leads.below(NEAR, self.alpha.claim)[self._row(best)]
        is_near = is_close & self._beats_controls
        return [method for method in self.statuses if method != best and is_near[self._row(method)]]

    def is_complete(self, planned: int) -> bool:
        """Tell whether a run on ``planned`` images may stop here.

        It may once all methods that are not out beat the controls, and differ by significantly less than the planned
        images could detect.
        """
        remaining = self._is_eligible & ~self._is_out
        if self.tried < _FIRST_ANALYSES[-1] or not self._beats_controls[remaining].all():
            return False
        detectable = _DETECTABLE_LEAD * (_IMAGES_TO_DETECT_LEAD / planned) ** 0.5
        is_close = self._score_leads.below(detectable, self.alpha.claim)
        return bool(remaining.any() and is_close[np.ix_(remaining, remaining)].all())

    def disagreements(self) -> Iterator[tuple[str, str]]:
        """Yield the pairs of which the first beats the second at ``cause``, and loses to it at ``removal``."""
        ahead_at_cause = self._leads(_CAUSE).above(0, self._alpha_of_one_rival)
        ahead_at_removal = self._leads(_REMOVAL).above(0, self._alpha_of_one_rival)
        for first, second in permutations(self.statuses, 2):
            first_row = self._row(first)
            second_row = self._row(second)
            if ahead_at_cause[first_row, second_row] and ahead_at_removal[second_row, first_row]:
                yield first, second

    def _row(self, method: str) -> int:
        return self.methods.index(method)

    def _status(self, row: int) -> Status:
        if self._score_leads.images[row, row] < LEAST_IMAGES:
            return "unknown"
        if self._is_useless[row]:
            return "useless"
        another_wins = self._is_winner.any() and not self._is_winner[row]
        if self._is_out[row] or another_wins:
            return "behind"
        if not self._beats_controls[row]:
            return "unknown"
        if self._is_winner[row]:
            return "recommended"
        return "level"

    def _leads(self, *tests: int) -> Estimate:
        """Estimate the lead of each method (rows) over each other method (columns), on the mean of those tests."""
        values = self.values[list(tests)]
        return Estimate.of(values[:, :, None] - values[:, None])

    @cached_property
    def _score_leads(self) -> Estimate:
        return self._leads(_CAUSE, _REMOVAL)

    @property
    def _alpha_of_one_rival(self) -> float:
        rivals = max(1, self._is_eligible.sum() - 1)
        return min(self.alpha.claim, self.alpha.rivals / rivals)

    # Each of the following gives one bool for each of ``methods``.

    @cached_property
    def _is_control(self) -> np.ndarray:
        return np.isin(self.methods, catalog.CONTROLS)

    @cached_property
    def _is_eligible(self) -> np.ndarray:
        """A method that cannot take both tests neither wins nor keeps another method from winning."""
        has_both_tests = np.isfinite(self.values).any(axis=2).all(axis=0)
        return has_both_tests & ~self._is_control

    @cached_property
    def _is_out(self) -> np.ndarray:
        is_ahead = self._score_leads.above(0, self._alpha_of_one_rival)
        is_beaten = is_ahead[self._is_eligible].any(axis=0)
        return is_beaten & self._is_eligible

    @cached_property
    def _is_winner(self) -> np.ndarray:
        """A winner beats all remaining methods. One that is out may have stopped too early for it to beat that one."""
        remaining = self._is_eligible & ~self._is_out
        is_ahead = self._score_leads.above(0, self.alpha.claim)
        is_itself = np.eye(len(self.methods), dtype=bool)
        return remaining & (is_ahead | is_itself)[:, remaining].all(axis=1)

    @cached_property
    def _is_useless(self) -> np.ndarray:
        misses_cause = Estimate.of(self.values[[_CAUSE]]).below(LEAST_CAUSE, self.alpha.claim)
        return misses_cause & ~self._above_controls(self._leads(_REMOVAL))

    @cached_property
    def _beats_controls(self) -> np.ndarray:
        """A method must do so on ``cause`` alone too, since a map that ignores the class can do well at ``removal``."""
        return self._above_controls(self._score_leads) & self._above_controls(self._leads(_CAUSE))

    def _above_controls(self, leads: Estimate) -> np.ndarray:
        controls_beaten = leads.above(0, self.alpha.claim)[:, self._is_control].sum(axis=1)
        return controls_beaten == len(catalog.CONTROLS)


def recommend(
    scores: ScoreArray, alpha: Alpha = FINAL, tests: Sequence[str] = catalog.TESTS, among: Collection[str] | None = None
) -> Recommendation | None:
    """Reach the verdict, on all images or ``among`` some. Return None unless both tests were run on some method.

    ``tests`` may put one of the tests, or a part of one, in the other's place.
    """
    scores = scores.select(metrics=tests)
    if set(scores.metrics) != set(tests) or set(scores.methods) <= set(catalog.CONTROLS):
        return None
    rows = [scores.metrics.index(test) for test in tests]
    values = mean_of_known(scores.values[rows], axis=2)  # over seeds

    set_aside = choosing(scores.methods)
    is_judged = np.array([among is None or image in among for image in scores.images], bool)
    is_judged[:set_aside] = False
    was_tried = scores.tried[rows[_CAUSE]].any(axis=(0, 1))
    return Recommendation(
        methods=scores.methods,
        values=values[..., is_judged],
        tried=int(was_tried[is_judged].sum()),
        alpha=alpha,
        chosen=choose(scores.methods, values[..., :set_aside]),
    )


def interim_analyses(pictures: int) -> Iterator[tuple[int, Alpha]]:
    """Yield the number of images and the significance levels of each interim analysis, for a run on so many images.

    After the first three, each analysis comes at twice as many images as the last, with half of its levels.
    """
    for images in _FIRST_ANALYSES:
        if images < pictures:
            yield images, INTERIM
    images = 2 * _FIRST_ANALYSES[-1]
    alpha = INTERIM
    while images < pictures:
        alpha = Alpha(claim=alpha.claim / 2, rivals=alpha.rivals / 2)
        yield images, alpha
        images *= 2
