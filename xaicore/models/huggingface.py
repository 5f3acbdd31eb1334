"""Opening a model on the Hugging Face hub or in a folder, as transformers or timm saved it."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download

from xaicore.errors import UserError, brief
from xaicore.models import processors, timm_models
from xaicore.models.downloads import downloading
from xaicore.models.extras import import_extra
from xaicore.models.opened import Opened, label_names
from xaicore.sizes import Size

HUB = ("hf-hub:", "hf_hub:")
"""The prefixes of a name on the hub."""


class _Location(NamedTuple):
    path: str
    """A repository on the hub, or a folder."""
    revision: str
    on_hub: bool


def _locate(name: str) -> _Location:
    if not name.startswith(HUB):
        return _Location(name, revision="", on_hub=False)
    _, _, address = name.partition(":")
    repository, _, revision = address.partition("@")
    return _Location(repository, revision=revision, on_hub=True)


def _config_file(name: str, location: _Location) -> Path:
    if location.on_hub:
        with downloading(name):
            return Path(hf_hub_download(location.path, "config.json", revision=location.revision or None))
    file = Path(location.path, "config.json")
    if not file.is_file():
        raise UserError(f"{name} has no config.json. A model's folder is one that save_pretrained wrote.")
    return file


def folder_of(name: str) -> Path:
    """Return where a model's files lie on this machine."""
    return _config_file(name, _locate(name)).parent


def open_saved(name: str, size: Size | None) -> Opened:
    """Open ``hf-hub:owner/name``, with or without ``@revision``, or a folder."""
    location = _locate(name)
    config_file = _config_file(name, location)
    try:
        is_from_timm = "architecture" in json.loads(config_file.read_bytes())
    except (ValueError, TypeError) as error:
        raise UserError(f"The config.json of {name} is damaged ({brief(error)}).") from error
    if is_from_timm:
        return _open_with_timm(name if location.on_hub else f"local-dir:{name}", size)
    return _open_with_transformers(name, location)


def _open_with_timm(name: str, size: Size | None) -> Opened:
    model = timm_models.create(name, size, pretrained=True)
    opened = timm_models.stated_by_timm(model, crops=True)
    return replace(opened, classes=opened.classes or timm_models.imagenet_classes(model), known=True)


def _open_with_transformers(name: str, location: _Location) -> Opened:
    transformers = import_extra("transformers", needed_by=name)
    transformers.utils.logging.disable_progress_bar()
    options = {"revision": location.revision or "main", "trust_remote_code": False}
    try:
        model, loading_info = transformers.AutoModelForImageClassification.from_pretrained(
            location.path, output_loading_info=True, **options
        )
    except Exception as error:  # transformers has errors of every kind
        raise UserError(f"Cannot load {name} as an image classifier of transformers ({brief(error)}).") from error
    missing = [key for key in loading_info["missing_keys"] if not key.endswith("num_batches_tracked")]
    if missing:
        raise UserError(f"{name} is no trained classifier: it has no weights for {min(missing)}.")
    return stated_by_transformers(model, location.path, options)


def stated_by_transformers(model: Any, path: str, options: dict[str, Any]) -> Opened:
    """Return the model with what its configuration states, and the image processor that was saved at ``path``.

    ``options`` are passed on to the processor's ``from_pretrained``.
    """
    config = model.config
    names = label_names(config.id2label)
    are_placeholders = names[:1] == ("LABEL_0",)
    size = None
    with suppress(ValueError):  # some configurations state none
        size = Size.of(getattr(config, "image_size", None))
    opened = Opened(
        model,
        size=size,
        classes=() if are_placeholders else names,
        multi_label=config.problem_type == "multi_label_classification",
    )
    transformers = import_extra("transformers", needed_by=path)
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(path, **options)
    except (OSError, ValueError):
        return replace(opened, notes=("No image processor was saved with it.",))
    return processors.measure(opened, processor)
