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
    labels = output.superpixels(settings.segments)
    areas, blank = np.bincount(labels.values.ravel()), output.blank()[output.column]

    def rise(switches: Tensor) -> Tensor:
        """Captum is given one switch for each superpixel, so that it builds no image."""
        return torch.from_numpy(output.values(Segments(switches.numpy() == 1, labels)) - blank)

    on = torch.ones(1, len(areas))
    with seeded(seed, on.device):
        batched = {"n_samples": settings.samples, "perturbations_per_eval": settings.samples}
        values = KernelShap(rise).attribute(on, 0.0, **batched) if len(areas) > 1 else rise(on)
    return Attribution((values.detach().numpy().ravel() / areas)[labels.values])
