"""Integrated Gradients (Sundararajan, Taly and Yan 2017), from the blank image."""

from captum.attr import IntegratedGradients

from xaicore.catalog.methods import IntegratedGradientsSettings
from xaicore.engine.methods.common import chunk_size, over_bands, room_for
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: IntegratedGradientsSettings, seed: int) -> Attribution:
    method = IntegratedGradients(output.differentiable)
    with room_for(output, settings.steps):
        attributions = method.attribute(output.x[None], n_steps=settings.steps, internal_batch_size=chunk_size(output))
        return over_bands(attributions)
