"""KernelSHAP (Lundberg and Lee 2017): the superpixels' Shapley values, estimated by Captum's weighted regression."""

import numpy as np
import torch
from captum.attr import KernelShap
from torch import Tensor

from xaicore.catalog.methods import SuperpixelSettings
from xaicore.engine.global_seeds import seeded
from xaicore.engine.masks import Segments
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: SuperpixelSettings, seed: int) -> Attribution:
    superpixels = output.superpixels(settings.segments)
    areas = np.bincount(superpixels.values.ravel())
    blank = output.blank()[output.column]

    def rise_over_blank(coalitions: Tensor) -> Tensor:
        """Captum is given one feature for each superpixel, 1 if it stays, so that it builds no image."""
        copies = Segments(coalitions.numpy() == 1, superpixels)
        return torch.from_numpy(output.values(copies) - blank)

    all_present = torch.ones(1, len(areas))
    with seeded(seed, all_present.device):
        if len(areas) == 1:  # a lone superpixel gets the whole rise
            shapley_values = rise_over_blank(all_present)
        else:
            shapley_values = KernelShap(rise_over_blank).attribute(
                all_present, baselines=0.0, n_samples=settings.samples, perturbations_per_eval=settings.samples
            )
    per_pixel = shapley_values.detach().numpy().ravel() / areas
    return Attribution(per_pixel[superpixels.values])
