"""Grad-CAM (Selvaraju et al. 2017): channels weighed by their mean gradient, positive part only."""

from xaicore.catalog import Options
from xaicore.engine.methods.cam import enlarged, layer_terms
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    activations, gradients = layer_terms(subject)
    weights = gradients.mean(dim=(1, 2), keepdim=True)
    return enlarged((weights * activations).sum(dim=0).relu(), subject)
