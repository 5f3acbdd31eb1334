"""How a model divides an image into a grid of cells, and how a layer's output is laid out on that grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log2, prod
from typing import NamedTuple

from torch import Tensor, nn

from xaicore.engine.backbone import Backbone, once_per_shape
from xaicore.sizes import Size

_MOST_PREFIX_TOKENS = 16
"""The most class and register tokens that may come before a transformer's patches."""


def halvings(grid: Size) -> set[Size]:
    """Return the grid and all that repeated halving makes of it, rounded down or up."""
    grids = set()
    for times in range(max(grid).bit_length()):
        for rounded in (floor, ceil):
            grids.add(Size(rounded(grid.height / 2**times), rounded(grid.width / 2**times)))
    return grids


@dataclass(frozen=True)
class Layout:
    """How a model divides an image of one size."""

    shape: Size
    """The image's size in pixels."""
    grids: tuple[Size, ...] = ()
    """The output sizes of the model's convolutions, in order. A transformer's tokens come from one of them."""
    patch: int = 0
    """The side in pixels of the patches that the first layer cuts, or 0 if it cuts none."""
    drops: int = 0
    """The same as ``patch`` if pixels that fill no patch are left out, and otherwise 0."""

    def token_grid(self, tokens: int) -> Size:
        """Return the grid of patches behind so many tokens.

        It is the largest of the known grids and their halvings that leaves only a few prefix tokens over. If there is
        none, the grid is given the image's proportions.
        """
        candidates = {halved for grid in self.grids for halved in halvings(grid)}
        fitting = [grid for grid in candidates if 0 <= tokens - grid.area <= min(_MOST_PREFIX_TOKENS, grid.area)]
        if fitting:
            return max(fitting, key=prod)
        aspect = self.shape.height / self.shape.width
        columns = int((tokens / aspect) ** 0.5 + 1e-6)  # so that rounding cannot lose a column
        return Size(round(columns * aspect), columns)

    def extent(self, grid: Sequence[int]) -> Size:
        """Return the pixels that a grid's cells span from the top left.

        That is more than the image if the model pads it, and less if the model drops some pixels.
        """
        if not self.patch:
            return self.shape
        times_halved = max(0, round(log2(max(self.grids[0]) / max(grid))))
        cell_side = self.patch * 2**times_halved
        spanned = Size(grid[0] * cell_side, grid[1] * cell_side)
        within_a_cell = all(abs(span - side) < cell_side for span, side in zip(spanned, self.shape, strict=True))
        return spanned if within_a_cell else self.shape


class _ConvolutionCall(NamedTuple):
    module: nn.Conv2d
    input_size: Size
    output_size: Size


def _trace_convolutions(backbone: Backbone, x: Tensor) -> list[_ConvolutionCall]:
    calls = []

    def record(module: nn.Conv2d, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls.append(_ConvolutionCall(module, Size(*inputs[0].shape[-2:]), Size(*output.shape[-2:])))

    convolutions = [module for module in backbone.module.modules() if isinstance(module, nn.Conv2d)]
    backbone.trace(x, (module.register_forward_hook(record) for module in convolutions))
    return calls


def _patch_side(first: _ConvolutionCall, image: Size) -> int:
    """Return the side of the patches that the first convolution cuts from the image, or 0 if it cuts none."""
    side = first.module.stride[0]
    tiles = first.module.kernel_size == first.module.stride == (side, side) and tuple(first.module.padding) == (0, 0)
    if side == 1 or not tiles:
        return 0
    # Padding up to a whole patch adds fewer pixels than a patch has. Any other change means that the model resizes.
    added = [fed - given for fed, given in zip(first.input_size, image, strict=True)]
    return side if all(0 <= pixels < side for pixels in added) else 0


@once_per_shape
def layout(backbone: Backbone, x: Tensor) -> Layout:
    """Find how the model divides a C×H×W image, from its convolutions."""
    image = Size(x.shape[1], x.shape[2])
    calls = _trace_convolutions(backbone, x)
    found = Layout(shape=image, grids=tuple(dict.fromkeys(call.output_size for call in calls)))
    patch = _patch_side(calls[0], image) if calls else 0
    if not patch:
        return found
    leaves_pixels_over = any(side % patch for side in calls[0].input_size)
    return replace(found, patch=patch, drops=patch if leaves_pixels_over else 0)


def as_grid(output: Tensor, divided: Layout) -> Tensor | None:
    """Return a layer's output for a batch of one image as channels×h×w, or None if it is no grid.

    The output may have its channels first or last, or be a sequence of tokens.
    """
    if output.ndim == 3 and output.shape[1] == 1:  # torch's transformers put the batch second
        output = output.transpose(0, 1)
    if len(output) != 1:  # windows or patches, stacked as if they were images
        return None
    values = output[0]
    if values.ndim == 2:
        return _tokens_as_grid(values, divided)
    if values.ndim != 3:
        return None
    if _has_channels_last(values.shape, divided.shape):
        values = values.permute(2, 0, 1)
    return values if values[0].numel() > 1 else None


def _tokens_as_grid(tokens: Tensor, divided: Layout) -> Tensor | None:
    grid = divided.token_grid(len(tokens))
    if not 1 < grid.area <= len(tokens):
        return None
    patches = tokens[-grid.area :]  # class tokens come first
    return patches.T.reshape(-1, *grid)


def _has_channels_last(shape: Sequence[int], image: Size) -> bool:
    aspect = image.height / image.width

    def could_be_a_grid(rows: int, columns: int) -> bool:
        return abs(rows - columns * aspect) <= 1 + aspect and rows <= 2 * image.height

    first, second, third = shape
    if could_be_a_grid(second, third):
        return False
    return could_be_a_grid(first, second) and third > second > 1
