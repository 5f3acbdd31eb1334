"""Models from timm: pretrained, from the hub or a folder, or built to take a checkpoint."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_INCEPTION_MEAN
from torch import nn

from xaicore import catalog
from xaicore.errors import UserError, brief, unknown
from xaicore.models import torchvision_models
from xaicore.models.checkpoint_files import Checkpoint
from xaicore.models.downloads import downloading
from xaicore.models.opened import Opened, WrongSize, label_names
from xaicore.sizes import Size

_OTHER_KINDS = (
    ", any timm name, a torchvision name with --checkpoint, hf-hub:owner/name, a saved model's file or folder, "
    "or package.module:function"
)


def has(name: str) -> bool:
    return timm.is_model(name)


def timm_name(name: str) -> str:
    """Return timm's name for one of our short names or one of its own, and refuse any other."""
    if name in catalog.MODELS:
        _, full_name = catalog.MODELS[name]
        return full_name
    # timm.is_model would take 'hf-hub:…' too, and a results file must never send us to a stranger's model.
    if ":" in name or "/" in name or not has(name):
        raise unknown("model", name, catalog.MODELS, _OTHER_KINDS)
    if "." in name:
        architecture, _, _ = name.partition(".")
        tagged_names = timm.list_pretrained(f"{architecture}.*")
        if name not in tagged_names:
            raise unknown("set of weights", name, tagged_names)
    return name


def _downloaded_weights(name: str) -> str | None:
    """Return the file of a timm model's weights, if it is on this machine."""
    config = timm.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id:
        return None
    file = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return file if isinstance(file, str) else None


def _input_size(config: Mapping[str, Any]) -> Size:
    return Size.of(config["input_size"][-2:])


def _built_size(model: Any) -> Size | None:
    """Return the size that a transformer was built for. Its configuration keeps that of the pretrained weights."""
    embedding = getattr(model, "patch_embed", None)
    size = getattr(embedding, "img_size", None)
    takes_only_that_size = getattr(embedding, "strict_img_size", True)
    return Size.of(size) if size and takes_only_that_size else None


def create(name: str, size: Size | None, **options: Any) -> nn.Module:
    """Call ``timm.create_model``, and pass ``size`` on to the architectures that are built for one size."""
    usual_size = None
    try:
        with torch.random.fork_rng([]), downloading(name):
            if ":" in name:  # the configuration of a model from the hub or a folder is known only once it is loaded
                model: Any = timm.create_model(name, **options)
                config = model.pretrained_cfg
                if not size or not config.get("fixed_input_size") or _input_size(config) == size:
                    return model.eval()
            else:
                config = vars(timm.get_pretrained_cfg(name))
                file = _downloaded_weights(name) if options.get("pretrained") else None
                if file:  # otherwise timm asks the hub on every load whether there is a newer one
                    options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
            if size and config["fixed_input_size"]:
                options["img_size"] = size.height if size.is_square else tuple(size)
                usual_size = _input_size(config)
            return timm.create_model(name, **options).eval()
    except UserError:
        raise
    except Exception as error:
        raise WrongSize(f"timm cannot build {name} ({brief(error)}).", usual_size) from error


def _share_kept(side: int, crop_pct: float) -> float:
    """Return the share of a side that timm's central crop keeps, once the scaled side is rounded down."""
    return min(1, side / math.floor(side / crop_pct))


def stated_by_timm(model: Any, crops: bool, arguments: dict[str, Any] | None = None) -> Opened:
    """Return the model with the preprocessing that its configuration, or the ``arguments`` of timm's trainer, state."""
    config = timm.data.resolve_data_config(arguments, dict(model.pretrained_cfg))
    height, width = _input_size(config)
    crop = (_share_kept(height, config["crop_pct"]), _share_kept(width, config["crop_pct"]))
    mean = tuple(config["mean"])
    return Opened(
        model,
        size=_built_size(model) or Size(height, width),
        mean=mean,
        std=tuple(config["std"]),
        guessed=mean in (IMAGENET_DEFAULT_MEAN, IMAGENET_INCEPTION_MEAN),  # timm fills these in where none is given
        resize=config["interpolation"],
        crop=crop if crops else 0,
        squeezed=config["crop_mode"] != "center",
        classes=label_names(model.pretrained_cfg.get("label_names")),
    )


def imagenet_classes(model: nn.Module) -> tuple[str, ...]:
    """Return the first name of each class if the model's outputs are a known subset of ImageNet, and else none."""
    subset = timm.data.infer_imagenet_subset(model)
    if subset is None:
        return ()
    imagenet = timm.data.ImageNetInfo(subset)
    descriptions = [imagenet.index_to_description(index) for index in range(imagenet.num_classes())]
    return tuple(description.split(",")[0] for description in descriptions)


def pretrained(name: str, size: Size | None, bands: int | None) -> Opened:
    """Open a pretrained model. If ``bands`` is given, it comes for so many bands and without its classifier.

    Such a backbone, like a model that goes by one of our short names, sees the whole image and not a central crop.
    """
    is_headless = bands is not None
    options = {"num_classes": 0, "in_chans": bands} if is_headless else {}
    model = create(timm_name(name), size, pretrained=True, **options)
    crops = not is_headless and name not in catalog.MODELS
    opened = replace(stated_by_timm(model, crops), bands=bands, known=True)
    if not crops:
        opened = replace(opened, resize="bicubic")
    if not is_headless and not opened.classes:
        opened = replace(opened, classes=imagenet_classes(model))
    return opened


def _weight_axis(checkpoint: Checkpoint, layers: str | Sequence[str], axis: int) -> int | None:
    """Return the length of one axis of a layer's saved weight. Where timm names several layers, the first is read."""
    layer = layers if isinstance(layers, str) else layers[0]
    weight = checkpoint.tensor(f"{layer}.weight")
    if weight is None or weight.ndim <= axis:
        return None
    return weight.shape[axis]


def _options_for(checkpoint: Checkpoint, config: Any) -> dict[str, Any]:
    """Return the options of ``timm.create_model`` that the checkpoint reveals."""
    options = {
        "in_chans": _weight_axis(checkpoint, config.first_conv, axis=1),
        "num_classes": _weight_axis(checkpoint, config.classifier, axis=0),
        "global_pool": checkpoint.arguments.get("gp") or None,
    }
    return {key: value for key, value in options.items() if value is not None}


def build_for(name: str, checkpoint: Checkpoint, size: Size | None) -> Opened:
    """Build the architecture with the checkpoint's numbers of bands and classes. Its weights are not loaded yet."""
    full_name = timm_name(name)
    config: Any = timm.get_pretrained_cfg(full_name)
    arguments = checkpoint.arguments
    if size is None and arguments:
        size = _input_size(timm.data.resolve_data_config(arguments, vars(config)))
    model = create(full_name, size, **_options_for(checkpoint, config))
    # A name alone does not say how its user framed the images. A tag does, and so do the trainer's arguments.
    framing_is_known = bool(arguments) or "." in name
    opened = stated_by_timm(model, crops=framing_is_known, arguments=arguments)
    if not framing_is_known and torchvision_models.has(name):
        opened = replace(opened, resize="bilinear")
    if not arguments.get("mean"):
        opened = replace(opened, guessed=True)
    return opened
