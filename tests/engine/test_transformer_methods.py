"""The methods that read attention, against a transformer that is written out by hand."""

import copy

import pytest
import timm
import torch
import torchvision
import transformers
from timm.layers import GluMlp
from torch import nn
from torch.nn import functional

import xaicore
from tests import toys
from tests.engine.test_methods import close
from xaicore import UserError
from xaicore.models import speedups

METHODS = ("rollout", "gradattention", "libragrad")


def by_hand(model, x, libra):
    """The logit of class 1, the attention weights, and each block's input and each bias as spread over the tokens."""
    held, weights, terms = torch.Tensor.detach if libra else torch.clone, [], []

    def plus(values, bias):
        terms.append(bias.detach().expand_as(values).clone().requires_grad_())
        return values + terms[-1]

    def norm(layer, values):
        deviation = (values.var(dim=-1, correction=0, keepdim=True) + layer.eps).sqrt()
        return plus((values - values.mean(dim=-1, keepdim=True)) / held(deviation) * layer.weight, layer.bias)

    def dense(layer, values):
        return plus(values @ layer.weight.T, layer.bias)

    tokens = torch.cat([model.cls_token[0], model.patch_embed(x[None])[0]]) + model.pos_embed[0]
    for block in model.blocks:
        terms.append(tokens)
        query, key, value = dense(block.attn.qkv, norm(block.norm1, tokens)).view(-1, 3, 2, 8).permute(1, 2, 0, 3)
        weights.append(held((query @ key.mT / 8**0.5).softmax(dim=-1)))
        tokens = tokens + dense(block.attn.proj, (weights[-1] @ value).transpose(0, 1).flatten(1))
        inner = dense(block.mlp.fc1, norm(block.norm2, tokens))
        tokens = tokens + dense(block.mlp.fc2, inner * held(torch.special.ndtr(inner)))
    logit = model.head(norm(model.norm, tokens)[0])[1]
    assert logit.item() == pytest.approx(model(x[None])[0, 1].item(), abs=1e-4)
    return logit, weights, terms


def naive(method, model, x):
    logit, weights, terms = by_hand(model, x, method == "libragrad")
    if method == "libragrad":
        tokens = sum((t * g).sum(dim=1) for t, g in zip(terms, torch.autograd.grad(logit, terms), strict=True))
    else:
        relevance = torch.eye(weights[0].shape[1])
        for each, slope in zip(weights, torch.autograd.grad(logit, weights), strict=True):
            if method == "rollout":
                relevance = 0.5 * relevance + 0.5 * each.mean(dim=0) @ relevance
            else:
                relevance = relevance + (each * slope).clamp(min=0).mean(dim=0) @ relevance
        tokens = relevance[0]
    grid = tokens[1:].detach().view(1, 1, x.shape[1] // 8, -1)
    return functional.interpolate(grid, x.shape[1:], mode="bilinear")[0, 0] / 64


def unfused(model):
    for block in model.blocks:
        block.attn.fused_attn = False
    return model


def refilled(other, values):
    """That model with those weights, which are given by the ending of their names and in order."""
    with torch.no_grad():
        for (ending, value), (name, weights) in zip(values, other.named_parameters(), strict=True):
            assert name.endswith(ending), name
            weights.copy_(value)
    return other.eval()


def in_torchvision(model):
    other = torchvision.models.VisionTransformer(32, 8, 3, 2, 16, 64, num_classes=5)
    values = [("", weights) for weights in model.parameters()]
    return refilled(other, [values[0], *values[2:4], values[1], *values[4:]])


def in_transformers(model, attention):
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.ViTConfig(
        **sizes, image_size=32, patch_size=8, num_labels=5, layer_norm_eps=1e-6, attn_implementation=attention
    )
    other = transformers.ViTForImageClassification(config).eval()
    norms = [layer for layer in other.modules() if isinstance(layer, nn.LayerNorm)]
    rest = [layer for layer in other.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    for theirs, ours in zip(norms, (m for m in model.modules() if isinstance(m, nn.LayerNorm)), strict=True):
        theirs.load_state_dict(ours.state_dict())
    pairs = [
        pair
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear | nn.Conv2d)
        for pair in zip(*(each.chunk(3 if "qkv" in name else 1) for each in (layer.weight, layer.bias)), strict=True)
    ]
    for theirs, (weight, bias) in zip(rest, pairs, strict=True):
        theirs.load_state_dict({"weight": weight, "bias": bias})
    other.vit.embeddings.cls_token, other.vit.embeddings.position_embeddings = model.cls_token, model.pos_embed
    return other


@pytest.mark.parametrize(
    "twin",
    [
        lambda model: model,
        unfused,
        speedups.patched,
        in_torchvision,
        lambda model: in_transformers(model, "sdpa"),
        lambda model: in_transformers(model, "eager"),
    ],
    ids=["timm", "unfused", "tuned", "torchvision", "transformers", "eager"],
)
@pytest.mark.parametrize("method", METHODS)
def test_the_same_weights_give_the_naive_map_in_every_library(method, twin):
    model, x = toys.transformer(size=32), torch.randn(3, 32, 32)
    assert close(xaicore.explain(twin(copy.deepcopy(model)), x, method, 1).map, naive(method, model, x), 1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_an_oblong_image(method):
    model, x = toys.transformer(), torch.randn(3, 24, 32)
    assert close(xaicore.explain(model, x, method, 1).map, naive(method, model, x), 1e-3)


@pytest.mark.parametrize(
    "more",
    [
        {"global_pool": "avg", "class_token": False},
        {"reg_tokens": 2, "init_values": 0.5, "qk_norm": True},
        {"pre_norm": True, "act_layer": "quick_gelu"},
        {"mlp_layer": GluMlp, "act_layer": "silu"},
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_other_plain_transformers_are_explained_alike_fused_or_not(method, more):
    """LibraGrad gives no map unless its shares add up to the logit."""
    model, x = toys.transformer(**more), torch.randn(3, 24, 32)
    assert close(xaicore.explain(model, x, method, 1).map, xaicore.explain(unfused(model), x, method, 1).map)


def test_rollout_draws_on_every_token_that_the_head_averages():
    model, x = toys.transformer(global_pool="avg", class_token=False), torch.randn(3, 24, 32)
    for block in model.blocks:  # each token then attends to all alike
        block.attn.qkv.weight.data[:16] = block.attn.qkv.bias.data[:16] = 0
    assert xaicore.explain(model, x, "rollout").map == pytest.approx(1 / (24 * 32))


def swin():
    return timm.create_model("swin_tiny_patch4_window7_224", img_size=64, embed_dim=24, depths=(1, 1, 1, 1))


@pytest.mark.parametrize(
    ("method", "make", "words"),
    [
        *((method, toys.convolutional, "none was found") for method in METHODS),
        *((method, swin, "one grid of patches") for method in METHODS),
        ("libragrad", lambda: toys.transformer(size=64, act_layer="mish"), "do not add up"),
    ],
)
def test_other_models_are_refused(method, make, words):
    with pytest.raises(UserError, match=words):
        xaicore.explain(make(), torch.randn(3, 64, 64), method)
