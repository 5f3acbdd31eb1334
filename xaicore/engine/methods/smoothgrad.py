"""SmoothGrad (Smilkov et al. 2017): Saliency averaged over noisy copies of the image."""

import numpy as np
from captum.attr import Saliency
from torch import Tensor

from xaicore.catalog.methods import SmoothGradSettings
from xaicore.engine.methods.common import mean_in_chunks
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: SmoothGradSettings, seed: int) -> Attribution:
    x = output.x
    rng = np.random.default_rng(seed)
    deviation = settings.noise * float(x.max() - x.min())

    def attributions(count: int) -> Tensor:
        # The noise is drawn here and not by Captum's NoiseTunnel, whose draws differ from device to device.
        noisy = x + x.new_tensor(rng.normal(0, deviation, (count, *x.shape)))
        return Saliency(output.differentiable).attribute(noisy.requires_grad_())

    return mean_in_chunks(output, settings.samples, attributions)
