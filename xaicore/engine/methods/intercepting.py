"""Changing how a model's gradients flow, without touching its modules."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable


class Intercepting(TorchFunctionMode):
    """While it is entered, a public method stands in for the torch function of its name, however that is called."""

    def __torch_function__(
        self, function: Callable, types: Any, given: Sequence = (), named: dict | None = None
    ) -> Any:
        name = getattr(function, "__name__", "_").partition(".")[0]  # an exported model calls `relu.default`
        return (function if name.startswith("_") else getattr(self, name, function))(*given, **named or {})


def logit_of(model: nn.Module, output: TargetOutput) -> Tensor:
    """With its graph."""
    logit = model(output.x[None].clone().requires_grad_().clone())[0, output.column]
    if not logit.requires_grad:
        raise NotApplicable("The model gives no gradients.")
    return logit
