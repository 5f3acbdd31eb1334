"""Presenting a model's activation functions as modules, to which Captum can apply its rules.

Captum passes over ``F.relu`` without a word, and refuses a module that is called twice, as in torchvision's ResNets.
"""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from xaicore.engine.methods.intercepting import Intercepting, logit_of
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable

_NONLINEAR = re.compile(
    "Relu|LeakyRelu|Prelu|Rrelu|Elu|Celu|Gelu|Silu|Mish|Glu|Hardswish|Hardsigmoid|Hardtanh|Sigmoid|Tanh|Softplus|Erf"
    "|Softmax|(?<=Product).*Attention|LayerNorm|GroupNorm|RmsNorm"
)
"""It finds the nonlinear operations among the names of autograd's nodes, such as ``ReluBackward0``."""


class CaptumModel(NamedTuple):
    module: nn.Module
    activation_count: int


class _Windows(NamedTuple):
    """A pooling's windows along one axis."""

    kernel_size: int
    stride: int
    padding: int
    dilation: int

    def indices(self, count: int) -> list[int]:
        """List the input indices that so many windows read, window by window. Those in the padding are out of range."""
        starts = [window * self.stride - self.padding for window in range(count)]
        return [start + offset * self.dilation for start in starts for offset in range(self.kernel_size)]


def _pooling_windows(
    kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1, *_: Any, **__: Any
) -> list[_Windows]:
    """Read the arguments of ``max_pool2d``, and return its windows along the height and along the width."""

    def along(axis: int, value: Any) -> int:
        return value if isinstance(value, int) else value[axis]

    return [
        _Windows(
            kernel_size=along(axis, kernel_size),
            stride=along(axis, stride or kernel_size),
            padding=along(axis, padding),
            dilation=along(axis, dilation),
        )
        for axis in (0, -1)  # a sequence of one value serves both
    ]


class _Routing(Intercepting):
    """Sends each call of an activation to a module of its own. The first pass makes them, and later ones reuse them."""

    def __init__(self) -> None:
        super().__init__()
        self.stand_ins = nn.ModuleList()
        self._calls = 0
        self._batch_size = 1

    def start_pass(self, batch_size: int) -> None:
        self._calls = 0
        self._batch_size = batch_size

    def _through_module(self, x: Tensor, make_module: Callable[[], nn.Module], in_place: bool = False) -> Tensor:
        if self._batch_size > 1 and len(x) != self._batch_size:
            raise NotApplicable("The method runs the image beside a blank one, which a fixed batch size prevents.")
        if self._calls == len(self.stand_ins):
            self.stand_ins.append(make_module())
        stand_in = self.stand_ins[self._calls]
        self._calls += 1
        result = stand_in(x.clone()).clone()  # a later step may work in place
        return x.copy_(result) if in_place else result

    def relu(self, input: Tensor, inplace: bool = False) -> Tensor:
        return self._through_module(input, nn.ReLU, inplace)

    def relu_(self, input: Tensor) -> Tensor:
        return self.relu(input, inplace=True)

    def leaky_relu(self, input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
        return self._through_module(input, lambda: nn.LeakyReLU(negative_slope), inplace)

    def elu(self, input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
        return self._through_module(input, lambda: nn.ELU(alpha), inplace)

    def tanh(self, input: Tensor) -> Tensor:
        return self._through_module(input, nn.Tanh)

    def sigmoid(self, input: Tensor) -> Tensor:
        return self._through_module(input, nn.Sigmoid)

    def max_pool2d(self, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Lay the windows side by side before pooling, since Captum's rule loses a share wherever they overlap."""
        pooled_shape = functional.max_pool2d(input.detach(), *args, **kwargs).shape
        vertical, horizontal = _pooling_windows(*args, **kwargs)
        tiled = input
        for axis, windows in ((2, vertical), (3, horizontal)):
            indices = input.new_tensor(windows.indices(pooled_shape[axis])).long()
            tiled = tiled.index_select(axis, indices.clamp(0, input.shape[axis] - 1))
        return self._through_module(tiled, lambda: nn.MaxPool2d((vertical.kernel_size, horizontal.kernel_size)))


class _RoutedModel(nn.Module):
    """A model whose only visible submodules are the stand-ins, so that only they get Captum's hooks."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._hidden = (model,)  # within a tuple, it is not registered as a submodule
        self._routing = _Routing()
        self.stand_ins = self._routing.stand_ins

    def forward(self, x: Tensor) -> Tensor:
        (model,) = self._hidden
        self._routing.start_pass(batch_size=len(x))
        with self._routing:
            return model(x.clone())


def _nonlinear_operations(logit: Tensor) -> Counter[str]:
    """Count the nonlinear operations in the logit's autograd graph, by name."""
    counts: Counter[str] = Counter()
    visited = set()
    to_visit = [logit.grad_fn]
    while to_visit:
        node = to_visit.pop()
        if node is None or node in visited:
            continue
        visited.add(node)
        to_visit += [earlier for earlier, _ in node.next_functions]
        match = _NONLINEAR.search(node.name())
        if match:
            name = "attention" if match[0].endswith("Attention") else match[0]
            counts[name] += 1
    return counts


@contextmanager
def for_captum(output: TargetOutput, method: str, supported: Collection[str]) -> Iterator[CaptumModel]:
    """Give the model in a form that Captum can hook. Refuse one with nonlinear operations beyond the ``supported``."""
    with output.model() as model, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting .*hooks")
        routed = _RoutedModel(model)
        operations = _nonlinear_operations(logit_of(routed, output))
        unsupported = sorted(operations.keys() - set(supported))
        if unsupported:
            raise NotApplicable(f"{method} has no rule for some steps of this model: {', '.join(unsupported)}.")
        intercepted = [module for module in routed.stand_ins if not isinstance(module, nn.MaxPool2d)]
        if operations.total() > len(intercepted):
            raise NotApplicable(f"{method} cannot reach this model's activations, as in TorchScript.")
        yield CaptumModel(routed, activation_count=operations.total())
