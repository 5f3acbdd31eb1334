"""Occlusion (Zeiler and Fergus 2014): the logit's drop under a sliding blank window."""

import numpy as np
import torch
from captum.attr import Occlusion
from torch import Tensor

from xaicore.catalog import Options
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    whole = subject.whole()[subject.target]

    # Captum slides over a one-band mask, so a window hides all bands and is counted once. It copies
    # the drop to each pixel of the window, so it is told the drop per pixel.
    def change_a_pixel(masks: Tensor) -> Tensor:
        keep = masks[:, 0].numpy() > 0.5
        hidden = np.maximum(1, (~keep).sum(axis=(1, 2)))
        return torch.from_numpy((subject.logits(keep)[:, subject.target] - whole) / hidden)

    window, stride = (
        (1, *(max(1, round(side * settings[name])) for side in subject.shape)) for name in ("window", "stride")
    )
    ones = torch.ones(1, 1, *subject.shape, dtype=torch.float64)
    drops = Occlusion(change_a_pixel).attribute(ones, window, stride, perturbations_per_eval=128)
    return Attribution(drops[0, 0].double().numpy())
