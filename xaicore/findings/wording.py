"""Short descriptions of studies and metrics, which several findings share."""

from collections.abc import Collection, Sequence

from xaicore import catalog
from xaicore.records import Classifier
from xaicore.stats.ranking import Comparison
from xaicore.stats.scores import ScoreArray
from xaicore.verdict.analysis import Analysis
from xaicore.verdict.variations import Neighbours
from xaicore.words import joined, methods, paragraph, plural

_REGIONS = {
    "otsu": "the image's bright pixels (Otsu's threshold), since the dataset has no masks",
    "masks": "the dataset's own masks",
    "boxes": "the dataset's own boxes",
}


def subject(analysis: Analysis) -> str:
    """Describe the dataset and the classifier."""
    classifier = analysis.study.classifier
    dataset = catalog.DATASETS.get(classifier.dataset)
    model = catalog.model_label(classifier.model)
    warning = ", which is weak" if analysis.is_weak else ""
    return paragraph(
        dataset.summary if dataset else "",
        f"The classifier, {model}, gets {analysis.accuracy.of_test_images}{warning}.",
    )


def accuracy(analysis: Analysis) -> str:
    warning = " (weak)" if analysis.is_weak else ""
    return f"Accuracy {analysis.accuracy.briefly}{warning}"


def _image_counts(compared: Sequence[Comparison], most: int) -> str:
    with_fewer: dict[int, list[str]] = {}
    for comparison in compared:
        if comparison.images < most:
            with_fewer.setdefault(comparison.images, []).append(catalog.metric(comparison.metric).label)
    if not with_fewer:
        return plural(most, "image")
    exceptions = "; ".join(f"{count} for {joined(labels)}" for count, labels in with_fewer.items())
    return f"{plural(most, 'image')} ({exceptions})"


def _images_and_seeds_tried(scores: ScoreArray, compared: Sequence[Comparison]) -> tuple[int, int]:
    tried = scores.tried[[scores.metrics.index(comparison.metric) for comparison in compared]]
    return tried.any(axis=(0, 1, 2)).sum(), tried.any(axis=(0, 1, 3)).sum()


def extent(analysis: Analysis, metrics: Collection[str] = catalog.RANKED) -> str:
    """State how many images all methods were tried on, and their size, as every table of the scorecard does."""
    classifier = analysis.study.classifier
    every = list(analysis.compared.values())
    compared = [comparison for comparison in every if comparison.metric in metrics] or every
    images = max((comparison.images for comparison in compared), default=0)
    seeds = max((len(comparison.seeds) for comparison in compared), default=0)

    runs = f", {plural(seeds, 'training run')}" if classifier.trained else ""
    sentences = [f"{_image_counts(compared, images)} at {classifier.preprocessor.size} pixels{runs}."]
    if (images, seeds) != _images_and_seeds_tried(analysis.scores, compared):
        sentences.append("Those that some method has yet to get, or that none can be scored on, are left out.")
    with_gaps = {name for comparison in compared for name in comparison.at_chance if name in comparison.ranks}
    if with_gaps:
        sentences.append(f"Where {methods(catalog.in_order(with_gaps), 'or')} gave no score, it counts as chance.")
    return paragraph(*sentences)


def withheld(neighbours: Neighbours) -> str:
    """Say how many studies a table of variations lacks, without naming them."""
    if not neighbours.withheld:
        return ""
    studies = plural(len(neighbours.withheld), "study", "studies")
    return f"This leaves out {studies} with another model or other images, which this report does not hold."


def direction(metric: str) -> str:
    return catalog.DIRECTIONS[catalog.metric(metric).better]


def metric_name(metric: str) -> str:
    entry = catalog.metric(metric)
    return f"{entry.label}: {entry.question.lower()}"


def usual_metric(metrics: Collection[str]) -> str | None:
    """Return the metric that a choice among these opens on, or None for the first."""
    return "faithfulness" if "faithfulness" in metrics else None


def region_source(classifier: Classifier) -> str:
    return _REGIONS.get(classifier.region, "the dataset")


def metric_and_bias(metric: str, classifier: Classifier) -> str:
    """Say how a metric is measured, and what it favours."""
    entry = catalog.metric(metric)
    if metric == "localization" and classifier.region != "otsu":
        return f"{entry.summary} The region of interest comes from {region_source(classifier)}."
    return paragraph(entry.summary, entry.lean)
