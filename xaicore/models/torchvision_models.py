"""Architectures from torchvision, built to take a checkpoint."""

from typing import Any

import torch
import torchvision
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from xaicore.errors import brief
from xaicore.models.checkpoint_files import Checkpoint
from xaicore.models.opened import Opened, WrongSize
from xaicore.sizes import Size

_IMAGENET_SIZE = Size(224, 224)
_IMAGENET_CLASSES = 1000
_AUXILIARY_WEIGHTS = {"googlenet": "aux1.conv.conv.weight", "inception_v3": "AuxLogits.conv0.conv.weight"}
"""For each architecture that may have auxiliary classifiers, a tensor that shows whether it had them."""
_OUTPUT_AXIS = 0
_INPUT_AXIS = 1


def has(name: str) -> bool:
    """Say whether torchvision has a classifier of that name."""
    return name in torchvision.models.list_models(torchvision.models)


def stated_by_torchvision(model: nn.Module, size: Size = _IMAGENET_SIZE) -> Opened:
    """Return the model with ImageNet's preprocessing, which is only a guess, since a torchvision model states none."""
    return Opened(model, size=size, mean=IMAGENET_DEFAULT_MEAN, std=IMAGENET_DEFAULT_STD, guessed=True)


def _options_for(name: str, checkpoint: Checkpoint, size: Size | None) -> dict[str, Any]:
    if name.startswith("vit") and size:
        return {"image_size": size.height}
    if name in _AUXILIARY_WEIGHTS:
        # This is how torchvision builds them with its pretrained weights, from which people start.
        has_auxiliary = checkpoint.tensor(_AUXILIARY_WEIGHTS[name]) is not None
        return {"transform_input": True, "init_weights": False, "aux_logits": has_auxiliary}
    return {}


def _resize_layer(layer: nn.Conv2d | nn.Linear, name: str, checkpoint: Checkpoint, axis: int) -> None:
    """Give the layer empty parameters in the shape of the saved ones, if that differs along ``axis`` alone.

    Another kernel size would go with other strides, which no checkpoint states.
    """
    saved = checkpoint.tensor(f"{name}.weight")
    if saved is None or saved.ndim < 2:
        return
    if saved.select(axis, 0).shape != layer.weight.select(axis, 0).shape:
        return
    layer.weight = nn.Parameter(torch.empty_like(saved, dtype=torch.float32))
    if layer.bias is not None:
        layer.bias = nn.Parameter(torch.empty(len(saved)))
    if isinstance(layer, nn.Linear):
        layer.out_features, layer.in_features = saved.shape


def _fit_bands_and_classes(model: nn.Module, checkpoint: Checkpoint) -> None:
    layers = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    first_name, first_layer = layers[0]
    _resize_layer(first_layer, first_name, checkpoint, _INPUT_AXIS)
    for name, layer in layers[1:]:
        if len(layer.weight) == _IMAGENET_CLASSES:
            _resize_layer(layer, name, checkpoint, _OUTPUT_AXIS)


def build_for(name: str, checkpoint: Checkpoint, size: Size | None) -> Opened:
    """Build the architecture with the checkpoint's numbers of bands and classes. Its weights are not loaded yet."""
    usual_weights = torchvision.models.get_model_weights(name)["IMAGENET1K_V1"]
    usual_size = Size.of(usual_weights.transforms().crop_size[0])
    options = _options_for(name, checkpoint, size)
    try:
        with torch.random.fork_rng([]):
            model = torchvision.models.get_model(name, **options)
    except (AssertionError, ValueError) as error:
        raise WrongSize(f"torchvision cannot build {name} ({brief(error)}).", usual_size) from error
    _fit_bands_and_classes(model, checkpoint)
    return stated_by_torchvision(model, usual_size)
