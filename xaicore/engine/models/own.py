"""Someone's own classifier, taken as it is: a checkpoint, a model on the hub, or a function."""

import hashlib
import inspect
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_INCEPTION_MEAN
from torch import Tensor, nn

from xaicore.config import SIZES, Study, names_function
from xaicore.data.dataset import Dataset
from xaicore.engine.importing import load_function
from xaicore.engine.models import pretrained
from xaicore.engine.models.logits import Logits, ending, refusal
from xaicore.engine.models.sizes import fitted
from xaicore.errors import UserError, brief
from xaicore.names import composed

_FAR = 10  # deviations between the images' mean and the one that a model was trained with
_HUB = ("hf-hub:", "hf_hub:")


def is_own(name: str, study: Study) -> bool:
    return bool(study.checkpoint) or name.startswith(_HUB) or names_function(name)


def label(name: str, study: Study) -> str:
    return f"{name} ({composed(Path(study.checkpoint).name)})" if study.checkpoint else name


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise UserError(f"The checkpoint {path} does not exist.")
    try:
        safe = path.suffix.lower() == ".safetensors"
        state = safetensors.torch.load_file(path) if safe else torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        raise UserError(
            f"{path} is damaged or holds more than weights, and loading that could run code. "
            "Save it with torch.save(model.state_dict(), file), or as .safetensors."
        ) from error
    for key in ("state_dict", "model_state_dict", "model"):
        state = state.get(key, state) if isinstance(state, dict) else state
    if not isinstance(state, dict) or not state or not all(isinstance(v, Tensor) for v in state.values()):
        raise UserError(f"{path} holds no state dict. Save it with torch.save(model.state_dict(), file).")
    return state


def _unwrapped(state: dict[str, Tensor], wanted: set[str]) -> dict[str, Tensor]:
    """Without the prefixes that DataParallel, torch.compile and Lightning put on every name."""
    while not wanted & set(state) and len({key.partition(".")[0] for key in state}) == 1 and "." in min(state):
        state = {key.partition(".")[2]: value for key, value in state.items()}
    return state


def _load_into(model: nn.Module, state: dict[str, Tensor], name: str) -> None:
    try:
        model.load_state_dict(_unwrapped(state, set(model.state_dict())))
    except RuntimeError as error:
        detail = " ".join(str(error).split())[:300]
        raise UserError(
            f"The checkpoint does not fit {name}. Name the architecture it was trained as. {detail}"
        ) from error


def _from_checkpoint(name: str, state: dict[str, Tensor], size: int | None) -> nn.Module:
    name = pretrained.timm_name(name)
    config: Any = timm.get_pretrained_cfg(name)
    first, last = (ends if isinstance(ends, str) else ends[0] for ends in (config.first_conv, config.classifier))
    state = _unwrapped(state, {f"{first}.weight"})
    options = {
        option: state[key].shape[axis]
        for option, key, axis in (("in_chans", f"{first}.weight", 1), ("num_classes", f"{last}.weight", 0))
        if key in state
    }
    model = pretrained.create(name, size, **options)
    _load_into(model, state, name)
    return model


def _from_function(name: str) -> tuple[nn.Module, str]:
    function = load_function(name)
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            model = function()
    except Exception as error:
        raise UserError(f"Calling {name}() failed ({brief(error)}).") from error
    if not isinstance(model, nn.Module):
        raise UserError(f"{name}() must return a torch module, and returned a {type(model).__name__}.")
    file = getattr(inspect.getmodule(function), "__file__", None)
    return model, hashlib.sha256(Path(file).read_bytes() if file else b"").hexdigest()[:8]


def _bands(model: Any, dataset: Dataset) -> int:
    """Grey pictures go to a colour model as colour."""
    first = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
    return 3 if dataset.bands == 1 and not dataset.sensor and first and first.in_channels == 3 else dataset.bands


def _suits(config: dict[str, Any], dataset: Dataset, size: int) -> bool:
    """Whether a stated normalisation is that of these sensor values. timm fills in ImageNet's where none is given."""
    usual = tuple(config["mean"]) in (IMAGENET_DEFAULT_MEAN, IMAGENET_INCEPTION_MEAN)
    if len(config["mean"]) != dataset.bands or usual:
        return False
    measured = np.array(dataset.statistics(dataset.framing(size))[0])
    return bool((np.abs(measured - config["mean"]) < _FAR * np.array(config["std"])).all())


def _label_names(config: dict[str, Any]) -> tuple[str, ...]:
    """A list, or a table either way round between outputs and names."""
    names = config.get("label_names") or ()
    if isinstance(names, dict):
        by_name = all(isinstance(value, int) for value in names.values())
        names = sorted(names, key=names.__getitem__) if by_name else [names[key] for key in sorted(names, key=int)]
    return tuple(map(str, names))


def load(name: str, study: Study, dataset: Dataset, device: torch.device) -> pretrained.Network:
    return fitted(partial(_at_size, name, study, dataset, device), study.size, chosen=True)


def _at_size(name: str, study: Study, dataset: Dataset, device: torch.device, size: int | None) -> pretrained.Network:
    state = read_checkpoint(Path(study.checkpoint).expanduser()) if study.checkpoint else None
    source = ""
    if names_function(name) or name.startswith(_HUB):
        hub = name.startswith(_HUB)
        model, source = (pretrained.create(name, size, pretrained=True), "") if hub else _from_function(name)
        if state:
            _load_into(model, state, name)
    else:
        model = _from_checkpoint(name, state or {}, size)
    config = getattr(model, "pretrained_cfg", {})
    bands = _bands(model, dataset)
    usual = config["input_size"][-1] if config else None
    size = size or usual or min(max(dataset.side, SIZES[0]), SIZES[-1])
    mean, std, scale, shift = tuple(study.mean), tuple(study.std), None, None
    if mean and len(mean) not in (1, bands):
        raise UserError(f"--mean and --std have {len(mean)} values, and the images have {bands} bands.")
    if not mean and config and dataset.sensor and not (name.startswith(_HUB) and _suits(config, dataset, size)):
        raise UserError(f"{dataset.name} holds sensor values. Give the --mean and --std that {name} was trained with.")
    if not mean and config:
        mean, std = config["mean"], config["std"]
    elif not mean:
        # The model takes plain pixels. They are still standardised on the way, so that blank is the mean colour.
        mean, std, _ = dataset.statistics(dataset.framing(size))
        scale, shift = (torch.tensor(pretrained.for_bands(v, bands)).view(-1, 1, 1) for v in (std, mean))
    weights = pretrained.digest(model.state_dict()) + source
    backbone = pretrained.to_backbone(
        Logits(model.float(), scale, shift), label(name, study), bands, size, device, usual
    )
    x = torch.randn(bands, size, size, generator=torch.Generator().manual_seed(1))
    if kind := ending(torch.from_numpy(backbone.features(x[None].numpy())), backbone.module, x.to(device))[0]:
        raise refusal(kind)
    classes = tuple(study.classes) or _label_names(config)
    mean, std = (pretrained.for_bands(values, bands) for values in (mean, std))
    return pretrained.Network(backbone, size, bands, mean, std, weights, classes)
