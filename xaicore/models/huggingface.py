"""A model on the Hugging Face hub or in a folder, as transformers or timm saved it."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from xaicore.errors import UserError, brief
from xaicore.models import architectures, processors
from xaicore.models.opened import Opened, extra, label_names
from xaicore.sizes import Size

HUB = ("hf-hub:", "hf_hub:")


def open_saved(name: str, size: Size | None) -> Opened:
    place, revision = name[len(HUB[0]) :].partition("@")[::2] if name.startswith(HUB) else (name, "")
    if name.startswith(HUB):
        with architectures.downloading(name):
            file = Path(hf_hub_download(place, "config.json", revision=revision or None))
    elif not (file := Path(name, "config.json")).is_file():
        raise UserError(f"{name} has no config.json. A model's folder is one that save_pretrained wrote.")
    try:
        from_timm = "architecture" in json.loads(file.read_bytes())
    except (ValueError, TypeError) as error:
        raise UserError(f"The config.json of {name} is damaged ({brief(error)}).") from error
    if from_timm:
        model = architectures.create(name if name.startswith(HUB) else f"local-dir:{name}", size, pretrained=True)
        opened = architectures.stated_by_timm(model, crops=True)
        return replace(opened, classes=opened.classes or architectures.imagenet_classes(model), known=True)
    transformers = extra("transformers", name)
    transformers.utils.logging.disable_progress_bar()
    where = {"revision": revision or "main", "trust_remote_code": False}
    try:
        model, report = transformers.AutoModelForImageClassification.from_pretrained(
            place, output_loading_info=True, **where
        )
    except Exception as error:  # transformers has errors of every kind
        raise UserError(f"Cannot load {name} as an image classifier of transformers ({brief(error)}).") from error
    if missing := [key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")]:
        raise UserError(f"{name} is no trained classifier: it has no weights for {min(missing)}.")
    return stated_by_transformers(model, place, where)


def stated_by_transformers(model: Any, place: str, where: dict[str, Any]) -> Opened:
    config = model.config
    names = label_names(config.id2label)
    size = None
    with suppress(ValueError):  # some configurations state none
        size = Size.of(getattr(config, "image_size", None))
    opened = Opened(
        model,
        size=size,
        classes=() if names[:1] == ("LABEL_0",) else names,
        multi_label=config.problem_type == "multi_label_classification",
    )
    try:
        processor = extra("transformers", place).AutoImageProcessor.from_pretrained(place, **where)
    except (OSError, ValueError):
        return replace(opened, notes=("No image processor was saved with it.",))
    return processors.measure(opened, processor)
