"""What class activation maps share: a spatial layer's activations and gradients, and enlarging."""

import torch
from captum.attr import LayerGradientXActivation
from torch import Tensor
from torch.nn import functional

from xaicore.engine.models.layers import as_grid, layout, spatial_layer
from xaicore.engine.subject import Subject
from xaicore.errors import NotApplicable, brief
from xaicore.records import Attribution


def layer_terms(subject: Subject) -> tuple[Tensor, Tensor]:
    """Activations and the target's gradients at the spatial layer, each channels×h×w."""
    backbone = subject.probe.backbone
    layer = backbone.module.get_submodule(spatial_layer(backbone, subject.x)[0])
    seen: list[Tensor] = []
    with subject.model() as model, layer.register_forward_hook(lambda *call: seen.append(call[2].clone())):
        method = LayerGradientXActivation(lambda x: model(x.clone()), layer, multiply_by_inputs=False)
        try:
            # With frozen weights, only an input that asks for gradients gives the layer any.
            gradients = method.attribute(subject.x[None].clone().requires_grad_(), subject.target)
        except RuntimeError as error:
            if "grad" not in str(error) and "in the graph" not in str(error):
                raise
            raise NotApplicable(f"The model gives no gradients at that layer ({brief(error)}).") from error
    assert isinstance(gradients, Tensor)
    grids = [as_grid(values.detach(), layout(backbone, subject.x)) for values in (seen[0], gradients)]
    assert grids[0] is not None and grids[1] is not None
    return grids[0].cpu().double(), grids[1].cpu().double()


def enlarged(cells: Tensor, subject: Subject) -> Attribution:
    """Each cell's value is spread over its own pixels, so that sums over regions keep their meaning."""
    extent = layout(subject.probe.backbone, subject.x).extent(cells.shape)
    smooth = functional.interpolate(cells[None, None], extent, mode="bilinear")[0, 0]
    smooth = smooth * torch.numel(cells) / torch.numel(smooth)
    # Pixels that the model drops get 0, and what it pads is cut off.
    return Attribution(
        functional.pad(smooth, (0, subject.shape[1] - extent[1], 0, subject.shape[0] - extent[0])).numpy()
    )
