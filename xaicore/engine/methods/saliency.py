"""Saliency (Simonyan, Vedaldi and Zisserman 2014): the absolute gradient."""

from captum.attr import Saliency

from xaicore.catalog import Options
from xaicore.engine.methods.common import over_bands
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    return over_bands(Saliency(subject.differentiable).attribute(subject.x[None].clone().requires_grad_()))
