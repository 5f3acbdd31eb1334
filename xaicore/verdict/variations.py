"""The verdict and the scorecard worked out again with one thing changed, to see whether they hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from xaicore import catalog
from xaicore.records import StoredStudy
from xaicore.stats.ranking import Ranking, decide
from xaicore.stats.recommendation import Recommendation, recommend
from xaicore.verdict.analysis import Analysis, Weights

Outcome = TypeVar("Outcome")

ANOTHER_MODEL = "Another model"
_FILLS = {"removal_blank": "With a flat colour", "removal_neighbours": "From the pixels nearby"}
_SCALES = {"faithfulness_regions": "Large regions only", "faithfulness_pixels": "Single pixels only"}


@dataclass(frozen=True)
class Variation(Generic[Outcome]):
    kind: str
    """What is varied, such as "Another model"."""
    change: str
    """How it is varied, such as that model's name."""
    outcome: Outcome


@dataclass(frozen=True)
class Neighbours:
    """The studies that differ from one study in the model or in the images, but not in both."""

    analyses: Sequence[Analysis] = ()
    withheld: Sequence[StoredStudy] = ()
    """Further such studies, which may be counted for this reader but not named."""


def neighbours(study: StoredStudy, studies: Sequence[StoredStudy]) -> list[StoredStudy]:
    """Return the studies that differ in the model or in the images, but not in both. Other models come first."""
    mine = study.classifier
    same_images = [other for other in studies if other.classifier.dataset == mine.dataset]
    same_model = [other for other in studies if other.classifier.model == mine.model]
    other_models = [other for other in same_images if other.classifier.model != mine.model]
    other_images = [other for other in same_model if other.classifier.dataset != mine.dataset]
    return other_models + other_images


def difference(study: StoredStudy, neighbour: StoredStudy) -> tuple[str, str]:
    """Return what kind of thing is different in the neighbour, and its name there."""
    theirs = neighbour.classifier
    preset = "" if neighbour.name == study.name else f" ({neighbour.name})"
    if theirs.model != study.classifier.model:
        return ANOTHER_MODEL, catalog.model_label(theirs.model) + preset
    return "Other images", catalog.dataset_label(theirs.dataset) + preset


def of_verdict(analysis: Analysis, others: Sequence[Analysis]) -> list[Variation[Recommendation]]:
    return [
        Variation(kind=kind, change=change, outcome=recommendation)
        for kind, change, recommendation in _recommendations(analysis, others)
        if recommendation and recommendation.confirmed
    ]


def _recommendations(
    analysis: Analysis, others: Sequence[Analysis]
) -> Iterator[tuple[str, str, Recommendation | None]]:
    scores = analysis.scores
    for test in catalog.TESTS:
        yield "One test alone", f"Only “{catalog.metric(test).label}”", recommend(scores, tests=(test, test))

    for metric, change in _FILLS.items():
        yield "How hidden pixels are filled", change, recommend(scores, tests=("cause", metric))

    areas = analysis.areas
    hosts = sorted((image for image in scores.images if image in areas), key=areas.__getitem__)
    middle = len(hosts) // 2
    for size, half in (("Smaller pieces", hosts[:middle]), ("Larger pieces", hosts[middle:])):
        if half:
            span = f"{areas[half[0]] * 100:.0f} to {areas[half[-1]]:.0%} of the image"
            yield "The size of the pieces", f"{size}: {span}", recommend(scores, among=half)

    for other in others:
        kind, change = difference(analysis.study, other.study)
        yield kind, change, other.recommendation


def of_scorecard(analysis: Analysis, weights: Weights | None, others: Sequence[Analysis]) -> list[Variation[Ranking]]:
    return [
        Variation(kind=kind, change=change, outcome=ranking)
        for kind, change, ranking in _rankings(analysis, weights, others)
        if ranking
    ]


def _rankings(
    analysis: Analysis, weights: Weights | None, others: Sequence[Analysis]
) -> Iterator[tuple[str, str, Ranking | None]]:
    compared = analysis.compared
    counted = analysis.weights(weights)
    if len(analysis.scores.seeds) > 1:
        for seed in analysis.scores.seeds:
            yield "The luck of training", f"Training run {seed + 1} alone", decide(compared, counted, seed)

    for other in others:
        kind, change = difference(analysis.study, other.study)
        yield kind, change, other.decide(weights)

    if counted.get("faithfulness") and _SCALES.keys() <= compared.keys():
        for metric, change in _SCALES.items():
            swapped = compared | {"faithfulness": compared[metric]}
            yield "What is hidden to test “Faithful”", change, decide(swapped, counted)

    for metric, weight in counted.items():
        if weight:
            without = decide(compared, counted | {metric: 0})
            yield "One quality left out", f"Without “{catalog.metric(metric).label}”", without
