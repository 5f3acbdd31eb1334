"""What methods and metrics may ask of a network."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from xaicore.engine.masks import Masks
from xaicore.engine.network import Network
from xaicore.engine.target import Target
from xaicore.progress import Watch


@dataclass(eq=False, kw_only=True)
class Question:
    network: Network
    x: Tensor
    watch: Watch
    answer: Any = None


@dataclass(eq=False, kw_only=True)
class Masked(Question):
    """Asks about masked copies of the C×H×W image ``x``.

    The answer gives, for each key, the copy's heads×classes logits and the seconds that they took.
    """

    masks: Masks
    wanted: dict[Hashable, int]
    """For each key, the row of ``masks`` that makes the copy."""


@dataclass(eq=False, kw_only=True)
class Gradient(Question):
    """Asks for the target's gradient at the N×C×H×W inputs ``x``, or at a layer. The answer is a ``Slope``."""

    head: int
    target: Target | None
    """None stands for each input's highest logit."""
    image: object
    """What the inputs were made from. Only those of one image are compared, since that waits for the device."""
    layer: str | None = None
    batch_axis: int = 0
    """The axis of the layer's output along which the images lie."""


class Slope(NamedTuple):
    seconds: float
    logits: Tensor
    """N×heads×classes."""
    gradients: Tensor
    activations: Tensor
    """The layer's output, with the inputs along the first axis. It is empty if no layer was asked about."""


class Span(NamedTuple):
    """The share that one request has in a batch."""

    request: int
    in_request: slice
    in_batch: slice


def spans(lengths: Sequence[int], batch: slice) -> Iterator[Span]:
    """Lay requests of those lengths end to end, and return the ones that ``batch`` meets."""
    start = 0
    for request, length in enumerate(lengths):
        low = max(start, batch.start)
        high = min(start + length, batch.stop)
        if low < high:
            yield Span(request, slice(low - start, high - start), slice(low - batch.start, high - batch.start))
        start += length
