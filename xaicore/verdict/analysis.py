"""All that is concluded from one study's scores, worked out once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.records import Classifier, StoredStudy
from xaicore.stats import ranking
from xaicore.stats.ranking import Comparison, Ranking
from xaicore.stats.recommendation import Recommendation, recommend
from xaicore.stats.scores import ScoreArray
from xaicore.store.reader import Results
from xaicore.verdict.accuracy import Accuracy, accuracy_of

Weights = Mapping[str, float]

WEAK_ACCURACY = 0.8
"""Below this, the reader is warned that a better classifier may give other findings."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    study: StoredStudy
    scores: ScoreArray
    costs: pd.DataFrame
    accuracy: Accuracy
    outdated: dict[str, int]
    """For each method or metric that has changed, the number of cells that were computed before."""
    areas: dict[str, float]
    """For each host of a composite, the share of it that the pieces take."""
    verdict_is_current: bool = False
    """There is a verdict, and whatever is outdated lies in the scorecard."""

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return recommend(self.scores)

    @cached_property
    def compared(self) -> dict[str, Comparison]:
        """The comparison of the methods on each metric of the scorecard."""
        return ranking.compare(self.scores)

    def weights(self, given: Weights | None = None) -> dict[str, float]:
        """Return the weight of each metric that counts toward the rank. One that is not given has 1."""
        counted = ranking.equal_weights(self.scores, self.study.recipe.get("metrics", ()))
        return {metric: (given or {}).get(metric, 1.0) for metric in counted}

    def decide(self, weights: Weights | None = None) -> Ranking | None:
        return ranking.decide(self.compared, self.weights(weights))

    @property
    def is_weak(self) -> bool:
        return self.accuracy.share < WEAK_ACCURACY

    @property
    def ranked(self) -> list[str]:
        return catalog.in_order({name for each in self.compared.values() for name in each.ranks})

    @property
    def methods(self) -> list[str]:
        """The methods on the scorecard, with the controls."""
        return catalog.in_order({name for each in self.compared.values() for name in each.means})

    @property
    def left_out(self) -> list[str]:
        """The methods that have no score at all."""
        has_score = np.isfinite(self.scores.values).any(axis=(0, 2, 3))
        return [name for name, scored in zip(self.scores.methods, has_score, strict=True) if not scored]

    @property
    def best_first(self) -> list[str]:
        """Every method in the order of the verdict, or else of the scorecard. The controls come last."""
        if self.recommendation:
            ordered = list(self.recommendation.statuses)
        else:
            scorecard = self.decide()
            ordered = list(scorecard.overall) if scorecard else []
        return ordered + [name for name in self.scores.methods if name not in ordered]

    def mean_rank(self, method: str, metric: str) -> float:
        """Return the method's rank on that metric, as the mean over seeds."""
        return float(self.compared[metric].ranks[method][0].mean())

    def not_above(self, method: str, metric: str) -> list[str]:
        """Return the controls that the method does not clearly beat on that metric."""
        return self.compared[metric].not_above(method) if metric in self.compared else []


def analyse(results: Results, study: StoredStudy, only: Sequence[str] | None = None) -> Analysis:
    """Read a study's scores. ``only`` limits them to those methods, with their variants and the controls."""
    scores = results.score_array(study)
    methods = [name for name in scores.methods if catalog.family(name) in only] if only else None
    scores = scores.select(methods=methods)

    heads = results.heads(study.classifier.id)[: study.seeds]
    composites = results.composites(study.classifier.id)
    present = scores.methods + scores.metrics
    outdated = {name: cells for name, cells in results.outdated(study.id).items() if name in present}
    has_verdict = set(catalog.TESTS) <= set(scores.metrics)
    verdict_is_outdated = bool(outdated and results.outdated(study.id, catalog.SCORECARD))
    return Analysis(
        study=study,
        scores=scores,
        costs=results.costs(study.id),
        accuracy=accuracy_of(heads, results.checks(study.classifier.id).leaks),
        outdated=outdated,
        areas={host: composite.area for host, composite in composites.items() if composite},
        verdict_is_current=has_verdict and not verdict_is_outdated,
    )


def study_with_verdict(results: Results, classifier: Classifier | None) -> tuple[StoredStudy, Recommendation] | None:
    """Return the first study of this classifier whose verdict names a method to use."""
    for study in results.studies(scored=True) if classifier else ():
        if classifier and study.classifier.id == classifier.id:
            recommendation = recommend(results.score_array(study))
            if recommendation and recommendation.to_use:
                return study, recommendation
    return None


def verdict_on(results: Results, classifier: Classifier | None) -> Recommendation | None:
    found = study_with_verdict(results, classifier)
    return found[1] if found else None
