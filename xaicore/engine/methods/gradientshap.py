"""GradientSHAP (Lundberg and Lee 2017): gradients at random points between a baseline and the image."""

import numpy as np
import torch
from captum.attr import Saliency
from torch import Tensor

from xaicore.catalog.methods import GradientShapSettings
from xaicore.engine.methods.common import mean_in_chunks
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: GradientShapSettings, seed: int) -> Attribution:
    x = output.x
    if settings.baseline == "noise":
        baseline = x.new_tensor(np.random.default_rng(seed).standard_normal(x.shape))
    else:
        baseline = x.new_zeros(())
    saliency = Saliency(output.differentiable)
    # The points are those of Captum's GradientShap, which spends most of its time on adding noise of size 0.
    random_state = np.random.RandomState(seed)

    def summed_attributions(count: int) -> Tensor:
        alphas = x.new_tensor(random_state.uniform(0, 1, count)).view(-1, 1, 1, 1)
        points = torch.lerp(baseline, x, alphas)
        gradients = saliency.attribute(points.requires_grad_(), abs=False)
        return gradients.sum(dim=0, keepdim=True) * (x - baseline)

    return mean_in_chunks(output, settings.samples, summed_attributions)
