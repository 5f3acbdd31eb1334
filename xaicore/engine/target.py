"""Which number is explained. Methods and metrics see every kind of target alike."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
from torch import Tensor

Array = TypeVar("Array", np.ndarray, Tensor)


@dataclass(frozen=True)
class Target:
    """The logit of one class, which competes with all the model's other classes.

    A target turns the model's outputs into competing logits, of which the one in ``column`` is explained. Their
    softmax is the target's probability, and the target is kept for as long as its column is the highest.
    """

    index: int
    """The model's output that is asked about."""

    @property
    def column(self) -> int:
        return self.index

    @property
    def has_readout(self) -> bool:
        """Whether the competing logits are anything other than the model's outputs."""
        return type(self) is not Target

    def readout(self, outputs: int) -> np.ndarray:
        """Return the logits×outputs matrix that gives the competing logits."""
        return np.eye(outputs, dtype=np.float32)

    def logits(self, outputs: Array) -> Array:
        """Return the competing logits for outputs along the last axis."""
        if not self.has_readout:
            return outputs
        matrix = _cached_readout(self, outputs.shape[-1])
        if isinstance(outputs, Tensor):
            return outputs @ outputs.new_tensor(matrix).T
        return outputs @ matrix.T

    def value(self, outputs: Array) -> Array:
        """Return the explained number for outputs along the last axis."""
        return self.logits(outputs)[..., self.column]


@dataclass(frozen=True)
class Label(Target):
    """One label of a multi-label model. It competes with its own absence, so keeping it means staying above 50%."""

    @property
    def column(self) -> int:
        return 1

    def readout(self, outputs: int) -> np.ndarray:
        matrix = np.zeros((2, outputs), np.float32)
        matrix[1, self.index] = 1
        return matrix


@dataclass(frozen=True)
class Contrast(Target):
    """Half of one class's lead over a rival. The rival gets the opposite, so that the odds between them stay."""

    rival: int

    def readout(self, outputs: int) -> np.ndarray:
        pair = [self.index, self.rival]
        matrix = np.zeros((outputs, outputs), np.float32)
        matrix[pair, pair] = 0.5
        matrix[pair, pair[::-1]] = -0.5
        return matrix


@lru_cache(maxsize=16)
def _cached_readout(target: Target, outputs: int) -> np.ndarray:
    return target.readout(outputs)
