"""All that is concluded from one study's scores, worked out once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.records import StoredStudy
from xaicore.stats import ranking
from xaicore.stats.ranking import Comparison, Ranking
from xaicore.stats.recommendation import Recommendation, recommend
from xaicore.stats.scores import ScoreArray
from xaicore.store.reader import Results

Weights = Mapping[str, float]

WEAK_ACCURACY = 0.8


class Statement(NamedTuple):
    headline: str
    sentences: list[str]


@dataclass(frozen=True, eq=False)
class Analysis:
    study: StoredStudy
    scores: ScoreArray
    costs: pd.DataFrame
    accuracy: float
    outdated: dict[str, int]
    """Cells by the method or metric that has changed since."""
    areas: dict[str, float]
    """Of the pieces, by host."""
    tested: int
    """The images behind the accuracy."""
    verdict_is_current: bool = False
    """There is one, and whatever is outdated lies in the scorecard."""

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return recommend(self.scores)

    @cached_property
    def compared(self) -> dict[str, Comparison]:
        """The scorecard's metrics."""
        return ranking.compare(self.scores)

    def weights(self, given: Weights | None = None) -> dict[str, float]:
        counted = ranking.equal_weights(self.scores, self.study.recipe.get("metrics", ()))
        return {metric: (given or {}).get(metric, 1.0) for metric in counted}

    def decide(self, weights: Weights | None = None) -> Ranking | None:
        return ranking.decide(self.compared, self.weights(weights))

    @property
    def ranked(self) -> list[str]:
        return catalog.in_order({name for each in self.compared.values() for name in each.ranks})

    @property
    def methods(self) -> list[str]:
        """Those on the scorecard, with the controls."""
        return catalog.in_order({name for each in self.compared.values() for name in each.means})

    @property
    def left_out(self) -> list[str]:
        """Methods that have no score at all."""
        scored = np.isfinite(self.scores.values).any(axis=(0, 2, 3))
        return [name for name, has in zip(self.scores.methods, scored, strict=True) if not has]

    def not_above(self, method: str, metric: str) -> list[str]:
        return self.compared[metric].not_above(method) if metric in self.compared else []


def analyse(results: Results, study: StoredStudy, only: Sequence[str] | None = None) -> Analysis:
    scores = results.score_array(study)
    scores = scores.select(methods=only and [name for name in scores.methods if catalog.family(name) in only])
    heads = results.heads(study.classifier.id)[: study.seeds]
    accuracy = sum(head.accuracy for head in heads) / max(1, len(heads))
    outdated = {name: n for name, n in results.outdated(study.id).items() if name in scores.methods + scores.metrics}
    areas = {image: picture.area for image, picture in results.composites(study.classifier.id).items() if picture}
    return Analysis(
        study,
        scores,
        results.costs(study.id),
        accuracy,
        outdated,
        areas,
        min((head.test_images for head in heads), default=0),
        set(catalog.TESTS) <= set(scores.metrics) and not (outdated and results.outdated(study.id, catalog.SCORECARD)),
    )


def neighbours(study: StoredStudy, studies: Sequence[StoredStudy]) -> list[StoredStudy]:
    """Those that differ from it in the model or in the images, but not in both. Other models come first."""
    mine = study.classifier
    near = [s for s in studies if (s.classifier.dataset == mine.dataset) != (s.classifier.model == mine.model)]
    return sorted(near, key=lambda other: other.classifier.model == mine.model)


def difference(study: StoredStudy, neighbour: StoredStudy) -> tuple[str, str]:
    """What kind of thing is different there, and its name."""
    theirs, preset = neighbour.classifier, f" ({neighbour.name})" * (neighbour.name != study.name)
    if theirs.model != study.classifier.model:
        return "Another model", catalog.model_label(theirs.model) + preset
    return "Other images", catalog.dataset_label(theirs.dataset) + preset
