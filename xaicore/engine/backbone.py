"""A frozen module on its device. Every pass of a network that we make is made here."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from xaicore.engine.device import batch_size, exact, is_out_of_memory
from xaicore.engine.logits import Logits
from xaicore.errors import UserError

if TYPE_CHECKING:
    from xaicore.engine.randomise import RandomCopies

T = TypeVar("T")


@dataclass
class Meter:
    """The work that has been done inside a backbone and its randomised copies."""

    passes: int = 0
    seconds: float = 0.0
    transfers: int = 0
    """How often images or masks were sent to the device."""
    waits: int = 0
    """How often the device was waited for."""


@dataclass(eq=False)
class Backbone:
    """``module`` gives features for a head, or logits where the user's model is taken whole."""

    module: nn.Module
    name: str
    device: torch.device
    batch: int
    """The images in a pass without gradients. It changes no value on a CPU, and only the rounding on a GPU."""
    gradient_batch: int
    stages: tuple[str, ...] = ("",)
    """The names of submodules that, run in turn, do what ``module`` does."""
    pad: bool = False
    """A lone image is run twice over, since CPU kernels round a batch of one differently from any other."""
    unpatched: nn.Module | None = None
    """Where ``module`` is a faster form, the module as its author wrote it. The two share their weights."""
    meter: Meter = field(default_factory=Meter)
    lock: Any = field(default_factory=threading.RLock)
    """Visitors share a model, and a hook set by one would see another's pass."""
    random_copies: "RandomCopies | None" = None
    """The randomised copies that were used last, which serve the next image too."""

    @classmethod
    def sized(cls, module: nn.Module, name: str, device: torch.device, shape: Sequence[int], **more: Any) -> Self:
        """Make a backbone with batches that suit the device, for C×H×W images of that shape."""
        batch = batch_size(device, shape)
        return cls(module, name, device, batch=batch, gradient_batch=max(1, batch // 2), **more)

    def use_batch(self, size: int | None) -> None:
        """Take the user's batch size, if there is one."""
        if size:
            self.batch = self.gradient_batch = size

    @cached_property
    def _stage_functions(self) -> list[Callable[[Tensor], Tensor]]:
        if isinstance(self.module, Logits):
            return [self.module.from_own_values]
        return [self.module.get_submodule(name) for name in self.stages]

    def own_values(self, x: Tensor) -> Tensor:
        """Turn normalised images into what the first stage is fed."""
        return self.module.own_values(x) if isinstance(self.module, Logits) else x

    @contextmanager
    def working(self, passes: int) -> Iterator[None]:
        """Hold the lock, compute in full precision, and count the time and so many passes."""
        with self.lock, exact() if self.device.type == "cuda" else nullcontext():
            started = time.perf_counter()
            yield
            self.meter.passes += passes
            self.meter.seconds += time.perf_counter() - started

    def send(self, values: np.ndarray) -> Tensor:
        """Copy an array to the device, without waiting for it."""
        self.meter.transfers += 1
        tensor = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        if self.device.type == "cuda":
            # From pinned memory, a copy joins the device's queue. From any other, it waits for that to empty.
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def fetch(self, tensors: Sequence[Tensor]) -> list[np.ndarray]:
        """Copy tensors from the device, waiting for it once."""
        self.meter.waits += 1
        with self.working(0):
            flat = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view(tensor.shape).numpy() for part, tensor in zip(parts, tensors, strict=True)]

    def run(self, inputs: Tensor, start: int, stops: set[int], half: bool = False) -> dict[int, Tensor]:
        """Feed stage ``start`` without gradients. Return the activations after each count of stages in ``stops``."""
        count = len(inputs)
        values = torch.cat([inputs, inputs]) if self.pad and count == 1 else inputs
        kept = {}
        with self.working(count), torch.no_grad(), torch.autocast(self.device.type) if half else nullcontext():
            for done in range(start + 1, max(stops) + 1):
                values = self._stage_functions[done - 1](values)
                if done in stops:
                    kept[done] = values[:count].clone()  # the next stage may work in place
        return kept

    def run_whole(self, inputs: Tensor, hooks: Iterable[RemovableHandle] = ()) -> Tensor:
        """Run the module in the caller's gradient mode, within ``working``, and then remove the hooks.

        ``hooks`` is best a generator, which sets them only now that the lock is held.
        """
        with ExitStack() as stack:
            for hook in hooks:
                stack.enter_context(hook)
            return self.module(inputs)

    def trace(self, x: Tensor, hooks: Iterable[RemovableHandle]) -> None:
        """Run one C×H×W image without gradients, for what the hooks note."""
        with self.working(1), torch.no_grad():
            self.run_whole(x[None].clone(), hooks)

    def hookable_modules(self) -> Iterator[tuple[str, nn.Module]]:
        """Return the named modules, without those of TorchScript, which take no hooks."""
        for name, module in self.module.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                yield name, module

    def in_batches(
        self, count: int, work: Callable[[slice], T], size: Literal["batch", "gradient_batch"] = "batch"
    ) -> Iterator[T]:
        """Do ``work`` on slices of ``range(count)``, and halve that batch size for good whenever memory runs out."""
        done = 0
        while done < count:
            part = slice(done, min(count, done + getattr(self, size)))
            try:
                result = work(part)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if part.stop - done == 1:
                    raise UserError(f"One image does not fit in memory on {self.device}.") from error
                setattr(self, size, (part.stop - done) // 2)
                continue
            done = part.stop
            yield result


def once_per_shape(find: Callable[[Backbone, Tensor], T]) -> Callable[[Backbone, Tensor], T]:
    """Remember what a function finds out about a backbone, which depends on the image only by its shape."""
    known: WeakKeyDictionary[Backbone, dict[torch.Size, T]] = WeakKeyDictionary()

    @wraps(find)
    def remembered(backbone: Backbone, x: Tensor) -> T:
        by_shape = known.setdefault(backbone, {})
        if x.shape not in by_shape:
            by_shape[x.shape] = find(backbone, x)
        return by_shape[x.shape]

    return remembered


def noise(shape: Sequence[int], count: int = 1) -> np.ndarray:
    """Return images to try a model on. Some models fail on a blank one."""
    return np.random.default_rng(0).standard_normal((count, *shape), dtype=np.float32)
