"""Answers for whole images, which need neither masks nor gradients."""

import numpy as np
import torch
from torch import Tensor

from xaicore.engine.backbone import Backbone
from xaicore.engine.network import Network


def whole_images(network: Network, inputs: Tensor) -> np.ndarray:
    """Return N×heads×classes logits for normalised N×C×H×W images on the device."""
    backbone = network.backbone
    last = len(backbone.stages)

    def run(batch: slice) -> Tensor:
        values = backbone.own_values(inputs[batch].clone())  # a model may change its input
        return network.logits(backbone.run(values, 0, {last}, network.half)[last])

    return backbone.fetch([torch.cat(list(backbone.in_batches(len(inputs), run)))])[0]


def layer_output(backbone: Backbone, inputs: Tensor, layer: str) -> Tensor:
    """Return what a layer gives for one batch. A lone image may be in it twice."""
    seen: list[Tensor] = []
    module = backbone.module.get_submodule(layer)
    with backbone.lock, module.register_forward_hook(lambda _, __, output: seen.append(output.clone())):
        backbone.run(backbone.own_values(inputs.clone()), 0, {len(backbone.stages)})
    return seen[0]
