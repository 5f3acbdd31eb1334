"""Pretrained networks from timm."""

import errno
import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn

from xaicore import catalog
from xaicore.engine.backbone import Backbone
from xaicore.engine.models import stages
from xaicore.engine.models.sizes import WrongSize, fitted
from xaicore.errors import UserError, brief, unknown

# The hub's advice on tokens and its retries are noise beside our own message.
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


@dataclass(frozen=True, eq=False)
class Network:
    """A backbone with what its input must be like."""

    backbone: Backbone
    size: int
    bands: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    weights: str
    classes: tuple[str, ...] = ()


def timm_name(name: str) -> str:
    if name in catalog.MODELS:
        return catalog.MODELS[name][1]
    # timm.is_model would take 'hf-hub:…' too, and a results file must never send us to a stranger's.
    if ":" in name or "/" in name or not timm.is_model(name):
        raise unknown("model", name, catalog.MODELS, ", any timm name, hf-hub:owner/name or package.module:function")
    if "." in name and name not in (tagged := timm.list_pretrained(f"{name.partition('.')[0]}.*")):
        raise unknown("set of weights", name, tagged)
    return name


def downloaded(name: str) -> str | None:
    """The file of a timm model's weights, if it is on this machine."""
    config = timm.get_pretrained_cfg(name)
    file = config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return file if isinstance(file, str) else None


def create(name: str, size: int | None, **options: Any) -> nn.Module:
    """``timm.create_model``, with ``size`` for the architectures that are built for one."""
    config = None
    try:
        with torch.random.fork_rng([]):
            if ":" in name:  # what it is built for is only known once it is here
                model: Any = timm.create_model(name, **options)
                config = model.pretrained_cfg
                if not size or not config.get("fixed_input_size") or config["input_size"][-1] == size:
                    return model.eval()
            else:
                config = vars(timm.get_pretrained_cfg(name))
                if options.get("pretrained") and (file := downloaded(name)):
                    # Otherwise timm asks the hub on every load whether there is a newer one.
                    options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
            if size and config["fixed_input_size"]:
                options["img_size"] = size
            return timm.create_model(name, **options).eval()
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
        usual = config["input_size"][-1] if config and "img_size" in options else None
        raise WrongSize(f"timm cannot build {name} ({brief(error)}).", usual) from error


def digest(state: Mapping[str, Tensor]) -> str:
    summed = hashlib.sha256()
    for tensor in state.values():
        summed.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return summed.hexdigest()[:16]


def to_backbone(
    module: nn.Module, name: str, bands: int, size: int, device: torch.device, usual: int | None = None
) -> Backbone:
    """``usual`` is the size that it was made for, if that is known."""
    module = module.eval().requires_grad_(False)
    noise = torch.randn(2, bands, size, size, generator=torch.Generator().manual_seed(0))
    try:
        names, _ = stages.split(module.cpu(), noise)
    except UserError:
        raise
    except Exception as error:  # anyone's code
        advice = " Give its size with --size." * (usual is None)
        message = f"{name} cannot take {bands}-band images of {size} pixels ({brief(error)}).{advice}"
        raise WrongSize(message, usual) from error
    return Backbone.sized(module.to(device), name, device, size * size, stages=tuple(names), pad=True)


def for_bands(values: tuple[float, ...], bands: int) -> tuple[float, ...]:
    return tuple(values) if len(values) == bands else (sum(values) / len(values),) * bands


def _network(
    model: Any, name: str, bands: int, size: int, device: torch.device, classes: tuple[str, ...] = ()
) -> Network:
    # Positions are interpolated to the size, and processors round that differently.
    weights = digest({key: value for key, value in model.state_dict().items() if "pos_embed" not in key})
    mean, std = (for_bands(model.pretrained_cfg[key], bands) for key in ("mean", "std"))
    usual = model.pretrained_cfg["input_size"][-1]
    backbone = to_backbone(stages.tuned(model), name, bands, size, device, usual)
    return Network(backbone, size, bands, mean, std, weights, classes)


def features(name: str, bands: int, size: int, device: torch.device, chosen: bool = True) -> Network:
    """The network without its classifier, at a size that is ``fitted``."""

    def build(side: int | None) -> Network:
        model = create(timm_name(name), side, pretrained=True, num_classes=0, in_chans=bands)
        return _network(model, name, bands, side or size, device)

    return fitted(build, size, chosen)


def imagenet(name: str, device: torch.device) -> Network:
    """The network with the classifier that it came with, at its own size."""
    model: Any = create(timm_name(name), None, pretrained=True)
    subset = timm.data.infer_imagenet_subset(model)
    if subset is None:
        raise UserError(f"{name} comes with no ImageNet classifier. Choose one of: {', '.join(catalog.MODELS)}.")
    known = timm.data.ImageNetInfo(subset)
    classes = tuple(known.index_to_description(index).split(",")[0] for index in range(known.num_classes()))
    bands, size, _ = model.pretrained_cfg["input_size"]
    return _network(model, name, bands, size, device, classes)
