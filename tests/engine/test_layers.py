"""Which layer HiResCAM and Grad-CAM read."""

import numpy as np
import pytest
import timm
import torch
from torch import nn

import xaicore
from tests import toys
from xaicore import UserError
from xaicore.engine.backbone import Backbone
from xaicore.engine.layers import spatial_layer


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_tiny_patch16_224", {"img_size": 64, "depth": 2}),
        ("focalnet_tiny_srf", {}),
        ("swin_tiny_patch4_window7_224", {"img_size": 64}),
        ("convnext_atto", {}),
        ("mobilenetv3_small_050", {}),
    ],
)
def test_hirescam_finds_a_layer_in_each_family(name, options):
    """With random weights: only the code path is tested."""
    torch.manual_seed(0)
    model = timm.create_model(name, in_chans=13, **options).requires_grad_(False)
    assert np.ptp(xaicore.explain(model, torch.randn(13, 64, 64), "hirescam").map) > 0


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_tiny_patch16_224", {}),
        ("vit_tiny_patch16_224", {"global_pool": "map"}),
        ("deit_tiny_distilled_patch16_224", {}),
        ("eva02_tiny_patch14_224", {"patch_size": 16, "global_pool": "token"}),
    ],
)
def test_hirescam_of_a_transformer_lies_on_its_patches_and_not_on_attention_heads(name, options, fused):
    torch.manual_seed(0)
    model = timm.create_model(name, img_size=64, depth=2, **options).eval().requires_grad_(False)
    for block in model.blocks:
        block.attn.fused_attn = fused
    x, seen = torch.randn(1, 3, 64, 64, requires_grad=True), []
    with model.blocks[-1].norm1.register_forward_hook(lambda *call: seen.append(call[2])):
        (slope,) = torch.autograd.grad(model(x).max(), seen)
    patches = (slope * seen[0]).detach().double()[0, -16:].sum(dim=1).reshape(1, 1, 4, 4)
    expected = torch.nn.functional.interpolate(patches, 64, mode="bilinear")[0, 0].numpy() / 16**2
    assert xaicore.explain(model, x[0].detach(), "hirescam").map == pytest.approx(expected, abs=1e-3 * np.ptp(expected))


def test_a_layer_can_be_named():
    model, x = toys.convolutional(), torch.randn(3, 32, 32)
    assert not np.allclose(
        xaicore.explain(model, x, "gradcam", layer="2").map, xaicore.explain(model, x, "gradcam").map
    )
    with pytest.raises(UserError, match="Unknown spatial layer"):
        xaicore.explain(model, x, "hirescam", layer="nowhere")


def chosen(model, size):
    backbone = Backbone(model.eval().requires_grad_(False), "model", torch.device("cpu"), 2, 2)
    layer = spatial_layer(backbone, torch.randn(3, size, size))
    return layer.name, layer.grid


@pytest.mark.parametrize(
    ("name", "options", "layer", "side"),
    [
        ("levit_128s", {"img_size": 128}, "stages", 2),
        ("gmlp_ti16_224", {"img_size": 64}, "norm", 4),
        ("tnt_s_patch16_224", {"img_size": 64}, "blocks.11.norm_out", 4),
    ],
)
def test_tokens_are_followed_to_the_end_whatever_the_layers_are_called(name, options, layer, side):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0, **options)
    found, grid = chosen(model, options["img_size"])
    assert (found, grid) == (layer, (side, side))


class HomeMade(nn.Module):
    """A class token and torch's own encoder, which by default normalises after attention and puts the batch second."""

    def __init__(self, depth, **options):
        super().__init__()
        self.patches, self.token = nn.Conv2d(3, 24, 8, 8), nn.Parameter(torch.randn(1, 1, 24))
        self.blocks = nn.Sequential(*(nn.TransformerEncoderLayer(24, 2, 32, **options) for _ in range(depth)))
        self.head, self.batch = nn.Linear(24, 3), 0 if options["batch_first"] else 1

    def forward(self, x):
        tokens = torch.cat([self.token.expand(len(x), 1, 24), self.patches(x).flatten(2).mT], dim=1)
        return self.head(self.blocks(tokens.movedim(0, self.batch)).movedim(self.batch, 0)[:, 0])


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize(
    ("depth", "norm_first", "layer"), [(2, True, "blocks.1.norm1"), (2, False, "blocks.0.norm1"), (1, False, "patches")]
)
def test_a_layer_after_the_last_attention_is_passed_over(depth, norm_first, layer, batch_first):
    torch.manual_seed(0)
    model = HomeMade(depth, norm_first=norm_first, batch_first=batch_first).eval()
    x, seen = torch.randn(1, 3, 32, 32, requires_grad=True), []
    with model.get_submodule(layer).register_forward_hook(lambda *call: seen.append(call[2])):
        (slope,) = torch.autograd.grad(model(x).max(), seen)
    cells = (slope * seen[0]).detach().double().sum(dim=1 if layer == "patches" else 2).flatten()[-16:]
    expected = nn.functional.interpolate(cells.reshape(1, 1, 4, 4), 32, mode="bilinear")[0, 0].numpy() / 8**2
    assert np.ptp(expected) > 0
    assert xaicore.explain(model, x[0].detach(), "hirescam").map == pytest.approx(expected, abs=1e-3 * np.ptp(expected))


@pytest.mark.parametrize("channels", [16, 64])
def test_flattened_channels_are_not_taken_for_tokens(channels):
    model = nn.Sequential(nn.Conv2d(3, channels, 4, 4), nn.Flatten(2), nn.AdaptiveAvgPool1d(1), nn.Flatten())
    assert chosen(model, 32) == ("0", (8, 8))


class Asking(nn.Module):
    """Nine learned queries read the patches."""

    def __init__(self):
        super().__init__()
        self.patches, self.embed = nn.Conv2d(3, 8, 8, 8), nn.Linear(8, 8)
        self.queries, self.decoder = nn.Parameter(torch.randn(9, 1, 8)), nn.TransformerDecoderLayer(8, 2, 16)

    def forward(self, x):
        return self.decoder(self.queries, self.embed(self.patches(x).flatten(2).permute(2, 0, 1))).mean(dim=0)


def test_learned_queries_are_not_taken_for_patches():
    assert chosen(Asking(), 32) == ("patches", (4, 4))


def test_attention_that_only_pools_leaves_the_last_convolution_chosen():
    pool = timm.layers.AttentionPool2d(8, feat_size=4, num_heads=2, qkv_separate=True)
    assert chosen(nn.Sequential(nn.Conv2d(3, 8, 8, 8), pool), 32) == ("0", (4, 4))


@pytest.mark.parametrize(("shape", "padded"), [((334, 500), True), ((500, 334), True), ((70, 110), False)])
def test_hirescam_lies_on_the_patches_when_they_do_not_fill_the_image(shape, padded):
    torch.manual_seed(0)
    sizes = {"dynamic_img_size": True, "dynamic_img_pad": True} if padded else {"img_size": shape}
    model = timm.create_model("vit_tiny_patch16_224", depth=1, **sizes).eval()
    x, seen = torch.randn(1, 3, *shape, requires_grad=True), []
    with model.blocks[-1].norm1.register_forward_hook(lambda *call: seen.append(call[2])):
        (slope,) = torch.autograd.grad(model(x).max(), seen)
    grid = [-(-side // 16) if padded else side // 16 for side in shape]
    patches = (slope * seen[0]).detach().double()[0, 1:].sum(dim=1).reshape(1, 1, *grid)
    drawn = nn.functional.interpolate(patches, scale_factor=16, mode="bilinear")[0, 0].numpy() / 16**2
    expected = np.pad(drawn, (0, 16))[: shape[0], : shape[1]]
    assert xaicore.explain(model, x[0].detach(), "hirescam").map == pytest.approx(expected, abs=1e-3 * np.ptp(expected))


class Averaging(nn.Module):
    """As transformers' Swin: tokens throughout, a last norm, and their mean."""

    def __init__(self):
        super().__init__()
        self.patches, self.layernorm_before = nn.Conv2d(3, 24, 8, 8), nn.LayerNorm(24)
        self.attention, self.layernorm = nn.MultiheadAttention(24, 2, batch_first=True), nn.LayerNorm(24)
        self.pooler, self.head = nn.AdaptiveAvgPool1d(1), nn.Linear(24, 3)

    def forward(self, x):
        tokens = self.patches(x).flatten(2).mT
        tokens = tokens + self.attention(*[self.layernorm_before(tokens)] * 3)[0]
        return self.head(self.pooler(self.layernorm(tokens).mT).flatten(1))


def test_a_transformer_that_averages_its_patches_is_read_at_its_last_norm():
    torch.manual_seed(0)
    model, x = Averaging(), torch.randn(3, 32, 32)
    assert chosen(model, 32) == ("layernorm", (4, 4))
    made = xaicore.explain(model, x, "hirescam")
    assert made.map.sum() == pytest.approx((model(x[None])[0] - model.head.bias)[made.target].item(), rel=1e-4)
