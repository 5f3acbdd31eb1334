"""HiResCAM (Draelos and Carin 2020): gradient times activation at the last spatial layer."""

from xaicore.catalog import Options
from xaicore.engine.methods.cam import enlarged, layer_terms
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    activations, gradients = layer_terms(subject)
    return enlarged((gradients * activations).sum(dim=0), subject)
