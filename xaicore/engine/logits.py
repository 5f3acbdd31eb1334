"""Logits from someone's model, whatever it takes and returns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from xaicore.errors import UserError

Ending = Literal["softmax", "log-softmax", "sigmoid"]
"""The last step of a model that does not return logits."""


class _LastSquashing(TorchFunctionMode):
    """Notes what went into the last softmax or sigmoid. Worked back from its output, a sure answer would be lost."""

    given: Tensor | None = None
    made: Tensor | None = None

    def __torch_function__(
        self, function: Callable, types: Any, given: Sequence = (), named: dict | None = None
    ) -> Any:
        made = function(*given, **named or {})
        name = getattr(function, "__name__", "").partition(".")[0].lstrip("_")
        if given and name in ("softmax", "log_softmax", "sigmoid"):
            self.given, self.made = given[0], made
        return made

    def undo(self, output: Tensor, ending: Ending) -> Tensor:
        """Return the logits behind a model's output."""
        if self.given is not None and self.made is not None and _same_memory(self.made, output):
            return self.given.reshape(output.shape)
        # TorchScript and ONNX do not show their steps.
        if ending == "sigmoid":
            return torch.logit(output, torch.finfo(output.dtype).eps / 2)
        logs = output.clamp(min=torch.finfo(output.dtype).tiny).log() if ending == "softmax" else output
        return logs - logs.mean(dim=1, keepdim=True)


def _same_memory(first: Tensor, second: Tensor) -> bool:
    return (first.data_ptr(), first.numel()) == (second.data_ptr(), second.numel())


class Logits(nn.Module):
    """Gives N×classes logits from the user's model. ``scale`` and ``shift`` undo a normalisation it does not want."""

    scale: Tensor | None
    shift: Tensor

    def __init__(
        self, model: nn.Module, scale: Tensor | None = None, shift: Tensor | None = None, blue_first: bool = False
    ) -> None:
        super().__init__()
        self.model = model
        self.blue_first = blue_first
        self.register_buffer("scale", scale, persistent=False)
        self.register_buffer("shift", shift, persistent=False)
        self.ending: Ending | None = None
        self.returns_logits = False
        """The model was seen to return a plain N×classes tensor."""

    def train(self, mode: bool = True) -> Self:
        with suppress(NotImplementedError):  # torch.export's modules refuse, which leaves those after them unset
            self.model.train(mode)
        for module in self.modules():
            module.training = mode
        return self

    @property
    def is_needless(self) -> bool:
        """Whether the user's model does by itself all that this wrapper does."""
        converts_input = self.scale is not None or self.blue_first or example_shape(self.model)[0] is not None
        takes_hooks = not isinstance(self.model, torch.jit.ScriptModule)
        return self.returns_logits and takes_hooks and not converts_input and not self.ending

    def forward(self, x: Tensor) -> Tensor:
        return self.from_own_values(self.own_values(x))

    def own_values(self, x: Tensor) -> Tensor:
        """Return the values that the user's model wants. Each pixel is treated alone, so masking may follow."""
        if self.scale is not None:
            x = (x * self.scale).add_(self.shift)
        return x.flip(-3) if self.blue_first else x

    def from_own_values(self, x: Tensor) -> Tensor:
        fixed_batch = example_shape(self.model)[0]
        if not fixed_batch:
            return self._logits(x)
        filled = torch.cat([x, x[:1].expand(-len(x) % fixed_batch, -1, -1, -1)])
        return torch.cat([self._logits(part) for part in filled.split(fixed_batch)])[: len(x)]

    def _logits(self, x: Tensor) -> Tensor:
        squashing = _LastSquashing()
        with squashing if self.ending else nullcontext():
            returned = self.model(x)
        output = _one_row_each(returned, len(x))
        self.returns_logits = isinstance(returned, Tensor) and returned.ndim == 2 and output.shape[1] > 1
        if self.ending:
            output = squashing.undo(output, self.ending)
        if output.shape[1] == 1:
            # A single logit speaks for the second class. This pair has the same probabilities as its sigmoid.
            return torch.cat([-output, output], dim=1) / 2
        return output


def _one_row_each(returned: Any, images: int) -> Tensor:
    if isinstance(returned, Mapping):
        output = returned.get("logits", returned)
    else:
        output = getattr(returned, "logits", returned)
    if isinstance(output, tuple | list) and output:
        output = output[0]
    if not isinstance(output, Tensor) or output.shape[:1] != (images,) or output.shape[2:].numel() != 1:
        what = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise UserError(f"The model returns {what}. It must return one row of logits for each image.")
    return output.reshape(images, -1)


def example_shape(model: nn.Module) -> Sequence[int | None]:
    """Return N, C, H and W, as far as they are built in. Unless told otherwise, an export fixes all four."""
    nodes = model.graph.nodes if isinstance(model, torch.fx.GraphModule) else ()
    example = next((node.meta.get("val") for node in nodes if node.op == "placeholder"), None)
    shape = getattr(example, "shape", None) or getattr(model, "example_shape", ())
    if len(shape) != 4:
        return [None] * 4
    return [side if isinstance(side, int) else None for side in shape]
