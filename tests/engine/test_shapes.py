"""Images that are not square, from the file to each method's map."""

from functools import cache

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from timm.data import create_transform
from timm.models.vision_transformer import VisionTransformer
from torch import nn

import xaicore
from xaicore import UserError, catalog
from xaicore.composites import search
from xaicore.config import ModelOptions
from xaicore.data import pixels
from xaicore.data.framing import Framing
from xaicore.data.smoothing import smoothed
from xaicore.sizes import Size

SIZES = [(48, 128), (128, 48)]
ATTENTION = ("rollout", "gradattention", "libragrad")


def bright_spot_detector():
    first, last = nn.Conv2d(3, 2, 4, 4), nn.Linear(2, 2)
    first.weight.data[:], first.bias.data[:] = 1 / 48, -0.5
    last.weight.data[:], last.bias.data[:] = torch.tensor([[0.0, 0], [40, 40]]), torch.tensor([1.0, 0])
    return nn.Sequential(first, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), last).eval()


def attentive_detector(size):
    """Its class token attends to bright patches, and takes over their brightness."""
    model = VisionTransformer(size, 8, num_classes=2, embed_dim=8, depth=1, num_heads=1).eval()
    block, constant = model.blocks[0], torch.tensor([0.0, 0, 1, -1, 0, 0, 0, 0])
    with torch.no_grad():
        for name, weights in model.named_parameters():
            weights.fill_("norm" in name and name.endswith("weight"))
        model.patch_embed.proj.weight[0], model.patch_embed.proj.weight[1] = 1 / 192, -1 / 192
        model.patch_embed.proj.bias[:] = model.cls_token[0, 0] = constant
        block.attn.qkv.bias[0], block.attn.qkv.weight[8, 0], block.attn.qkv.weight[20, 0] = 6, 1, 1
        block.attn.proj.weight[4, 4], block.attn.proj.weight[5, 4] = 1, -1
        model.head.weight[1, 4], model.head.bias[0] = 4, 1
    return model


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("method", [name for name in catalog.METHODS if name not in catalog.CONTROLS])
def test_every_method_finds_evidence_in_each_corner(method, size):
    model = attentive_detector(size) if method in ATTENTION else bright_spot_detector()
    torch.manual_seed(0)
    more = {"baselines": 0.05 * torch.randn(3, 3, *size)} if catalog.method(method).takes_baselines else {}
    for rows in (slice(0, 16), slice(-16, None)):
        for columns in (slice(0, 16), slice(-16, None)):
            x, corner = 0.05 * torch.randn(3, *size), np.zeros(size, bool)
            x[:, rows, columns] += 2
            corner[rows, columns] = True
            made = xaicore.explain(model, x, method, **more)
            assert (made.target, made.map.shape) == (1, size)
            assert corner.flat[smoothed(made.map).argmax()], (rows, columns)


@pytest.mark.parametrize("size", SIZES)
def test_a_transformer_built_for_a_shape_takes_files_at_that_shape(size):
    model = timm.create_model("vit_tiny_patch16_224", img_size=size, num_classes=3, depth=2).eval()
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (70, 90, 3), np.uint8))
    assert xaicore.explain(model, picture, "hirescam").map.shape == size
    assert xaicore.load(model).preprocessor.size == xaicore.load(model, size=size).preprocessor.size == size
    with pytest.raises(UserError, match=f"give --size {size[0]}x{size[1]}"):
        xaicore.load(model, size=128)


@pytest.mark.parametrize("kind", ["export", "onnx", "onnx with bands last"])
def test_an_exported_file_states_its_shape(kind, tmp_path):
    class BandsLast(nn.Sequential):
        def forward(self, x):
            return super().forward(x.permute(0, 3, 1, 2))

    model, x = bright_spot_detector(), torch.rand(1, 3, 48, 128)
    if kind == "export":
        torch.export.save(torch.export.export(model, (x,)), file := tmp_path / "m.pt2")
    else:
        given = (BandsLast(model).eval(), (x.permute(0, 2, 3, 1),)) if "last" in kind else (model, (x,))
        torch.onnx.export(*given, file := tmp_path / "m.onnx", verbose=False)
    loaded = xaicore.load(file)
    assert loaded.preprocessor.shape == (3, 48, 128)
    assert loaded.logits(x[0].permute(1, 2, 0).numpy()) == pytest.approx(model(x)[0].detach().numpy(), abs=1e-4)


def test_a_model_that_states_no_size_and_takes_no_square_gets_the_images_own():
    flat = nn.Sequential(nn.Flatten(), nn.Linear(3 * 48 * 128, 2))
    assert xaicore.explain(flat, Image.new("RGB", (128, 48), "red"), "saliency").map.shape == (48, 128)


@cache
def timm_and_ours(size):
    model = timm.create_model("test_resnet")
    model.pretrained_cfg = {**model.pretrained_cfg, "input_size": (3, *size), "crop_pct": 0.9}
    return create_transform(**timm.data.resolve_data_config({}, model.pretrained_cfg)), xaicore.load(model).preprocessor


@given(st.integers(40, 300), st.integers(40, 300), st.sampled_from([(48, 128), (128, 48), (96, 64)]))
def test_a_crop_to_a_rectangle_is_that_of_timm(height, width, size):
    picture = pixels.resize(np.random.default_rng(height).integers(0, 256, (9, 9, 3), np.uint8), (height, width))
    theirs, ours = timm_and_ours(size)
    assert np.abs(ours.normalise(ours.read(picture)[0]) - theirs(Image.fromarray(picture)).numpy()).max() < 1e-5


def test_a_transformers_processor_states_a_rectangle(tmp_path):
    import transformers

    config = transformers.ViTConfig(
        image_size=[48, 128], patch_size=16, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, num_labels=3
    )
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 48, "width": 128})
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    picture = Image.fromarray(pixels.resize(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8), (90, 70)))
    expected = model(**processor(picture, return_tensors="pt")).logits[0].detach().numpy()
    assert xaicore.load(tmp_path).logits(picture) == pytest.approx(expected, abs=2e-3)


@given(st.integers(32, 300), st.integers(32, 300), st.integers(0, 1000))
def test_the_pieces_of_a_composite_lie_apart_and_inside_any_shape(height, width, seed):
    covered = np.zeros((height, width), int)
    for region in search.layout(Size(height, width), np.random.default_rng(seed)):
        covered[region.rectangle.window] += region.outline
        assert 0.04 < region.outline.sum() / covered.size < 0.23
    assert covered.max() == 1


@pytest.mark.parametrize("given", ["128x384", " 128 X 384", "128×384", (128, 384), [128, 384], np.array([128, 384])])
def test_a_size_is_its_height_and_then_its_width(given):
    assert ModelOptions(size=given).size == Size(height=128, width=384)


@pytest.mark.parametrize("given", ["128x", "12x384", "128x2000", "1x2x3", "big", 64.0, True, (64,), (64, 64, 3)])
def test_a_bad_size_is_refused(given):
    with pytest.raises(UserError, match="as in 128x384"):
        ModelOptions(size=given)


def test_a_square_is_stored_as_released_versions_stored_it():
    square, wide = Framing(Size(64, 64), 3, scaled=Size(73, 73)), Framing(Size(48, 128), 3, scaled=Size(53, 142))
    assert square.stored() == {"size": 64, "bands": 3, "sensor": False, "crop": None, "scaled": 73}
    assert [Framing.from_stored(each.stored()) for each in (square, wide)] == [square, wide]
