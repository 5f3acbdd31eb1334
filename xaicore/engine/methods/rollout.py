"""Attention rollout (Abnar and Zuidema 2020): the product over the layers of their mean attention.

Each layer's attention is mixed half and half with the identity, which stands for the skip connection.
"""

from torch import Tensor

from xaicore.catalog import TypedSettings
from xaicore.engine.methods.attention import rolled_out
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def _mean_attention(weights: Tensor, gradients: Tensor, identity: Tensor) -> Tensor:
    return (weights.mean(dim=0) + identity) / 2


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    return rolled_out(output, _mean_attention)
