"""Finding the last layer that still knows where things are in the image."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import ceil, floor, log2, prod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from xaicore.engine.backbone import Backbone, once_per_shape
from xaicore.errors import NotApplicable, unknown
from xaicore.sizes import Size

# A transformer's last block gives a zero map, since only its class token is read; its input does not.
_BEFORE_ATTENTION = ("norm1", "ln_1", "layernorm_before")
OWN_PREFIX = "model."
_MOST_PREFIX_TOKENS = 16


class SpatialLayer(NamedTuple):
    name: str
    channels: int
    grid: Size
    tokens: bool
    planar: bool
    """Its output has the image's two sides as dimensions."""
    batch_axis: int
    """It is 1 in torch's own transformers, which put the batch second."""


def _halved(grid: tuple[int, ...]) -> set[tuple[int, ...]]:
    """The grid and what halving it again and again gives, rounded down or up."""
    halvings = product(range(max(grid).bit_length()), (floor, ceil))
    return {tuple(rounded(side / 2**times) for side in grid) for times, rounded in halvings}


@dataclass(frozen=True)
class Layout:
    """How a model divides one image."""

    shape: tuple[int, int]
    grids: tuple[tuple[int, ...], ...] = ()
    """Of its convolutions, from which its tokens come."""
    patch: int = 0
    """The side of the patches that its first layer cuts, if it cuts any."""
    drops: int = 0
    """The same, if pixels that fill no patch are then left out."""

    def token_grid(self, tokens: int) -> tuple[int, ...]:
        """A known grid, halved as often as need be, that leaves only a few class tokens. Else by the image's shape."""
        halved = {half for grid in self.grids for half in _halved(grid)}
        if known := [grid for grid in halved if 0 <= tokens - prod(grid) <= min(_MOST_PREFIX_TOKENS, prod(grid))]:
            return max(known, key=prod)
        aspect = self.shape[0] / self.shape[1]
        columns = int((tokens / aspect) ** 0.5 + 1e-6)
        return round(columns * aspect), columns

    def extent(self, grid: Sequence[int]) -> tuple[int, ...]:
        """The pixels that these cells span from the top left: more if the model pads, and fewer if it drops some."""
        if not self.patch:
            return self.shape
        cell = self.patch * 2 ** max(0, round(log2(max(self.grids[0]) / max(grid))))
        spans = tuple(cells * cell for cells in grid)
        return spans if all(abs(a - b) < cell for a, b in zip(spans, self.shape, strict=True)) else self.shape


@once_per_shape
def layout(backbone: Backbone, x: Tensor) -> Layout:
    """Find how the model divides an image of that shape, from its convolutions."""
    seen: list[tuple[nn.Conv2d, torch.Size, torch.Size]] = []

    def note(module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        seen.append((module, inputs[0].shape[-2:], output.shape[-2:]))

    convolutions = [module for module in backbone.module.modules() if isinstance(module, nn.Conv2d)]
    backbone.trace(x, (module.register_forward_hook(note) for module in convolutions))
    grids = tuple(dict.fromkeys(tuple(grid) for *_, grid in seen))
    found = Layout(shape=(x.shape[1], x.shape[2]), grids=grids)
    if not seen:
        return found
    first, given, _ = seen[0]
    side = first.stride[0]
    cuts_patches = side > 1 and first.kernel_size == first.stride == (side, side) and tuple(first.padding) == (0, 0)
    resized = any(not 0 <= fed - length < side for fed, length in zip(given, x.shape[1:], strict=True))
    if not cuts_patches or resized:
        return found
    leaves_pixels_over = any(length % side for length in given)
    return replace(found, patch=side, drops=side if leaves_pixels_over else 0)


def as_grid(output: Tensor, divided: Layout) -> Tensor | None:
    """channels×h×w from one image's activations, with channels first, last, or as tokens."""
    if output.ndim == 3 and output.shape[1] == 1:  # torch's transformers put the batch second
        output = output.transpose(0, 1)
    if len(output) != 1:  # windows or patches, stacked as if they were images
        return None
    values, shape = output[0], divided.shape
    aspect = shape[0] / shape[1]
    if values.ndim == 2:
        rows, columns = divided.token_grid(len(values))
        if not 1 < rows * columns <= len(values):
            return None
        return values[-rows * columns :].T.reshape(-1, rows, columns)  # class tokens come first
    if values.ndim != 3:
        return None

    def fits(rows: int, columns: int) -> bool:
        return abs(rows - columns * aspect) <= 1 + aspect and rows <= 2 * shape[0]

    if not fits(*values.shape[1:]) and fits(*values.shape[:2]) and values.shape[2] > values.shape[1] > 1:
        values = values.permute(2, 0, 1)
    return values if values[0].numel() > 1 else None


def _trace(backbone: Backbone, x: Tensor) -> list[SpatialLayer]:
    """Return each module that runs once and gives a grid, in the order in which they finish."""
    divided = layout(backbone, x)
    calls: Counter[str] = Counter()
    layers: list[SpatialLayer] = []
    take_tokens: set[str] = set()
    past_weights = False

    def note(name: str, module: nn.Module, inputs: tuple[object, ...], output: object) -> None:
        nonlocal past_weights
        calls[name] += 1
        past_weights = past_weights or next(module.parameters(), None) is not None
        if inputs and isinstance(inputs[0], Tensor) and inputs[0].ndim == 3:
            take_tokens.add(f"{name}.")
        if not past_weights or not isinstance(output, Tensor) or output.ndim not in (3, 4):
            return
        grid = as_grid(output, divided)
        if grid is not None:
            layer = SpatialLayer(
                name=name,
                channels=len(grid),
                grid=Size(*grid.shape[1:]),
                tokens=output.ndim == 3,
                planar=output.ndim == 4,
                batch_axis=1 if output.ndim == 3 and output.shape[1] == 1 else 0,
            )
            layers.append(layer)

    hooks = (module.register_forward_hook(partial(note, name)) for name, module in backbone.hookable_modules())
    backbone.trace(x, hooks)
    # Within a module that works on tokens, four dimensions are attention's heads, not the image's sides.
    return [
        layer._replace(planar=False) if layer.name.startswith(tuple(take_tokens)) else layer
        for layer in layers
        if calls[layer.name] == 1
    ]


def _heeded(backbone: Backbone, x: Tensor, layers: Sequence[SpatialLayer]) -> dict[SpatialLayer, bool]:
    """Those whose cells still have a bearing on the output, and whether that is only by their mean.

    There are none if the model gives no gradients.
    """
    averaged: dict[str, bool] = {}
    divided = layout(backbone, x)

    def note(name: str, gradient: Tensor) -> None:
        if (grid := as_grid(gradient, divided)) is not None and grid.any():
            averaged[name] = bool((grid == grid[:, :1, :1]).all())

    def watch(name: str, module: nn.Module, inputs: object, output: Tensor) -> None:
        if output.requires_grad:
            output.register_hook(partial(note, name))

    image = x[None].clone().requires_grad_()
    hooks = (
        backbone.module.get_submodule(layer.name).register_forward_hook(partial(watch, layer.name)) for layer in layers
    )
    with backbone.working(1), torch.enable_grad(), suppress(RuntimeError):
        torch.autograd.grad(backbone.run_whole(image.clone(), hooks).max(), image)
    return {layer: averaged[layer.name] for layer in layers if layer.name in averaged}


def _of_patches(layers: Sequence[SpatialLayer]) -> list[SpatialLayer]:
    """Those whose tokens are the cells of the first one's grid, or of that grid halved.

    Learned queries and flattened channels look like tokens too, but have no place in the image.
    """
    grid = layers[0].grid
    tokens = [
        layer
        for layer in layers
        if layer.tokens and (layer.channels not in (1, prod(grid)) or layer.name.endswith(_BEFORE_ATTENTION))
    ]
    if all(layer.grid != grid for layer in tokens):
        return []
    halved = _halved(grid)
    return [layer for layer in tokens if layer.grid in halved]


def _choose(backbone: Backbone, x: Tensor, traced: list[SpatialLayer]) -> SpatialLayer | None:
    """The last planar layer, unless tokens carry the layout on from there."""
    rest = traced[max((at for at, layer in enumerate(traced) if layer.planar), default=0) :]
    planar = [layer for layer in rest if layer.planar]
    if not rest or not (patches := _of_patches(rest)):
        return next(iter(planar), None)
    averaged = _heeded(backbone, x, planar + patches)
    heeded = list(averaged) or patches
    # A lone projection belongs to attention, and carries only a part of the signal.
    pooled = patches[-1] in heeded and not isinstance(backbone.module.get_submodule(patches[-1].name), nn.Linear)
    preferred = (
        # Where the patches are averaged, the input of the last attention holds only a small part of their signal.
        [layer for layer in patches[-1:] if averaged.get(layer)],
        [layer for layer in heeded if layer.name.endswith(_BEFORE_ATTENTION)],
        [layer for layer in heeded if layer.tokens and "norm" in layer.name.rpartition(".")[2]],
        patches if pooled else [],
        planar,
        heeded,
    )
    return next(layers[-1] for layers in preferred if layers)


@once_per_shape
def _traced_and_chosen(backbone: Backbone, x: Tensor) -> tuple[list[SpatialLayer], SpatialLayer | None]:
    traced = _trace(backbone, x)
    return traced, _choose(backbone, x, traced)


def spatial_layer(backbone: Backbone, x: Tensor, name: str | None = None) -> SpatialLayer:
    """Return the layer that the user named, or else the one that suits a CAM."""
    traced, layer = _traced_and_chosen(backbone, x)
    if name:
        named = {each.name.removeprefix(OWN_PREFIX): each for each in traced}
        if name not in named:
            raise unknown("spatial layer", name, list(named)[-30:])
        layer = named[name]
    if layer is None:
        raise NotApplicable(
            "No layer of the model was found that keeps the image's layout. If it has one, name it with --layer."
        )
    return layer
