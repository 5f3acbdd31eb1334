"""Gradient-weighted attention (Chefer, Gur and Wolf 2021, "Generic attention-model explainability")."""

from torch import Tensor

from xaicore.catalog import TypedSettings
from xaicore.engine.methods.attention import rolled_out
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def _weighted_attention(weights: Tensor, gradients: Tensor, identity: Tensor) -> Tensor:
    return (weights * gradients).relu().mean(dim=0) + identity


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    return rolled_out(output, _weighted_attention)
