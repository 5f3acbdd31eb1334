"""What class activation maps share: reading a spatial layer, and enlarging its grid to the image."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from xaicore.engine.grids import as_grid, layout
from xaicore.engine.layers import spatial_layer
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


class LayerTerms(NamedTuple):
    """A layer's activations and the target's gradients there, each channels×h×w in double precision on the CPU."""

    activations: Tensor
    gradients: Tensor


def layer_terms(output: TargetOutput, layer: str | None) -> LayerTerms:
    """Read the named layer, or else the one that suits a CAM."""
    backbone = output.network.backbone
    answer = output.at_layer(spatial_layer(backbone, output.x, layer))
    image_layout = layout(backbone, output.x)
    activations = as_grid(answer.activations, image_layout)
    gradients = as_grid(answer.gradients, image_layout)
    assert activations is not None and gradients is not None
    return LayerTerms(activations.cpu().double(), gradients.cpu().double())


def enlarged(cells: Tensor, output: TargetOutput) -> Attribution:
    """Spread each value of an h×w grid over its own pixels, so that sums over regions keep their meaning."""
    extent = layout(output.network.backbone, output.x).extent(cells.shape)
    interpolated = functional.interpolate(cells[None, None], extent, mode="bilinear")[0, 0]
    per_pixel = interpolated * cells.numel() / extent.area
    # Pixels that the model drops get 0. Where the model pads the image these counts are negative, which crops the map.
    missing_rows = output.shape.height - extent.height
    missing_columns = output.shape.width - extent.width
    return Attribution(functional.pad(per_pixel, (0, missing_columns, 0, missing_rows)).numpy())
