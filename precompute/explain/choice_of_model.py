"""The model that ``xaibench explain`` uses, and what a results file knows of it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from precompute import console
from xaicore.config import ModelOptions
from xaicore.errors import UserError, unknown
from xaicore.findings import names
from xaicore.live import models
from xaicore.models import naming
from xaicore.models.identity import is_same
from xaicore.models.model import Model
from xaicore.records import Classifier, StoredStudy
from xaicore.stats.recommendation import Recommendation
from xaicore.store import reader
from xaicore.verdict.analysis import study_with_verdict


def _is_address(name: str, options: ModelOptions) -> bool:
    """Tell whether --model has the form dataset/model, which names a stored classifier."""
    is_path = name.startswith((".", "/", "~"))
    return "/" in name and not is_path and naming.is_pretrained(name, options)


def _stored_classifier(results: reader.Results, address: str | None) -> Classifier | None:
    """Return the classifier with that address or, without one, the file's latest own model."""
    if address is None:
        studies = results.studies(scored=True) + results.studies()
        return next((study.classifier for study in studies if not study.classifier.trained), None)
    classifiers = names.by_address(results.classifiers().values())
    if address not in classifiers:
        raise unknown("model file or classifier", address, classifiers)
    return classifiers[address]


def _stored_as(results: reader.Results, model: Model) -> Iterator[Classifier]:
    for classifier in results.classifiers().values():
        same_framing = classifier.preprocessor.framing == model.preprocessor.framing
        if not classifier.trained and same_framing and is_same(model, classifier, results):
            yield classifier


def model_and_verdict(
    name: str | None, options: ModelOptions, results: Path | None, device: str
) -> tuple[Model, tuple[StoredStudy, Recommendation] | None]:
    """Return the model, and the study with its verdict if a results file has one. That also names its classes."""
    if name is None and options != ModelOptions():
        raise UserError("Name the model that these options describe, as in: --model resnet18 --checkpoint best.pt")

    may_be_stored = results is not None if name is None else _is_address(name, options)
    if may_be_stored:
        with reader.Results(reader.choose(results)) as opened:
            classifier = _stored_classifier(opened, name)
            if classifier:
                return models.stored(opened, classifier, device), study_with_verdict(opened, classifier)

    if name is None:
        console.say("No --model was given, so a pretrained one answers, with the classes of ImageNet.")
    model = models.named(name or "mobilenet", options, device)
    if results is None:
        with suppress(UserError), reader.Results(reader.DEFAULT) as opened:  # no one asked for this file
            return _as_known(opened, model)
        return model, None
    with reader.Results(reader.choose(results)) as opened:
        return _as_known(opened, model)


def _as_known(results: reader.Results, model: Model) -> tuple[Model, tuple[StoredStudy, Recommendation] | None]:
    same = list(_stored_as(results, model))
    if same and not model.names:
        model = replace(model, names=same[-1].classes)
    return model, next(filter(None, (study_with_verdict(results, classifier) for classifier in reversed(same))), None)
