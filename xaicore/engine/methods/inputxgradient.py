"""Input × Gradient (Shrikumar et al. 2016)."""

from captum.attr import InputXGradient

from xaicore.catalog import TypedSettings
from xaicore.engine.methods.common import as_input, mean_in_chunks
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    method = InputXGradient(output.differentiable)
    return mean_in_chunks(output, samples=1, attributions=lambda _: method.attribute(as_input(output)))
