"""What a method is asked to explain: one logit of one classifier at one input."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xaicore.engine.fills import Fill
from xaicore.engine.probe import Probe
from xaicore.errors import UserError
from xaicore.records import Head

NO_HEAD = Head(0, None, None, accuracy=0.0, train_images=0, test_images=0)
"""For a model that gives logits itself."""


def apply_head(head: Head, features: np.ndarray) -> np.ndarray:
    """In double precision, so that how images are grouped does not show in the logits."""
    features = features.astype(np.float64)
    return features if head.weight is None else features @ head.weight.T.astype(np.float64) + head.bias


@dataclass(frozen=True)
class Logit:
    """One class's logit as a differentiable function of the features."""

    head: Head
    target: int

    def __call__(self, features: Tensor) -> Tensor:
        if self.head.weight is None or self.head.bias is None:
            return features[:, self.target]
        return features @ features.new_tensor(self.head.weight[self.target]) + float(self.head.bias[self.target])


class _KnownSlope(torch.autograd.Function):
    """Hands Captum a gradient that is already computed. Its methods never read the value."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, slope: Tensor) -> Tensor:
        context.slope = slope
        return inputs.new_zeros(len(inputs))

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None]:
        return outer[0].view(-1, 1, 1, 1) * context.slope, None


class Subject:
    """Counts the calls and the time that a method would have needed alone, without shared passes."""

    def __init__(self, probe: Probe, logit: Logit, siblings: Sequence[Logit] = ()) -> None:
        self.probe, self.x, self.logit, self.target = probe, probe.x, logit, logit.target
        self.shape = (probe.x.shape[1], probe.x.shape[2])
        self._logits = list(dict.fromkeys([logit, *siblings]))
        self._asked: dict[bytes, float] = {}
        self._other_calls = 0
        self._correction = 0.0

    @property
    def calls(self) -> int:
        return len(self._asked) + self._other_calls

    def seconds(self, elapsed: float) -> float:
        """``elapsed``, with the time spent waiting for the probe replaced by what its answers first took."""
        return elapsed + self._correction + sum(self._asked.values())

    def image(self) -> np.ndarray:
        return self.x.cpu().numpy()

    def logits(self, keep: np.ndarray, fill: Fill = None) -> np.ndarray:
        """N×classes for N×H×W bool masks of the pixels that stay."""
        started = time.perf_counter()
        answers = self.probe.features(keep, fill)
        self._correction -= time.perf_counter() - started
        self._asked.update({key: answer.seconds for key, answer in answers})
        logits = apply_head(self.logit.head, torch.stack([a.value for _, a in answers]).double().numpy())
        if not np.isfinite(logits).all():
            raise UserError("The model's output is not finite for this image, or for a masked copy of it.")
        return logits

    def whole(self) -> np.ndarray:
        return self.logits(np.ones((1, *self.shape), bool))[0]

    def blank(self, fill: np.ndarray | None = None) -> np.ndarray:
        return self.logits(np.zeros((1, *self.shape), bool), fill)[0]

    def differentiable(self, inputs: Tensor) -> Tensor:
        """The forward function for Captum's gradient methods."""
        started = time.perf_counter()
        slope = self.probe.gradients(inputs, self._logits)
        self._correction += slope.seconds - (time.perf_counter() - started)
        self._other_calls += len(inputs)
        return _KnownSlope.apply(inputs, slope.value)

    @contextmanager
    def model(self) -> Iterator[nn.Module]:
        """The classifier as a plain module, for methods that look inside it."""
        backbone, head = self.probe.backbone, self.logit.head
        model = backbone.module
        if head.weight is not None and head.bias is not None:
            linear = nn.Linear(1, 1, device="meta")
            linear.weight = nn.Parameter(self.x.new_tensor(head.weight), requires_grad=False)
            linear.bias = nn.Parameter(self.x.new_tensor(head.bias), requires_grad=False)
            linear.out_features, linear.in_features = head.weight.shape
            model = nn.Sequential(model, linear).eval()

        def count(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            self.probe.watch()
            self._other_calls += len(inputs[0])
            backbone.meter.passes += len(inputs[0])

        with backbone.working(0), backbone.module.register_forward_pre_hook(count), torch.enable_grad():
            yield model
