"""Models as people really have them. Architectures have random weights here, so only sizes and paths are tested."""

import json

import numpy as np
import pytest
import timm
import torch
from torch import nn

import xaicore
from tests import helpers, toys
from xaicore import UserError
from xaicore.config import ModelOptions
from xaicore.models import architectures, loading
from xaicore.models.inputs import ImageKind
from xaicore.sizes import Size

CPU = torch.device("cpu")
X = torch.randn(3, 32, 32, generator=torch.Generator().manual_seed(0))
METHODS = ["lime", "gradientshap", "occlusion", "saliency"]


def same(first, second):
    return first.map == pytest.approx(second.map, abs=1e-4 * np.abs(second.map).max())


@pytest.mark.parametrize("method", [*METHODS, "hirescam"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_model_gets_the_map_of_its_float32_self(dtype, method):
    model, x = toys.convolutional().to(dtype), X.to(dtype)
    expected = xaicore.explain(toys.convolutional().to(dtype).float(), x.float(), method)
    assert same(xaicore.explain(model, x, method), expected)
    assert next(model.parameters()).dtype == dtype


@pytest.mark.parametrize("batch", [1, 3, None])
def test_an_exported_model_gets_the_map_of_the_eager_one(batch):
    model = toys.convolutional()
    free = None if batch else ({0: torch.export.Dim("batch")},)
    program = torch.export.export(model, (torch.randn(batch or 2, 3, 32, 32),), dynamic_shapes=free)
    for method in METHODS:
        assert same(xaicore.explain(program.module(), X, method), xaicore.explain(model, X, method))
    made = xaicore.explain(program, X, "saliency")
    assert xaicore.score(program, X, made, "randomization").value < 0.9


def test_a_model_is_put_into_evaluation_by_its_own_method():
    class Switched(nn.Sequential):
        def train(self, mode=True):
            self.announced = mode
            return super().train(mode)

    xaicore.explain(model := Switched(toys.convolutional()), X, "saliency")
    assert model.announced is False


def test_an_array_in_any_memory_order_is_the_same_image():
    model, array = toys.convolutional(), X.numpy()
    expected = xaicore.explain(model, array, "saliency")
    for form in (array[::-1].copy()[::-1], array.astype(">f4"), np.asfortranarray(array), array.astype(np.float64)):
        assert same(xaicore.explain(model, form, "saliency"), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("convert", [lambda model: torch.jit.trace(model, X[None]), torch.jit.script])
def test_torchscript_is_randomised_as_the_eager_model_is(convert):
    models = [toys.convolutional(), convert(toys.convolutional())]
    eager, script = (xaicore.score(m, X, xaicore.explain(m, X, "saliency"), "randomization").value for m in models)
    assert script == pytest.approx(eager, abs=1e-4)
    assert eager < 0.9
    assert torch.allclose(*(model(X[None]) for model in models))


def test_a_model_whose_weights_are_out_of_reach_gets_a_reason_and_no_randomisation_score():
    class Wrapped(nn.Module):
        def __init__(self, hidden):
            super().__init__()
            self.unused, self.run = nn.Linear(2, 2), lambda x: hidden(x)

        def forward(self, x):
            return self.run(x)

    model = Wrapped(toys.convolutional())
    score = xaicore.score(model, X, xaicore.explain(model, X, "saliency"), "randomization")
    assert (score.value, "out of reach" in score.reason) == (None, True)


@pytest.mark.parametrize(("outputs", "squash"), [(1, nn.Sigmoid()), (5, nn.Softmax(dim=1))])
@pytest.mark.parametrize("sign", [1, -1])
def test_responsibility_under_probabilities_is_that_of_the_logits(outputs, squash, sign):
    model = toys.convolutional(outputs=outputs)
    with torch.no_grad():
        model[-1].weight *= 30 * sign
        model[-1].bias -= model(torch.stack([X, 0 * X])).mean(dim=0)
    made, expected = (xaicore.explain(m, X, confidence=0.9, mask=False) for m in (nn.Sequential(model, squash), model))
    assert (made.target, made.note, expected.map.any()) == (expected.target, None, True)
    assert same(made, expected)


@pytest.fixture
def offline(monkeypatch):
    """Pretrained weights are stood in for by random ones made for the model's own size, loaded as timm would."""
    create = timm.create_model

    def created(name, pretrained=False, pretrained_cfg_overlay=None, **options):
        few = {"depth": 1} if name.startswith(("vit", "cait", "convit")) else {}
        model = create(name, **options, **few)
        if pretrained and not name.startswith(("vit", "test_vit")):  # timm resizes the positions of ViT alone
            model.load_state_dict(create(name, **options | few | {"img_size": None}).state_dict())
        return model

    monkeypatch.setattr(timm, "create_model", created)


def backbone(name, size):
    images = ImageKind(name="images", bands=3, side=96)
    return loading.load(name, ModelOptions(size=size), CPU, images=images, headless_at=Size(96, 96))


def sees_every_pixel(network):
    x = torch.randn(1, 3, *network.preprocessor.size, requires_grad=True)
    (slope,) = torch.autograd.grad(network.backbone.module(x).square().max(), x)
    return bool(slope.abs().sum(dim=1).all())


@pytest.mark.parametrize(
    ("name", "asked", "size"),
    [("vit_small_patch14_dinov2", 96, 98), ("vit_tiny_patch16_224", 100, 112), ("test_vit", 40, 48)],
)
def test_the_size_is_a_multiple_of_the_patch(offline, name, asked, size):
    network = backbone(name, asked)
    assert (network.preprocessor.size, sees_every_pixel(network)) == ((size, size), True)


@pytest.mark.parametrize(
    "name", ["cait_xxs24_224", "convit_tiny", "resmlp_12_224", "levit_128s", "visformer_tiny", "crossvit_tiny_240"]
)
def test_an_architecture_runs_at_a_size_that_it_takes_or_names_the_cause(offline, name):
    network = backbone(name, None)
    assert np.isfinite(helpers.outputs(network.backbone, np.ones((2, 3, *network.preprocessor.size), np.float32))).all()
    if network.preprocessor.size != (96, 96):
        with pytest.raises(UserError, match=f"does not take images of 96 pixels. It takes {network.preprocessor.size}"):
            backbone(name, 96)


def test_a_mistyped_tag_is_named():
    with pytest.raises(UserError, match=r"Did you mean 'resnet18\.a1_in1k'"):
        architectures.timm_name("resnet18.a1")


def test_a_checkpoint_whose_patches_left_pixels_over_runs_at_the_size_that_they_fill(tmp_path):
    torch.save(timm.create_model("vit_tiny_patch16_224", img_size=40, num_classes=3).state_dict(), tmp_path / "best.pt")
    model = xaicore.load("vit_tiny_patch16_224", tmp_path / "best.pt", size=40)
    assert (model.preprocessor.size, sees_every_pixel(model)) == ((32, 32), True)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Publishes a model as timm does, into a folder that stands in for the hub."""
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, **more: create(name.replace("hf-hub:me/", f"local-dir:{tmp_path}/"), **more)
    )
    monkeypatch.setattr(
        "xaicore.models.huggingface.hf_hub_download", lambda place, name, revision: tmp_path / "model" / name
    )

    def publish(name, config=None, cfg=None, **options):
        timm.models.save_for_hf(
            create(name, num_classes=3, **options), tmp_path / "model", model_args=options, safe_serialization=True
        )
        stated = json.loads((file := tmp_path / "model" / "config.json").read_text())
        stated["pretrained_cfg"] |= cfg or {}
        file.write_text(json.dumps(stated | (config or {})))
        return "hf-hub:me/model"

    return publish


@pytest.mark.parametrize("names", [["c", "a", "b"], {"1": "a", "0": "c", "2": "b"}, {"a": 1, "b": 2, "c": 0}])
def test_a_hub_vit_takes_a_size_and_keeps_its_label_names(hub, names):
    model = xaicore.load(hub("test_vit", {"label_names": names}), size=64)
    assert (model.preprocessor.size, model.classes) == ((64, 64), ("c", "a", "b"))


def test_a_hub_model_for_sensor_data_must_state_a_normalisation_that_suits_it(hub):
    tiles = ImageKind(name="tiles", bands=13, side=32, sensor=True, statistics=lambda size: ((1950,) * 13, (600,) * 13))
    for stated in ({}, {"mean": [0.1] * 13, "std": [0.2] * 13}):
        with pytest.raises(UserError, match="Give the --mean and --std"):
            loading.load(hub("test_resnet", cfg=stated, in_chans=13), ModelOptions(), CPU, images=tiles)
    name = hub("test_resnet", cfg={"mean": [2000] * 13, "std": [500] * 13}, in_chans=13)
    assert loading.load(name, ModelOptions(), CPU, images=tiles).preprocessor.mean == (2000,) * 13
