"""Reading a transformer's attention weights, also where a fused kernel would never hold them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from xaicore.engine.grids import layout
from xaicore.engine.methods.cam import enlarged
from xaicore.engine.methods.intercepting import Intercepting, logit_of
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable
from xaicore.records import Attribution
from xaicore.sizes import Size

_NOT_PLAIN = "The model's attention is not that of a plain vision transformer."

Mixing = Callable[[Tensor, Tensor, Tensor], Tensor]
"""It makes a layer's tokens×tokens matrix from the heads×tokens×tokens weights, their gradients and the identity."""


class AttentionRecorder(Intercepting):
    """Computes attention step by step, and keeps each layer's batch×heads×tokens×tokens weights."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: list[Tensor] = []

    def _record(self, weights: Tensor) -> Tensor:
        """Keep one layer's weights, and return those that the model is to go on with."""
        self.weights.append(weights)
        return weights

    def softmax(self, input: Tensor, dim: int | None = None, _stacklevel: Any = None, dtype: Any = None) -> Tensor:
        result = functional.softmax(input, dim, dtype=dtype)
        if result.ndim <= 2:  # as over the classes, which is no attention
            return result
        return self._record(result)

    def linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """The projections within attention come here too, so that a subclass's rule holds for them."""
        return functional.linear(input, weight, bias)

    def scaled_dot_product_attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        *,
        scale: float | None = None,
        **_: Any,
    ) -> Tensor:
        if is_causal or key.shape[:-2] != query.shape[:-2]:
            raise NotApplicable(_NOT_PLAIN)
        scale = scale or query.shape[-1] ** -0.5
        scores = (query @ key.mT) * scale
        if attn_mask is not None:
            if attn_mask.dtype == torch.bool:
                attn_mask = attn_mask.to(scores).log()  # 0 where a token may attend, and else minus infinity
            scores = scores + attn_mask
        return self.softmax(scores, dim=-1) @ value

    def multi_head_attention_forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        embed_dim_to_check: int,
        num_heads: int,
        in_proj_weight: Tensor,
        in_proj_bias: Tensor | None,
        bias_k: Tensor | None,
        bias_v: Tensor | None,
        add_zero_attn: bool,
        dropout_p: float,
        out_proj_weight: Tensor,
        out_proj_bias: Tensor | None,
        *_: Any,
        key_padding_mask: Tensor | None = None,
        attn_mask: Tensor | None = None,
        **__: Any,
    ) -> tuple[Tensor, Tensor]:
        """Stand in for torch's own module, whose inner calls no mode sees. Its tensors are tokens×batch×features."""
        is_self_attention = query is key and key is value
        adds_tokens = bias_k is not None or add_zero_attn
        is_masked = attn_mask is not None or key_padding_mask is not None
        if not is_self_attention or adds_tokens or is_masked:
            raise NotApplicable(_NOT_PLAIN)
        projected = self.linear(query.transpose(0, 1), in_proj_weight, in_proj_bias)
        by_head = projected.unflatten(2, (3, num_heads, -1))  # batch×tokens×3×heads×features
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4)
        attended = self.scaled_dot_product_attention(queries, keys, values)
        heads_joined = attended.transpose(1, 2).flatten(2)
        result = self.linear(heads_joined, out_proj_weight, out_proj_bias)
        return result.transpose(0, 1), self.weights[-1]


def run_recorded(output: TargetOutput, recorder: AttentionRecorder) -> tuple[Tensor, Size]:
    """Run the model under the recorder, and return the explained logit and the grid of patches.

    The model is refused unless every layer attends over that whole grid.
    """
    image_layout = layout(output.network.backbone, output.x)
    with output.model() as model, recorder:
        logit = logit_of(model, output)
    if not recorder.weights:
        raise NotApplicable("The method reads a transformer's attention, and none was found in this model.")
    tokens = recorder.weights[0].shape[-1]
    grid = image_layout.token_grid(tokens)
    attends_globally = all(len(weights) == 1 and weights.shape[2:] == (tokens, tokens) for weights in recorder.weights)
    grid_is_known = not image_layout.grids or grid in image_layout.grids
    if not (attends_globally and grid_is_known and 1 < grid.area <= tokens):
        raise NotApplicable("The model's layers do not all attend over one grid of patches, as a plain ViT's do.")
    return logit, grid


def on_patches(values: Tensor, grid: Size, output: TargetOutput) -> Attribution:
    """Make a map from one value for each token. Class tokens come first, and are left out."""
    patch_values = values[-grid.area :].detach().cpu().double()
    return enlarged(patch_values.view(grid), output)


def rolled_out(output: TargetOutput, mixing: Mixing) -> Attribution:
    """Multiply the layers' matrices, to map how much the tokens that the classifier reads draw from each patch."""
    recorder = AttentionRecorder()
    logit, grid = run_recorded(output, recorder)
    with output.network.backbone.working(0):
        gradients = torch.autograd.grad(logit, recorder.weights, materialize_grads=True)
    # The classifier reads the tokens whose rows in the last layer's weights have a gradient.
    is_read = gradients[-1][0].any(dim=2).any(dim=0).to(logit)
    relevance = is_read / is_read.sum().clamp(min=1)
    identity = torch.eye(len(is_read), device=is_read.device)
    for weights, gradient in zip(reversed(recorder.weights), reversed(gradients), strict=True):
        relevance = relevance @ mixing(weights[0].detach(), gradient[0], identity)
    return on_patches(relevance, grid, output)
