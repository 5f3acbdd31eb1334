"""Changing how a model's gradients flow, without touching its modules."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable


class Intercepting(TorchFunctionMode):
    """While the mode is entered, each public method stands in for the torch function of its name.

    That holds however the model calls the function, so a method must name its parameters as torch does.
    """

    def __torch_function__(
        self, function: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        full_name = getattr(function, "__name__", "_")
        name = full_name.partition(".")[0]  # an exported model calls `relu.default`
        if not name.startswith("_"):
            function = getattr(self, name, function)
        return function(*args, **(kwargs or {}))


def logit_of(model: nn.Module, output: TargetOutput) -> Tensor:
    """Run the model on the untouched image, and return the explained logit with its autograd graph."""
    leaf = output.x[None].clone().requires_grad_()
    logits = model(leaf.clone())  # the model may work in place, which autograd forbids on a leaf
    logit = logits[0, output.column]
    if not logit.requires_grad:
        raise NotApplicable("The model gives no gradients.")
    return logit
