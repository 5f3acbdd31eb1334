"""Short descriptions of studies and metrics, shared by the pages and the report."""

from collections.abc import Iterable

from xaicore import catalog
from xaicore.records import Classifier, StoredStudy
from xaicore.verdict import WEAK_ACCURACY, Analysis, plural

INTRODUCTION = (
    "Heatmaps claim to show why an image classifier gave its answer, but the methods that make them disagree. "
    "We tested each method on six qualities to see which can be trusted."
)
REGIONS = {
    "otsu": "the image's bright pixels (Otsu's threshold), since the dataset has no masks",
    "masks": "the dataset's own masks",
    "boxes": "the dataset's own boxes",
}


def classifier_name(classifier: Classifier) -> str:
    return f"{catalog.dataset_label(classifier.dataset)} · {catalog.model_label(classifier.model)}"


def named(classifiers: Iterable[Classifier]) -> dict[str, Classifier]:
    """As dataset/model, with more only where two would be called the same."""
    found: dict[str, Classifier] = {}
    for each in classifiers:
        short = f"{each.dataset}/{each.model}"
        names = (short, f"{short}/{each.framing.size}px", f"{short}/{each.id}")
        found[next(name for name in names if name not in found)] = each
    return found


def model_name(classifier: Classifier, name: str) -> str:
    """For a key of ``named``."""
    more = name.removeprefix(f"{classifier.dataset}/{classifier.model}").lstrip("/")
    return catalog.model_label(classifier.model) + f" ({more})" * bool(more)


def study_name(study: StoredStudy) -> str:
    return classifier_name(study.classifier) + f" · {study.name}" * (study.name != "standard")


def subject(analysis: Analysis) -> str:
    classifier = analysis.study.classifier
    summary = catalog.DATASETS[classifier.dataset].summary + " " if classifier.dataset in catalog.DATASETS else ""
    return (
        f"{summary}The classifier, {catalog.model_label(classifier.model)}, gets {analysis.accuracy:.0%} of test "
        f"images right{', which is weak' * (analysis.accuracy < WEAK_ACCURACY)}."
    )


def extent(analysis: Analysis) -> str:
    """The image count and size that every table states."""
    cube = analysis.cube
    costly = int(cube.tried[[catalog.METRICS[name].costly for name in cube.metrics]].any(axis=(0, 1, 2)).sum())
    fewer = f" ({costly} for Stable and Model-aware)" if 0 < costly < len(cube.images) else ""
    runs = "" if analysis.study.classifier.own else f", {plural(len(cube.seeds), 'training run')}"
    return f"{plural(len(cube.images), 'image')}{fewer} at {analysis.study.classifier.framing.size} pixels{runs}."


def direction(metric: str) -> str:
    return catalog.DIRECTIONS[catalog.METRICS[metric].better]


def metric_name(metric: str) -> str:
    return f"{catalog.METRICS[metric].label}: {catalog.METRICS[metric].question.lower()}"


def lean(metric: str, classifier: Classifier) -> str:
    if metric == "localization" and classifier.region != "otsu":
        return f"The region of interest comes from {REGIONS.get(classifier.region, 'the dataset')}."
    return catalog.METRICS[metric].lean


def number(value: float | None) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:z.3f}".replace("-", "−")
