"""What class activation maps share: a spatial layer's activations and gradients, and enlarging."""

import torch
from torch import Tensor
from torch.nn import functional

from xaicore.engine.layers import as_grid, layout, spatial_layer
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def layer_terms(output: TargetOutput, layer: str | None) -> tuple[Tensor, Tensor]:
    """Activations and the target's gradients at the spatial layer, each channels×h×w."""
    backbone = output.network.backbone
    slope = output.at_layer(spatial_layer(backbone, output.x, layer))
    grids = [as_grid(values, layout(backbone, output.x)) for values in (slope.activations, slope.gradients)]
    assert grids[0] is not None and grids[1] is not None
    return grids[0].cpu().double(), grids[1].cpu().double()


def enlarged(cells: Tensor, output: TargetOutput) -> Attribution:
    """Each cell's value is spread over its own pixels, so that sums over regions keep their meaning."""
    extent = layout(output.network.backbone, output.x).extent(cells.shape)
    smooth = functional.interpolate(cells[None, None], extent, mode="bilinear")[0, 0]
    smooth = smooth * torch.numel(cells) / torch.numel(smooth)
    # Pixels that the model drops get 0, and what it pads is cut off.
    return Attribution(functional.pad(smooth, (0, output.shape[1] - extent[1], 0, output.shape[0] - extent[0])).numpy())
