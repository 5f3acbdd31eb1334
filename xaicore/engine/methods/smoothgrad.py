"""SmoothGrad (Smilkov et al. 2017): Saliency averaged over noisy copies of the image."""

import numpy as np
from captum.attr import Saliency
from torch import Tensor

from xaicore.catalog import Options
from xaicore.engine.methods.common import mean_in_chunks, over_bands
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    x, rng = subject.x, np.random.default_rng(seed)
    deviation = settings["noise"] * float(x.max() - x.min())

    def mean_of(count: int) -> Tensor:
        # Drawn here and not by Captum's NoiseTunnel, whose draws differ from device to device.
        noisy = x + x.new_tensor(rng.normal(0, deviation, (count, *x.shape)))
        return Saliency(subject.differentiable).attribute(noisy.requires_grad_()).mean(dim=0, keepdim=True)

    return over_bands(mean_in_chunks(settings["samples"], mean_of))
