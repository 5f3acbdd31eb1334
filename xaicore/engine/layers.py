"""Choosing the layer that a class activation map reads: the last one that keeps the image's layout."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from xaicore.engine.backbone import Backbone, once_per_shape
from xaicore.engine.grids import Layout, as_grid, halvings, layout
from xaicore.errors import NotApplicable, unknown
from xaicore.sizes import Size

__all__ = ["OWN_PREFIX", "Layout", "SpatialLayer", "as_grid", "layout", "spatial_layer"]

OWN_PREFIX = "model."
"""What our wrapper puts before the layer names of a user's model."""
_BEFORE_ATTENTION = ("norm1", "ln_1", "layernorm_before")
"""The usual names of a block's first norm. A transformer's last block gives a zero map, since only its class token is
read, but that block's input does not."""
_MOST_LAYERS_LISTED = 30


class SpatialLayer(NamedTuple):
    name: str
    channels: int
    grid: Size
    tokens: bool
    """Its output is a sequence of tokens."""
    planar: bool
    """Its output has the image's two sides as dimensions."""
    batch_axis: int
    """It is 1 in torch's own transformers, which put the batch second."""


class _Layers(NamedTuple):
    traced: list[SpatialLayer]
    default: SpatialLayer | None


class _GradientReach(NamedTuple):
    reached: list[SpatialLayer]
    """The layers whose cells still affect the model's output."""
    averaged: list[SpatialLayer]
    """Those among them whose cells affect it only by their mean."""


def _described(name: str, output: object, image_layout: Layout) -> SpatialLayer | None:
    """Describe a module by its output for one image, or return None if that is no grid."""
    if not isinstance(output, Tensor) or output.ndim not in (3, 4):
        return None
    grid = as_grid(output, image_layout)
    if grid is None:
        return None
    gives_tokens = output.ndim == 3
    return SpatialLayer(
        name=name,
        channels=len(grid),
        grid=Size(*grid.shape[1:]),
        tokens=gives_tokens,
        planar=not gives_tokens,
        batch_axis=1 if gives_tokens and output.shape[1] == 1 else 0,
    )


def _trace(backbone: Backbone, x: Tensor) -> list[SpatialLayer]:
    """Return each module that runs once and gives a grid, in the order in which they finish."""
    image_layout = layout(backbone, x)
    calls: Counter[str] = Counter()
    layers: list[SpatialLayer] = []
    token_module_prefixes: set[str] = set()
    past_first_weights = False

    def record(name: str, module: nn.Module, inputs: tuple[object, ...], output: object) -> None:
        nonlocal past_first_weights
        calls[name] += 1
        if inputs and isinstance(inputs[0], Tensor) and inputs[0].ndim == 3:
            token_module_prefixes.add(f"{name}.")
        past_first_weights = past_first_weights or next(module.parameters(), None) is not None
        if past_first_weights:
            layer = _described(name, output, image_layout)
            if layer is not None:
                layers.append(layer)

    hooks = (module.register_forward_hook(partial(record, name)) for name, module in backbone.hookable_modules())
    backbone.trace(x, hooks)
    # Within a module that works on tokens, four dimensions are attention's heads, not the image's sides.
    return [
        layer._replace(planar=False) if layer.name.startswith(tuple(token_module_prefixes)) else layer
        for layer in layers
        if calls[layer.name] == 1
    ]


def _gradient_reach(backbone: Backbone, x: Tensor, layers: Sequence[SpatialLayer]) -> _GradientReach:
    """Find the layers whose cells the output's gradient reaches. There are none if the model gives no gradients."""
    image_layout = layout(backbone, x)
    reached: set[str] = set()
    averaged: set[str] = set()

    def record(name: str, gradient: Tensor) -> None:
        grid = as_grid(gradient, image_layout)
        if grid is None or not grid.any():
            return
        reached.add(name)
        if (grid == grid[:, :1, :1]).all():
            averaged.add(name)

    def watch(name: str, module: nn.Module, inputs: object, output: Tensor) -> None:
        if output.requires_grad:
            output.register_hook(partial(record, name))

    image = x[None].clone().requires_grad_()
    modules = {layer.name: backbone.module.get_submodule(layer.name) for layer in layers}
    hooks = (module.register_forward_hook(partial(watch, name)) for name, module in modules.items())
    with backbone.working(1), torch.enable_grad(), suppress(RuntimeError):
        highest = backbone.run_whole(image.clone(), hooks).max()
        torch.autograd.grad(highest, image)
    return _GradientReach(
        reached=[layer for layer in layers if layer.name in reached],
        averaged=[layer for layer in layers if layer.name in averaged],
    )


def _patch_token_layers(layers: Sequence[SpatialLayer]) -> list[SpatialLayer]:
    """Return the layers whose tokens are the cells of the first layer's grid, or of a halving of that grid.

    Learned queries and flattened channels look like tokens too, but have no place in the image.
    """
    grid = layers[0].grid

    def may_be_flattened_channels(layer: SpatialLayer) -> bool:
        return layer.channels in (1, grid.area) and not layer.name.endswith(_BEFORE_ATTENTION)

    token_layers = [layer for layer in layers if layer.tokens and not may_be_flattened_channels(layer)]
    if all(layer.grid != grid for layer in token_layers):
        return []
    grids = halvings(grid)
    return [layer for layer in token_layers if layer.grid in grids]


def _choose_in_transformer(
    backbone: Backbone, x: Tensor, last_planar: SpatialLayer | None, patch_layers: list[SpatialLayer]
) -> SpatialLayer:
    reach = _gradient_reach(backbone, x, [last_planar, *patch_layers] if last_planar else patch_layers)
    last = patch_layers[-1]
    # Where the patches are averaged, the input of the last attention holds only a small part of their signal.
    if last in reach.averaged:
        return last
    candidates = reach.reached or patch_layers
    for layer in reversed(candidates):
        if layer.name.endswith(_BEFORE_ATTENTION):
            return layer
    for layer in reversed(candidates):
        own_name = layer.name.rpartition(".")[2]
        if layer.tokens and "norm" in own_name:
            return layer
    # A lone projection belongs to attention, and carries only a part of the signal.
    is_projection = isinstance(backbone.module.get_submodule(last.name), nn.Linear)
    if last in candidates and not is_projection:
        return last
    return last_planar or candidates[-1]


def _choose(backbone: Backbone, x: Tensor, traced: list[SpatialLayer]) -> SpatialLayer | None:
    """Return the last planar layer, unless tokens carry the layout on from there."""
    if not traced:
        return None
    planar_layers = [layer for layer in traced if layer.planar]
    last_planar = planar_layers[-1] if planar_layers else None
    start = traced.index(last_planar) if last_planar else 0
    patch_layers = _patch_token_layers(traced[start:])
    if not patch_layers:
        return last_planar
    return _choose_in_transformer(backbone, x, last_planar, patch_layers)


@once_per_shape
def _layers(backbone: Backbone, x: Tensor) -> _Layers:
    traced = _trace(backbone, x)
    return _Layers(traced, default=_choose(backbone, x, traced))


def spatial_layer(backbone: Backbone, x: Tensor, name: str | None = None) -> SpatialLayer:
    """Return the layer that the user named, or else the one that suits a CAM."""
    layers = _layers(backbone, x)
    if name:
        by_name = {layer.name.removeprefix(OWN_PREFIX): layer for layer in layers.traced}
        if name not in by_name:
            raise unknown("spatial layer", name, list(by_name)[-_MOST_LAYERS_LISTED:])
        return by_name[name]
    if layers.default is None:
        raise NotApplicable(
            "No layer of the model was found that keeps the image's layout. If it has one, name it with --layer."
        )
    return layers.default
