"""Short descriptions of studies and metrics, shared by the pages and the report."""

from collections.abc import Collection, Iterable

from xaicore import catalog
from xaicore.records import Classifier, StoredStudy
from xaicore.stats.recommendation import Recommendation
from xaicore.verdict.analysis import WEAK_ACCURACY, Analysis
from xaicore.verdict.words import joined, plural

INTRODUCTION = (
    "Heatmaps claim to show why an image classifier gave its answer, but the methods that make them disagree. "
    "We changed the images and asked the model, to see which method tells the truth."
)
VERDICT_CHART = (
    "The dot is the mean of two tests: finding a cause that we pasted in, and foretelling what hiding a part does. "
    "The bar is its 95% range. Controls are maps that ignore the model."
)
SCORECARD = (
    "A published study ranks methods on six general qualities. A map that explains nothing can do well on several "
    "of them, so they describe a method, and the verdict does not rest on them."
)
REGIONS = {
    "otsu": "the image's bright pixels (Otsu's threshold), since the dataset has no masks",
    "masks": "the dataset's own masks",
    "boxes": "the dataset's own boxes",
}


def classifier_name(classifier: Classifier) -> str:
    return f"{catalog.dataset_label(classifier.dataset)} · {catalog.model_label(classifier.model)}"


def named(classifiers: Iterable[Classifier]) -> dict[str, Classifier]:
    """As dataset/model, with more only where two would be called the same. The later one keeps the name."""
    found: dict[str, Classifier] = {}
    for each in classifiers:
        short = f"{each.dataset}/{each.model}"
        other_size = short in found and found[short].preprocessor.size != each.preprocessor.size
        name = f"{short}/{each.preprocessor.size.option}px" if other_size else short
        if name in found:  # the pixels or the training changed since
            found[f"{name}/earlier-{found[name].id[:6]}"] = found[name]
        found[name] = each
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


def accuracy(analysis: Analysis) -> str:
    return f"Accuracy {analysis.accuracy:.0%}" + " (weak)" * (analysis.accuracy < WEAK_ACCURACY)


def tested(analysis: Analysis, found: Recommendation) -> str:
    """What the verdict rests on."""
    classifier = analysis.study.classifier
    stopped = any(0 < found.pictures(name) < found.confirmed for name in found.out)
    return (
        f"Tested on {plural(found.tried, 'image')} at {classifier.preprocessor.size} pixels"
        f"{', in the first training run' * classifier.trained}."
        + f" The model confirmed the pasted pieces on {found.confirmed}." * (found.confirmed < found.tried)
        + " Methods that were far behind were stopped early." * stopped
    )


def extent(analysis: Analysis, metrics: Collection[str] = catalog.RANKED) -> str:
    """The image count and size that every table of the scorecard states: of what all methods were tried on."""
    cube, size = analysis.scores, analysis.study.classifier.preprocessor.size
    compared = [each for each in analysis.compared.values() if each.metric in metrics] or analysis.compared.values()
    images, seeds = max((e.images for e in compared), default=0), max((len(e.seeds) for e in compared), default=0)
    fewer: dict[int, list[str]] = {}
    for each in (each for each in compared if each.images < images):
        fewer.setdefault(each.images, []).append(catalog.metric(each.metric).label)
    aside = "; ".join(f"{count} for {joined(labels)}" for count, labels in fewer.items())
    runs = f", {plural(seeds, 'training run')}" * analysis.study.classifier.trained
    tried = cube.tried[[cube.metrics.index(each.metric) for each in compared]]
    whole = (images, seeds) == (tried.any(axis=(0, 1, 2)).sum(), tried.any(axis=(0, 1, 3)).sum())
    more = "" if whole else " Those that some method has yet to get, or that none can be scored on, are left out."
    if lacking := catalog.in_order({name for each in compared for name in each.at_chance if name in each.ranks}):
        more += f" Where {joined(map(catalog.label, lacking), 'or')} gave no score, it counts as chance."
    return f"{plural(images, 'image')}{f' ({aside})' * bool(aside)} at {size} pixels{runs}.{more}"


def direction(metric: str) -> str:
    return catalog.DIRECTIONS[catalog.metric(metric).better]


def metric_name(metric: str) -> str:
    return f"{catalog.metric(metric).label}: {catalog.metric(metric).question.lower()}"


def usual_metric(metrics: Collection[str]) -> str | None:
    """The one that a choice of metrics opens on."""
    return "faithfulness" if "faithfulness" in metrics else None


def lean(metric: str, classifier: Classifier) -> str:
    if metric == "localization" and classifier.region != "otsu":
        return f"The region of interest comes from {REGIONS.get(classifier.region, 'the dataset')}."
    return catalog.metric(metric).lean


def number(value: float | None, digits: int = 3) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:z.{digits}f}".replace("-", "−")
