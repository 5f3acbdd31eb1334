"""Expected Gradients (Erion et al. 2021): gradients at random points between real images and this one."""

from itertools import cycle

import numpy as np
import torch
from captum.attr import Saliency
from torch import Tensor

from xaicore.catalog.methods import ExpectedGradientsSettings
from xaicore.engine.methods.common import mean_in_chunks
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: ExpectedGradientsSettings, seed: int) -> Attribution:
    if not output.baselines:
        raise NotApplicable(
            "Expected Gradients starts from other real images. A run takes them from its dataset; "
            "in Python, give baselines=[…]."
        )
    x = output.x
    rng = np.random.default_rng(seed)
    saliency = Saliency(output.differentiable)
    # Captum's GradientShap draws with replacement, which leaves some images out and counts others twice.
    baseline_order = cycle(rng.permutation(len(output.baselines)).tolist())

    def attributions(count: int) -> Tensor:
        baselines = torch.stack([output.baselines[next(baseline_order)] for _ in range(count)])
        alphas = x.new_tensor(rng.uniform(0, 1, count)).view(-1, 1, 1, 1)
        points = torch.lerp(baselines, x, alphas)
        gradients = saliency.attribute(points.requires_grad_(), abs=False)
        return gradients * (x - baselines)

    return mean_in_chunks(output, settings.samples, attributions)
