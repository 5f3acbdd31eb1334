"""Faster forms of the architectures that we build. Each is checked against the original when it is loaded."""

import platform
from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace

import torch
from timm.models.vgg import ConvMlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from xaicore.engine import batcher
from xaicore.engine.backbone import Backbone
from xaicore.engine.copying import copy_module, tensors_of
from xaicore.engine.network import Network
from xaicore.engine.tolerance import same_logits

_STRIP = 96
_FLOATS_A_PAGE = 1024


class PointwiseLinear(nn.Linear):
    """A linear layer run as a 1×1 convolution.

    On x86, torch gives convolutions to oneDNN and matrix products to MKL, which is half as fast on AMD
    processors. oneDNN also rounds each row alike whatever the batch holds.
    """

    def forward(self, input: Tensor) -> Tensor:
        plain = input.is_cpu and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not plain or torch.overrides.has_torch_function((input,)):  # a method that intercepts calls expects `linear`
            return super().forward(input)
        rows = input.reshape(-1, self.in_features)
        count = height = len(rows)
        if count > _STRIP and self.in_features % _FLOATS_A_PAGE == 0:
            # Such rows fall on the same cache sets. For many counts of them, oneDNN picks a kernel that reads
            # more at once than a set holds, at a quarter of the speed. For strips of this height it does not.
            rows, height = functional.pad(rows, (0, 0, 0, -count % _STRIP)), _STRIP
        strips = rows.reshape(-1, height, 1, self.in_features).permute(0, 3, 1, 2)
        product = torch.mkldnn_convolution(strips, self.weight[..., None, None], self.bias, (0, 0), (1, 1), (1, 1), 1)
        return product.permute(0, 2, 3, 1).reshape(-1, self.out_features)[:count].reshape(*input.shape[:-1], -1)


class _FoldedMlp(ConvMlp):
    """VGG's first dense layer takes a 7×7 map, so timm enlarges a smaller one.

    Enlarging is linear, and folding it into the weights saves a third of the whole pass at 96 px.
    """

    fc1: nn.Conv2d
    _folded_for: tuple[int, ...] = ()

    def forward(self, x: Tensor) -> Tensor:
        weight = self.fc1.weight
        if max(x.shape[2:]) >= weight.shape[2]:
            return super().forward(x)
        if self._folded_for != (key := (weight.data_ptr(), *x.shape[2:])):  # a randomised copy has other weights
            rows, columns = (functional.adaptive_avg_pool1d(torch.eye(n), weight.shape[2]).to(x) for n in x.shape[2:])
            folded = torch.einsum("oikl,hk,wl->oihw", weight.detach(), rows, columns)
            self._folded, self._folded_for = folded.contiguous(memory_format=torch.channels_last), key
        return self.act2(self.fc2(self.act1(functional.conv2d(x, self._folded, self.fc1.bias))))


class _Embedding(nn.Module):
    """A vision transformer up to its first block."""

    def __init__(self, stripped: VisionTransformer) -> None:
        super().__init__()
        self.front = stripped

    def forward(self, x: Tensor) -> Tensor:
        return self.front.forward_features(x)


class _LastBlock(Block):
    """Only the class token is read after it, so the other tokens are spared its two largest layers."""

    def forward(self, x: Tensor, *_: object, **__: object) -> Tensor:
        x = (x + self.ls1(self.attn(self.norm1(x))))[:, :1]
        return x + self.ls2(self.mlp(self.norm2(x)))


class _ClassToken(nn.Module):
    def forward(self, tokens: Tensor) -> Tensor:
        return tokens[:, 0]


def _restructured(model: nn.Module) -> nn.Module:
    """Spare a ViT and VGG work that cannot reach the output. The layers of a ViT get other names."""
    if type(model) is VisionTransformer and model.global_pool == "token" and model.attn_pool is None:
        if type(model.blocks[-1]) is Block:
            model.blocks[-1].__class__ = _LastBlock
        later = OrderedDict(
            blocks=model.blocks, norm=model.norm, token=_ClassToken(), fc_norm=model.fc_norm, head=model.head
        )
        for name in ("blocks", "norm", "fc_norm", "head"):
            setattr(model, name, nn.Identity())
        model = nn.Sequential(OrderedDict(embedding=_Embedding(model), **later))
    if type(getattr(model, "pre_logits", None)) is ConvMlp:
        model.pre_logits.__class__ = _FoldedMlp
    return model


def _patches_linear() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def _set_layout(model: nn.Module, layout: torch.memory_format) -> None:
    for weights in model.parameters():
        if weights.ndim == 4:
            weights.data = weights.data.contiguous(memory_format=layout)


def patched(original: nn.Module, keep_names: bool = False) -> nn.Module:
    """Return a faster form that shares the original's weights, which are laid out with their channels last."""
    model = copy_module(original, sharing=tensors_of(original))
    if not keep_names:
        model = _restructured(model)
    if _patches_linear():
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = PointwiseLinear
    _set_layout(model, torch.channels_last)
    return model.eval()


def faster(backbone: Backbone, trial: Tensor, keep_names: bool) -> Backbone:
    """Return the backbone in its faster form if that gives the same outputs for the trial images, or else as it is."""
    expected = batcher.whole_images(Network(backbone), trial)
    fast = replace(backbone, module=patched(backbone.module, keep_names), unpatched=backbone.module)
    with suppress(Exception):  # a library's new version may be built otherwise than the patches assume
        if same_logits(batcher.whole_images(Network(fast), trial), expected).all():
            return fast
    _set_layout(backbone.module, torch.contiguous_format)
    return backbone
