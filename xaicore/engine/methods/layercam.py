"""LayerCAM (Jiang et al. 2021): each activation weighted by its own positive gradient, positive part only."""

from xaicore.catalog.methods import LayerSettings
from xaicore.engine.methods.cam import enlarged, layer_terms
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: LayerSettings, seed: int) -> Attribution:
    activations, gradients = layer_terms(output, settings.layer)
    return enlarged((gradients.relu() * activations).sum(dim=0).relu(), output)
