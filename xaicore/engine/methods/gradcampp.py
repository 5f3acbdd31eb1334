"""Grad-CAM++ (Chattopadhay et al. 2018): Grad-CAM, with positive gradients weighted by the paper's equation 19."""

from xaicore.catalog.methods import LayerSettings
from xaicore.engine.methods.cam import enlarged, layer_terms
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution

_EPSILON = 1e-6
"""It prevents dividing by 0. It is not negligible beside squared gradients, so the value is pytorch-grad-cam's."""


def explain(output: TargetOutput, settings: LayerSettings, seed: int) -> Attribution:
    activations, gradients = layer_terms(output, settings.layer)
    cubed_gradients = gradients.relu() ** 3
    channel_totals = activations.sum(dim=(1, 2), keepdim=True)
    denominators = 2 * gradients**2 + channel_totals * cubed_gradients + _EPSILON
    weights = (cubed_gradients / denominators).sum(dim=(1, 2), keepdim=True)
    return enlarged((weights * activations).sum(dim=0).relu(), output)
