"""Integrated Gradients (Sundararajan, Taly and Yan 2017), from the blank image."""

from captum.attr import IntegratedGradients

from xaicore.catalog import Options
from xaicore.engine.methods.common import over_bands
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    method = IntegratedGradients(subject.differentiable)
    return over_bands(method.attribute(subject.x[None], n_steps=settings["steps"], internal_batch_size=64))
