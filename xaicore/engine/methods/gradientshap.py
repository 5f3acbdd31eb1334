"""GradientSHAP (Lundberg and Lee 2017): gradients at random points between a baseline and the image."""

import numpy as np
import torch
from captum.attr import GradientShap

from xaicore.catalog import Options
from xaicore.engine.methods.common import mean_in_chunks, over_bands
from xaicore.engine.seeding import seeded
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    x, method = subject.x[None], GradientShap(subject.differentiable)
    baseline = torch.zeros_like(x)
    if settings["baseline"] == "noise":
        baseline = x.new_tensor(np.random.default_rng(seed).standard_normal(x.shape))
    with seeded(seed, x.device):
        return over_bands(mean_in_chunks(settings["samples"], lambda n: method.attribute(x, baseline, n)))
