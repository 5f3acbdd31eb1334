"""Guided Backpropagation (Springenberg et al. 2015): the gradient, of which each ReLU passes only the positive part."""

from captum.attr import GuidedBackprop

from xaicore.catalog import TypedSettings
from xaicore.engine.methods.activations import for_captum
from xaicore.engine.methods.common import as_input, over_bands
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    with for_captum(output, "Guided Backprop", supported=("Relu",)) as model:
        if model.activation_count == 0:
            raise NotApplicable("Guided Backprop acts on ReLUs, and this model has none.")
        gradients = GuidedBackprop(model.module).attribute(as_input(output), target=output.column)
        return over_bands(gradients)
