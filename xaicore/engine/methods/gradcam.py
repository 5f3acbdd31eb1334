"""Grad-CAM (Selvaraju et al. 2017): channels weighted by their mean gradient, positive part only."""

from xaicore.catalog.methods import LayerSettings
from xaicore.engine.methods.cam import enlarged, layer_terms
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: LayerSettings, seed: int) -> Attribution:
    activations, gradients = layer_terms(output, settings.layer)
    weights = gradients.mean(dim=(1, 2), keepdim=True)
    return enlarged((weights * activations).sum(dim=0).relu(), output)
