"""Models for someone who waits. The few most recent stay loaded, and are shared by all visitors.

Nothing here imports torch until a model is wanted.
"""

import os
import shlex
import threading
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from huggingface_hub import try_to_load_from_cache

from xaicore import catalog
from xaicore.config import ModelOptions
from xaicore.data.preprocessing import Preprocessing
from xaicore.errors import UserError
from xaicore.models import identity, origins
from xaicore.models.origins import Origin
from xaicore.records import Classifier, StoredStudy
from xaicore.sizes import Size
from xaicore.store.reader import Results
from xaicore.verdict.commands import model_options

if TYPE_CHECKING:
    import torch

    from xaicore.models.model import Model

_MODELS_KEPT = 4
_LOADING = threading.Lock()
_BROUGHT: list["Model"] = []
_RECOGNISED: "WeakKeyDictionary[Model, set[tuple[Path, str]]]" = WeakKeyDictionary()
"""For each loaded model, the files and classifiers whose stored answers it has given again."""


def _device(name: str) -> "torch.device":
    from xaicore.engine import device

    device.tune_process()
    return device.pick(os.environ.get("XAIBENCH_DEVICE", name) if name == "auto" else name)


@lru_cache(maxsize=_MODELS_KEPT)
def _load(origin: Origin, device: str, stored: Preprocessing | None, headless: tuple[int, Size] | None) -> "Model":
    """``stored`` is how a classifier took its images, and ``headless`` the bands and the size for a bare backbone."""
    from xaicore.models import architectures, loading
    from xaicore.models.inputs import ImageKind

    if headless:
        architectures.timm_name(origin.source)  # a results file may name nothing else
        bands, size = headless
        images = ImageKind(name="The study", bands=bands, side=max(size))
        return loading.load(origin.source, origin.options, _device(device), images=images, headless_at=size)
    if stored is None:
        return loading.load(origin.source, origin.options, _device(device), folder=origin.folder)
    images = ImageKind(
        name="The study",
        bands=stored.framing.bands,
        side=max(stored.size),
        sensor=stored.framing.sensor,
        statistics=lambda size: (stored.mean, stored.std),
    )
    return loading.load(
        origin.source, origin.options, _device(device), images=images, folder=origin.folder, exact_size=stored.size
    )


def named(source: str, options: ModelOptions | None = None, device: str = "auto") -> "Model":
    """Return whatever --model takes."""
    with _LOADING:
        return _load(Origin(source, options or ModelOptions()), device, None, None)


def backbone(name: str, bands: int, size: Size, device: str = "auto") -> "Model":
    """Return one of timm's pretrained networks, whose outputs are its features."""
    with _LOADING:
        return _load(Origin(name, ModelOptions()), device, None, (bands, size))


@lru_cache(maxsize=1)
def _general() -> "Model":
    from xaicore.audit import second_opinion

    return second_opinion.load(_device("auto"))


def second_opinion() -> "Model | None":
    """Return the model that gives the audit's second opinion, or None if it cannot be downloaded."""
    with _LOADING, suppress(UserError):
        return _general()
    return None


def bring(source: str, options: ModelOptions) -> "Model":
    """Make it the dashboard's own model."""
    _BROUGHT[:] = [named(source, options)]
    return _BROUGHT[0]


def brought() -> "Model | None":
    return next(iter(_BROUGHT), None)


def is_brought(classifier: Classifier) -> bool:
    """Say whether the dashboard's own model is offered for that classifier. ``stored`` then checks its answers."""
    model = brought()
    return model is not None and not classifier.trained and identity.same_hashes(model, classifier, vouched=True)


def _origin(classifier: Classifier) -> Origin | None:
    return _BROUGHT[0].origin if is_brought(classifier) else origins.recall(classifier)


def is_downloaded(name: str) -> bool:
    if not name.replace(".", "").replace("-", "").isidentifier():
        return False
    repository = f"timm/{catalog.MODELS[name][1] if name in catalog.MODELS else name}"
    return isinstance(try_to_load_from_cache(repository, "model.safetensors"), str)


def _study_of(results: Results, classifier: Classifier) -> StoredStudy | None:
    return next((study for study in results.studies() if study.classifier.id == classifier.id), None)


def _command_to_bring(results: Results, classifier: Classifier) -> str:
    study = _study_of(results, classifier)
    return f"xaibench dashboard {shlex.join(model_options(study)) if study else '--model …'}"


def why_absent(results: Results, classifier: Classifier) -> str:
    """Say why the classifier cannot be loaded here, as far as that is known without trying. Empty if it can."""
    if classifier.trained:
        if results.heads(classifier.id)[0].weight is None:
            return "This results file was shared without its images, and so without the head that was trained on them."
    elif not _origin(classifier):
        return (
            f"A results file does not hold {classifier.model}. Whoever has that model brings it with: "
            f"{_command_to_bring(results, classifier)}"
        )
    return ""


def stored(results: Results, classifier: Classifier, device: str = "auto") -> "Model":
    """Return a classifier of a results file: its head on a backbone of timm's, or the user's own model."""
    reason = why_absent(results, classifier)
    if reason:
        raise UserError(reason)
    model = _backbone_of(results, classifier, device) if classifier.trained else _own(results, classifier, device)
    model = model.as_stored(classifier, results.heads(classifier.id)[:1])
    return replace(model, name=f"{classifier.dataset}/{classifier.model}")


def _backbone_of(results: Results, classifier: Classifier, device: str) -> "Model":
    framing = classifier.preprocessor.framing
    model = backbone(classifier.model, framing.bands, framing.size, device)
    if model.preprocessor.size != framing.size:
        raise UserError(f"At {framing.size} pixels {classifier.model} misses a part of the image. Run the study again.")
    if not identity.is_same(model, classifier, results):
        raise UserError(
            f"The weights of {classifier.model} here are not those that this head was trained on. "
            "Run the study again on this machine."
        )
    return model


def _own(results: Results, classifier: Classifier, device: str) -> "Model":
    origin = _origin(classifier)
    assert origin
    study = _study_of(results, classifier)
    options = ModelOptions(checkpoint=origin.options.checkpoint)
    if study.recipe.get("mean") if study else origin.options.mean:
        options = replace(options, mean=classifier.preprocessor.mean, std=classifier.preprocessor.std)
    advice_to_bring = f"Bring the one that the study ran with: {_command_to_bring(results, classifier)}"
    try:
        with _LOADING:
            model = _load(replace(origin, options=options), device, classifier.preprocessor, None)
    except UserError as error:
        raise UserError(f"{classifier.model} is no longer where it was. {error} {advice_to_bring}") from error
    recognised = _RECOGNISED.setdefault(model, set())
    if (results.path, classifier.id) not in recognised:
        if not identity.is_same(model, classifier, results, vouched=is_brought(classifier)):
            _load.cache_clear()  # the right file may be put back
            raise UserError(f"{classifier.model} has changed since the study ran. {advice_to_bring}")
        recognised.add((results.path, classifier.id))
    return model
