"""Models from timm and torchvision: pretrained, from the hub or a folder, or built for a checkpoint."""

import errno
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import timm
import torch
import torchvision
from huggingface_hub import try_to_load_from_cache
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, IMAGENET_INCEPTION_MEAN
from torch import nn

from xaicore import catalog
from xaicore.errors import UserError, brief, unknown
from xaicore.models import checkpoints
from xaicore.models.checkpoints import Checkpoint
from xaicore.models.opened import Opened, WrongSize, label_names
from xaicore.sizes import Size

# The hub's advice on tokens and its retries are noise beside our own message.
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

_IMAGENET_SIZE = Size(224, 224)
_OTHER_KINDS = (
    ", any timm name, a torchvision name with --checkpoint, hf-hub:owner/name, a saved model's file or folder, "
    "or package.module:function"
)


def timm_name(name: str) -> str:
    if name in catalog.MODELS:
        return catalog.MODELS[name][1]
    # timm.is_model would take 'hf-hub:…' too, and a results file must never send us to a stranger's.
    if ":" in name or "/" in name or not timm.is_model(name):
        raise unknown("model", name, catalog.MODELS, _OTHER_KINDS)
    if "." in name and name not in (tagged := timm.list_pretrained(f"{name.partition('.')[0]}.*")):
        raise unknown("set of weights", name, tagged)
    return name


def downloaded(name: str) -> str | None:
    """The file of a timm model's weights, if it is on this machine."""
    config = timm.get_pretrained_cfg(name)
    file = config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return file if isinstance(file, str) else None


@contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, its HTTP client and timm each have errors of their own
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EROFS, errno.EACCES):
            raise UserError(
                f"Cannot keep the weights of {name}: {error.strerror}. Make room, or set HF_HOME."
            ) from error
        if isinstance(error, OSError) or type(error).__module__.startswith(("huggingface_hub", "http")):
            raise UserError(
                f"Could not get {name} ({brief(error)}). Pretrained weights are downloaded from huggingface.co "
                "on first use: check the name and the connection, or choose another model."
            ) from error
        raise


def _input_size(config: Mapping[str, Any]) -> Size:
    return Size.of(config["input_size"][-2:])


def _built_size(model: Any) -> Size | None:
    """Return the size that a transformer was built for. Its configuration keeps that of the pretrained weights."""
    embedding = getattr(model, "patch_embed", None)
    size = getattr(embedding, "img_size", None)
    return Size.of(size) if size and getattr(embedding, "strict_img_size", True) else None


def create(name: str, size: Size | None, **options: Any) -> nn.Module:
    """``timm.create_model``, with ``size`` for the architectures that are built for one."""
    config = None
    try:
        with torch.random.fork_rng([]), downloading(name):
            if ":" in name:  # what it is built for is only known once it is here
                model: Any = timm.create_model(name, **options)
                config = model.pretrained_cfg
                if not size or not config.get("fixed_input_size") or _input_size(config) == size:
                    return model.eval()
            else:
                config = vars(timm.get_pretrained_cfg(name))
                if options.get("pretrained") and (file := downloaded(name)):
                    # Otherwise timm asks the hub on every load whether there is a newer one.
                    options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
            if size and config["fixed_input_size"]:
                options["img_size"] = size.height if size.is_square else tuple(size)
            return timm.create_model(name, **options).eval()
    except UserError:
        raise
    except Exception as error:
        usual = _input_size(config) if config and "img_size" in options else None
        raise WrongSize(f"timm cannot build {name} ({brief(error)}).", usual) from error


def stated_by_timm(model: Any, crops: bool, arguments: dict[str, Any] | None = None) -> Opened:
    """``arguments`` are those of timm's trainer."""
    config = timm.data.resolve_data_config(arguments, dict(model.pretrained_cfg))
    size = _built_size(model) or _input_size(config)
    mean = tuple(config["mean"])
    kept_height, kept_width = (min(1, side / math.floor(side / config["crop_pct"])) for side in _input_size(config))
    return Opened(
        model,
        size=size,
        mean=mean,
        std=tuple(config["std"]),
        guessed=mean in (IMAGENET_DEFAULT_MEAN, IMAGENET_INCEPTION_MEAN),  # timm fills these in where none is given
        resize=config["interpolation"],
        crop=(kept_height, kept_width) if crops else 0,
        squeezed=config["crop_mode"] != "center",
        classes=label_names(model.pretrained_cfg.get("label_names")),
    )


def stated_by_torchvision(model: nn.Module, size: Size = _IMAGENET_SIZE) -> Opened:
    return Opened(model, size, mean=IMAGENET_DEFAULT_MEAN, std=IMAGENET_DEFAULT_STD, guessed=True)


def imagenet_classes(model: nn.Module) -> tuple[str, ...]:
    if (subset := timm.data.infer_imagenet_subset(model)) is None:
        return ()
    known = timm.data.ImageNetInfo(subset)
    return tuple(known.index_to_description(index).split(",")[0] for index in range(known.num_classes()))


def pretrained(name: str, size: Size | None, bands: int | None) -> Opened:
    """For so many ``bands`` it comes without its classifier. Our own choices see the whole image."""
    headless = {} if bands is None else {"num_classes": 0, "in_chans": bands}
    model = create(timm_name(name), size, pretrained=True, **headless)
    opened = replace(stated_by_timm(model, not headless and name not in catalog.MODELS), bands=bands, known=True)
    opened = opened if opened.crop else replace(opened, resize="bicubic")
    return opened if headless else replace(opened, classes=opened.classes or imagenet_classes(model))


def _timm_for(name: str, checkpoint: Checkpoint, size: Size | None) -> Opened:
    config: Any = timm.get_pretrained_cfg(timm_name(name))
    first, last = (ends if isinstance(ends, str) else ends[0] for ends in (config.first_conv, config.classifier))
    options = {
        option: found.shape[axis]
        for option, layer, axis in (("in_chans", first, 1), ("num_classes", last, 0))
        if (found := checkpoint.tensor(f"{layer}.weight")) is not None and found.ndim > axis
    }
    arguments = checkpoint.arguments
    trained_at = _input_size(timm.data.resolve_data_config(arguments, vars(config))) if arguments else None
    options |= {"global_pool": arguments["gp"]} if arguments.get("gp") else {}
    # A name alone does not say how its user framed the images. A tag does, and so do the trainer's arguments.
    says = bool(arguments) or "." in name
    opened = stated_by_timm(create(timm_name(name), size or trained_at, **options), says, arguments)
    usual = "bilinear" if name in torchvision.models.list_models(torchvision.models) else opened.resize
    return replace(opened, resize=opened.resize if says else usual, guessed=opened.guessed or not arguments.get("mean"))


def _torchvision_for(name: str, checkpoint: Checkpoint, size: Size | None) -> Opened:
    usual = Size.of(torchvision.models.get_model_weights(name)["IMAGENET1K_V1"].transforms().crop_size[0])
    options: dict[str, Any] = {"image_size": size.height} if size and name.startswith("vit") else {}
    if name in ("googlenet", "inception_v3"):  # as torchvision builds them with its weights, from which people start
        helper = checkpoint.tensor("aux1.conv.conv.weight" if name == "googlenet" else "AuxLogits.conv0.conv.weight")
        options |= {"transform_input": True, "init_weights": False, "aux_logits": helper is not None}
    try:
        with torch.random.fork_rng([]):
            model = torchvision.models.get_model(name, **options)
    except (AssertionError, ValueError) as error:
        raise WrongSize(f"torchvision cannot build {name} ({brief(error)}).", usual) from error
    layers = [(key, layer) for key, layer in model.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    for key, layer in (layers[0], *((key, layer) for key, layer in layers[1:] if len(layer.weight) == 1000)):
        found, free = checkpoint.tensor(f"{key}.weight"), int(layer is layers[0][1])
        # Only the number of bands or classes may differ. Another kernel goes with strides that no checkpoint states.
        if found is not None and found.ndim > 1 and found.select(free, 0).shape == layer.weight.select(free, 0).shape:
            layer.weight = nn.Parameter(
                torch.empty_like(found, dtype=torch.float32)
            )  # for the user's bands and classes
            layer.bias = None if layer.bias is None else nn.Parameter(torch.empty(len(found)))
            if isinstance(layer, nn.Linear):
                layer.out_features, layer.in_features = found.shape
    return stated_by_torchvision(model, usual)


def _builders(name: str) -> list[partial[Opened]]:
    if name not in torchvision.models.list_models(torchvision.models):
        timm_name(name)
        return [partial(_timm_for, name)]
    return [partial(_timm_for, name)] * timm.is_model(name) + [partial(_torchvision_for, name)]


def check_name(name: str, checkpoint: bool) -> None:
    if checkpoint:
        _builders(name)
    else:
        timm_name(name)


def for_checkpoint(name: str, checkpoint: Checkpoint, size: Size | None) -> Opened:
    """Many names are in both libraries, with other names for the layers."""
    errors = []
    for build in _builders(name):
        try:
            opened = build(checkpoint, size)
            notes = checkpoints.load_into(opened.module, checkpoint, name)
            return replace(opened, classes=checkpoint.classes, known=True, notes=notes)
        except UserError as error:
            errors.append(error)
    raise errors[0]
