"""What a method is asked to explain: one target of one network at one image."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xaicore.data.regions import superpixels
from xaicore.engine import batcher, jobs, masks
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.layers import SpatialLayer
from xaicore.engine.network import Network
from xaicore.engine.target import Target
from xaicore.errors import UserError
from xaicore.sizes import Size

_SLIC_COPIES = 10
"""How many copies of an image SLIC holds at its peak."""


class _Logit(torch.autograd.Function):
    """The logit and its gradient, as the batcher computed them, for Captum to differentiate once."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, logits: Tensor, gradients: Tensor) -> Tensor:
        context.gradients = gradients
        return logits.to(inputs.dtype, copy=True)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None, None]:
        return outer[0].view(-1, 1, 1, 1) * context.gradients, None, None


class TargetOutput:
    """A method's view of the model. It counts the calls and the time that the method would have needed alone."""

    def __init__(
        self,
        image: ForwardCache,
        network: Network,
        target: Target,
        *,
        head: int = 0,
        watched: bool = False,
        baselines: Sequence[Tensor] = (),
    ) -> None:
        self.image = image
        self.network = network
        self.target = target
        self.head = head
        """The place of the head among the network's."""
        self.watched = watched
        """Someone looks at the map while it sharpens."""
        self.baselines = baselines
        """Other real images, each as ``x`` is."""
        self.x = image.x
        self.shape = Size(image.x.shape[1], image.x.shape[2])
        self.column = target.column
        """The column of ``logits`` that is explained."""
        self._masked_seconds: dict[Hashable, float] = {}
        self._other_calls = 0
        self._correction = 0.0

    @property
    def calls(self) -> int:
        return len(self._masked_seconds) + self._other_calls

    def seconds(self, elapsed: float) -> float:
        """Return ``elapsed``, with the time spent waiting replaced by what the answers first took."""
        return elapsed + self._correction + sum(self._masked_seconds.values())

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Leave the time that passes within this out of the method's own."""
        started = time.perf_counter()
        yield
        self._correction -= time.perf_counter() - started

    def superpixels(self, count: int) -> masks.Shared:
        """Return about so many SLIC segments. They are found once for an image, on a thread."""
        image = self.image.array

        def timed() -> tuple[masks.Shared, float]:
            started = time.perf_counter()
            return masks.Shared(superpixels(image, "slic", count)), time.perf_counter() - started

        def in_turn() -> tuple[masks.Shared, float]:
            with jobs.room_for(_SLIC_COPIES * image.nbytes):
                return jobs.on_a_thread(timed)

        with self.waiting():
            labels, seconds = self.image.once(("slic", count), in_turn)
        self._correction += seconds
        return labels

    def logits(self, copies: masks.Masks, exact: bool = False) -> np.ndarray:
        """Return each copy's competing logits. ``exact`` asks in full precision, whatever the network's is."""
        network = replace(self.network, half=False) if exact else self.network
        with self.waiting():
            answers = self.image.logits(network, copies)
        self._masked_seconds.update((key, seconds) for key, (_, seconds) in answers)
        outputs = np.array([logits[self.head] for _, (logits, _) in answers], np.float64)
        if not np.isfinite(outputs).all():
            raise UserError("The model's output is not finite for this image, or for a masked copy of it.")
        return self.target.logits(outputs)

    def values(self, copies: masks.Masks, exact: bool = False) -> np.ndarray:
        """Return the explained number for each copy."""
        return self.logits(copies, exact)[:, self.column]

    def whole(self) -> np.ndarray:
        """Return the competing logits of the untouched image."""
        return self.logits(masks.plain(True))[0]

    def blank(self) -> np.ndarray:
        """Return the competing logits of the blank image."""
        return self.logits(masks.plain(False))[0]

    def differentiable(self, inputs: Tensor) -> Tensor:
        """Return the explained number at N×C×H×W inputs. This is the forward function for Captum's methods."""
        question = batcher.Gradient(
            network=self.network, x=inputs, watch=self.image.watch, head=self.head, target=self.target, image=self.image
        )
        slope = self._counted(lambda: jobs.ask(question))
        return _Logit.apply(inputs, self.target.value(slope.logits[:, self.head]), slope.gradients)

    def at_layer(self, layer: SpatialLayer) -> batcher.Slope:
        """Return a layer's activations for the untouched image, and the target's gradients there."""
        return self._counted(lambda: self.image.at_layer(self.network, layer, self.head, self.target))

    def _counted(self, ask: Callable[[], batcher.Slope]) -> batcher.Slope:
        with self.waiting():
            slope = ask()
        self._correction += slope.seconds
        self._other_calls += len(slope.logits)
        return slope

    @contextmanager
    def model(self, module: nn.Module | None = None) -> Iterator[nn.Module]:
        """Give a plain module that returns the competing logits, for a method that looks inside the model.

        The method must ask nothing else meanwhile. ``module`` stands in for the backbone's own.
        """
        backbone = self.network.backbone
        module = backbone.module if module is None else module

        def count(module: nn.Module, inputs: tuple[Tensor, ...], named: dict[str, Tensor]) -> None:
            self.image.watch()
            images = len(inputs[0] if inputs else next(iter(named.values())))
            self._other_calls += images
            backbone.meter.passes += images

        last_layers = self._last_layers()
        whole = nn.Sequential(module, *last_layers).eval() if last_layers else module
        with backbone.working(0), module.register_forward_pre_hook(count, with_kwargs=True), torch.enable_grad():
            yield whole

    def _last_layers(self) -> list[nn.Linear]:
        """Return the head and the target's readout, where there are any, as new modules."""
        head = self.network.heads[self.head]
        layers = []
        if head.weight is not None and head.bias is not None:
            layers.append(self._linear(head.weight, head.bias))
        if self.target.has_readout:
            with self.waiting():
                outputs = self.image.whole(replace(self.network, half=False)).shape[1]
            readout = self.target.readout(outputs)
            layers.append(self._linear(readout, np.zeros(len(readout))))
        return layers

    def _linear(self, weight: np.ndarray, bias: np.ndarray) -> nn.Linear:
        layer = nn.Linear(weight.shape[1], len(weight), device="meta")
        layer.weight = nn.Parameter(self.x.new_tensor(weight), requires_grad=False)
        layer.bias = nn.Parameter(self.x.new_tensor(bias), requires_grad=False)
        return layer
