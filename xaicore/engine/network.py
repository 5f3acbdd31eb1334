"""A backbone under its heads, as it is or with some layers randomised."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from xaicore.engine.backbone import Backbone
from xaicore.records import NO_HEAD, Head


@dataclass(frozen=True)
class Network:
    """All that decides an answer. It is cheap to make, and answers are remembered by it."""

    backbone: Backbone
    heads: tuple[Head, ...] = (NO_HEAD,)
    """One for each seed. They share every pass of the backbone."""
    half: bool = False
    """Masked passes run in 16 bits."""
    original: Backbone | None = None
    """For a randomised copy, the backbone that it was made from."""
    start: int = 0
    """The number of stages that a randomised copy has in common with its original."""

    @property
    def base(self) -> Backbone:
        """The backbone with the real weights."""
        return self.original or self.backbone

    def logits(self, features: Tensor) -> Tensor:
        """Turn N×F features into N×heads×classes logits."""
        return _apply_heads(self.heads, features)


def _apply_heads(heads: tuple[Head, ...], features: Tensor) -> Tensor:
    # Double precision hides how the images were grouped into batches. MPS does not have it.
    features = features.to(torch.float32 if features.is_mps else torch.float64)
    if heads[0].weight is None:
        return features[:, None]
    weight, bias = stacked(heads, features.device, features.dtype)
    return torch.addmm(bias, features, weight.T).view(len(features), len(heads), -1)


@lru_cache(maxsize=32)
def stacked(heads: tuple[Head, ...], device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return the weights and the biases of all heads as those of one linear layer."""
    weight = np.concatenate([head.weight for head in heads if head.weight is not None])
    bias = np.concatenate([head.bias for head in heads if head.bias is not None])
    with torch.inference_mode(False):
        return torch.tensor(weight, dtype=dtype, device=device), torch.tensor(bias, dtype=dtype, device=device)


def apply_head(head: Head, features: np.ndarray) -> np.ndarray:
    """Turn N×F features into one head's N×classes logits."""
    return _apply_heads((head,), torch.from_numpy(features))[:, 0].numpy()
