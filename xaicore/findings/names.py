"""What classifiers and studies are called."""

from collections.abc import Iterable

from xaicore import catalog
from xaicore.records import Classifier, StoredStudy


def of_classifier(classifier: Classifier) -> str:
    return f"{catalog.dataset_label(classifier.dataset)} · {catalog.model_label(classifier.model)}"


def of_study(study: StoredStudy) -> str:
    name = of_classifier(study.classifier)
    return name if study.name == "standard" else f"{name} · {study.name}"


def by_address(classifiers: Iterable[Classifier]) -> dict[str, Classifier]:
    """Key classifiers as dataset/model, with more only where two would be called the same. The later keeps the name."""
    found: dict[str, Classifier] = {}
    for classifier in classifiers:
        address = f"{classifier.dataset}/{classifier.model}"
        size = classifier.preprocessor.size
        if address in found and found[address].preprocessor.size != size:
            address += f"/{size.option}px"
        if address in found:  # the pixels or the training have changed since
            earlier = found[address]
            found[f"{address}/earlier-{earlier.id[:6]}"] = earlier
        found[address] = classifier
    return found


def of_model(classifier: Classifier, address: str) -> str:
    """Name the model, with whatever its address adds to tell it from another."""
    name = catalog.model_label(classifier.model)
    addition = address.removeprefix(f"{classifier.dataset}/{classifier.model}").lstrip("/")
    return f"{name} ({addition})" if addition else name
