"""LibraGrad (Mehri, Baghshah and Pilehvar 2024), as Libra FullGrad+.

Attention weights, gates and the norms' deviations count as constants, which leaves a linear model. The map sums
input times gradient over every block's input and every bias.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from xaicore.catalog import TypedSettings
from xaicore.engine.methods.attention import AttentionRecorder, on_patches, run_recorded
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable
from xaicore.records import Attribution

_TOLERANCE = 1e-4
"""How far the attributions' sum may miss the logit, as a share of the sum of their absolute values."""
_GATE_AT_ZERO = 0.5
"""The limit at 0 of both GELU(x) / x and SiLU(x) / x."""
_NO_RULE = "LibraGrad has no rule for some step of this model: its shares do not add up."


class _Term(NamedTuple):
    """One term of FullGrad: ``values`` times the logit's gradient with respect to ``gradient_at``."""

    values: Tensor
    gradient_at: Tensor


def _with_constant_gate(x: Tensor, activated: Tensor) -> Tensor:
    gate = torch.where(x == 0, _GATE_AT_ZERO, activated / x)
    return x * gate.detach()


def _is_in_graph(value: Any) -> bool:
    return getattr(value, "grad_fn", None) is not None


class _LibraRules(AttentionRecorder):
    """Applies LibraGrad's rules to the gradients, and collects FullGrad's terms on the way."""

    def __init__(self) -> None:
        super().__init__()
        self.block_terms: list[_Term] = []
        self.bias_terms: list[_Term] = []
        self._last_norm_input: Tensor | None = None

    def _record(self, weights: Tensor) -> Tensor:
        block_input = self._last_norm_input  # the last norm before an attention is given its block's input
        if block_input is not None:
            self.block_terms.append(_Term(block_input, gradient_at=block_input))
        return super()._record(weights.detach())

    def _add_bias(self, values: Tensor, bias: Tensor | None) -> Tensor:
        if bias is None:
            return values
        if values.requires_grad:
            self.bias_terms.append(_Term(bias, gradient_at=values))
        return values + bias

    def linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return self._add_bias(functional.linear(input, weight), bias)

    def layer_norm(
        self, input: Tensor, shape: Sequence[int], weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
    ) -> Tensor:
        if input.ndim == 3:
            self._last_norm_input = input
            if not self.weights:  # the biases before the first block are part of its input already
                self.bias_terms = []
        axes = list(range(-len(shape), 0))
        variance, mean = torch.var_mean(input, axes, correction=0, keepdim=True)
        normalised = (input - mean) * (variance + eps).rsqrt().detach()
        if weight is not None:
            normalised = normalised * weight
        return self._add_bias(normalised, bias)

    def gelu(self, input: Tensor, **kwargs: Any) -> Tensor:
        return _with_constant_gate(input, functional.gelu(input.detach(), **kwargs))

    def silu(self, input: Tensor, inplace: bool = False) -> Tensor:
        return _with_constant_gate(input, functional.silu(input.detach()))

    def sigmoid(self, input: Tensor) -> Tensor:
        return input.detach().sigmoid()

    def mul(self, first: Any, second: Any) -> Tensor:
        """Where two branches of the model are multiplied, each gets half of the gradient."""
        product = first * second
        if _is_in_graph(first) and _is_in_graph(second):
            return (product + product.detach()) / 2
        return product


def _attributions(output: TargetOutput, logit: Tensor, terms: list[_Term]) -> list[Tensor]:
    """Return each term's values times their gradient, summed over the features."""
    with output.network.backbone.working(0):
        gradients = torch.autograd.grad(logit, [term.gradient_at for term in terms], materialize_grads=True)
    return [(term.values * gradient).detach().sum(dim=-1) for term, gradient in zip(terms, gradients, strict=True)]


def _add_up_to(logit: Tensor, attributions: list[Tensor]) -> bool:
    total = sum(attribution.sum() for attribution in attributions)
    absolute_total = sum(attribution.abs().sum() for attribution in attributions)
    misses = abs(total - logit) > _TOLERANCE * absolute_total
    return not misses


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    rules = _LibraRules()
    logit, grid = run_recorded(output, rules)
    if not rules.block_terms:
        raise NotApplicable(_NO_RULE)
    attributions = _attributions(output, logit, rules.block_terms + rules.bias_terms)
    of_first_block = attributions[0]
    of_biases = attributions[len(rules.block_terms) :]
    # The first block's input and the biases account for the whole logit, unless some step escaped the rules.
    if not _add_up_to(logit, [of_first_block, *of_biases]):
        raise NotApplicable(_NO_RULE)
    tokens = rules.weights[0].shape[-1]
    by_token = [attribution for attribution in attributions if attribution.shape == (1, tokens)]
    return on_patches(torch.cat(by_token).sum(dim=0), grid, output)
