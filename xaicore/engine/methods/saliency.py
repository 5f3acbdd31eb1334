"""Saliency (Simonyan, Vedaldi and Zisserman 2014): the absolute gradient."""

from captum.attr import Saliency

from xaicore.catalog import TypedSettings
from xaicore.engine.methods.common import as_input, mean_in_chunks
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    method = Saliency(output.differentiable)
    return mean_in_chunks(output, samples=1, attributions=lambda _: method.attribute(as_input(output)))
