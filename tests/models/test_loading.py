"""Each kind of model gives the logits of its own framework, and a map that finds what was planted in a corner."""

import sys
from argparse import Namespace
from pathlib import Path, PureWindowsPath

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn
from torchvision import transforms

import xaicore
from tests import helpers, toys
from xaicore import UserError
from xaicore.data import pixels
from xaicore.data.framing import Framing
from xaicore.data.raster import Raster
from xaicore.sizes import Size

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
USUAL = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def scene(marked, seed=0):
    image = pixels.resize(np.random.default_rng(seed).integers(70, 150, (9, 12, 3), np.uint8), (90, 123))
    if marked:
        image[12:36, 28:52] = 255, 0, 0
    return Image.fromarray(image)


@pytest.fixture
def photo(tmp_path):
    scene(True).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def tutorial(size):
    steps = [transforms.Resize(size * 8 // 7), transforms.CenterCrop(size), transforms.ToTensor()]
    return transforms.Compose([*steps, transforms.Normalize(**USUAL)])


def taught(model, last, prepare):
    """Its last layer is set so that the mark, and nothing else, gives the second class."""
    x, seen = torch.stack([prepare(scene(index % 2, index // 2)) for index in range(12)]), []
    with torch.no_grad():
        for layer in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
            layer.momentum = 1
        model.train()(x)
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1))):
            model.eval()(x)
        lift = (seen[0][1::2] - seen[0][::2]).mean(dim=0)
        lift *= 8 / lift.square().sum()
        last.weight[0], last.weight[1], last.bias[0], last.bias[1] = 0, lift, 0, -(seen[0] @ lift).mean()
    return model


def agrees(model, photo, expected, method="occlusion", tolerance=1e-4):
    assert model.logits(photo) == pytest.approx(np.ravel(expected), abs=tolerance)
    made = xaicore.explain(model, photo, method, **{"window": 0.5, "stride": 0.25} if method == "occlusion" else {})
    half = len(made.map) // 2
    assert (made.target, made.map.reshape(2, half, 2, half).sum(axis=(1, 3)).argmax()) == (1, 0)
    return True


@pytest.mark.parametrize("name", ["resnet18", "shufflenet_v2_x0_5"])
def test_torchvision_as_its_tutorial_saves_it(name, photo, tmp_path):
    torch.manual_seed(0)
    net = torchvision.models.get_model(name)
    net.fc = nn.Sequential(nn.Dropout(), nn.Linear(net.fc.in_features, 2))
    taught(net, net.fc[1], tutorial(56))
    saved = {"model_state_dict": net.state_dict(), "class_to_idx": {"yes": 1, "no": 0}, "best": np.float64(0.9)}
    torch.save(saved, tmp_path / "best.pt")
    model = xaicore.load(name, tmp_path / "best.pt", size=56, crop=0.875)
    assert agrees(model, photo, net(tutorial(56)(Image.open(photo))[None]).detach())
    assert model.classes == ("no", "yes")


def test_a_head_in_place_of_torchvisions_own_is_taken_and_another_first_layer_is_not(tmp_path):
    net, x = torchvision.models.mobilenet_v2().eval(), torch.randn(2, 3, 32, 32)
    net.classifier = nn.Linear(1280, 3)
    torch.save(net.state_dict(), tmp_path / "w.pt")
    assert helpers.outputs(
        xaicore.load("mobilenet_v2", tmp_path / "w.pt", size=32).backbone, x.numpy()
    ) == pytest.approx(net(x).detach().numpy(), abs=1e-5)
    net = torchvision.models.resnet18()
    net.conv1 = nn.Conv2d(3, 64, 3, 1, 1, bias=False)
    torch.save(net.state_dict(), tmp_path / "w.pt")
    with pytest.raises(UserError, match="does not fit"):
        xaicore.load("resnet18", tmp_path / "w.pt")


def test_timm_as_its_trainer_saves_it(photo, tmp_path):
    torch.manual_seed(0)
    arguments = Namespace(
        img_size=64, crop_pct=0.9, interpolation="", mean=[0.4] * 3, std=[0.3] * 3, gp=None, output=tmp_path
    )
    raw, net = (timm.create_model("test_resnet", num_classes=2, zero_init_last=False) for _ in range(2))
    prepare = timm.data.create_transform(**timm.data.resolve_data_config(vars(arguments), model=net))
    taught(net, net.fc, prepare)
    saved = {
        "arch": "test_resnet",
        "args": arguments,
        "state_dict": raw.state_dict(),
        "state_dict_ema": net.state_dict(),
    }
    torch.save(saved, tmp_path / "model_best.pth.tar")
    model = xaicore.load("test_resnet", tmp_path / "model_best.pth.tar")
    assert agrees(model, photo, net(prepare(Image.open(photo))[None]).detach())
    assert "state_dict_ema" in model.preprocessing


@pytest.mark.parametrize("form", ["safetensors", "parallel", "compiled", "lightning", "averaged"])
def test_wrappers_around_the_weights(form, tmp_path):
    net, file = timm.create_model("test_resnet", num_classes=3).eval(), tmp_path / "weights.ckpt"
    prefix = {"parallel": "module.", "compiled": "model._orig_mod.", "lightning": "model."}.get(form, "")
    state = {prefix + key: value for key, value in net.state_dict().items()}
    if form == "safetensors":
        safetensors.torch.save_file(state, file := tmp_path / "weights.SAFETENSORS")
    elif form == "lightning":
        options = {
            "hyper_parameters": {"data": tmp_path, "there": PureWindowsPath("C:/data")},
            "optimizer_states": [{}],
        }
        torch.save({"state_dict": {"criterion.weight": torch.ones(3)} | state, **options}, file)
    else:
        torch.save(torch.optim.swa_utils.AveragedModel(net).state_dict() if form == "averaged" else state, file)
    x = torch.randn(2, 3, 64, 64)
    assert helpers.outputs(xaicore.load("test_resnet", file, size=64).backbone, x.numpy()) == pytest.approx(
        net(x).detach().numpy(), abs=1e-5
    )


class Planting:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_checkpoints_that_are_refused(tmp_path):
    state, file = timm.create_model("test_resnet").state_dict(), tmp_path / "w.pt"
    two = {f"{owner}.{key}": value for key, value in state.items() for owner in ("teacher", "student")}
    for saved, name, words in [
        ({"state_dict": state, "hook": Planting(tmp_path / "ran")}, "test_resnet", "could run code"),
        (state, "resnet18", "does not fit resnet18"),
        (state | {"projection.weight": torch.ones(3, 3)}, "test_resnet", "no place for projection.weight"),
        (two, "test_resnet", "several such models"),
        ({"epoch": 1}, "test_resnet", "no state dict"),
    ]:
        torch.save(saved, file)
        with pytest.raises(UserError, match=words):
            xaicore.load(name, file)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UserError, match="--model resnet18 --checkpoint w"):
        xaicore.load(file)


def small_transformer(kind):
    torch.manual_seed(0)
    labels = {"id2label": {0: "no", 1: "yes"}}
    if kind == "vit":
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        return transformers.ViTForImageClassification(transformers.ViTConfig(image_size=64, **sizes, **labels))
    sizes = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]}
    return transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes, **labels))


@pytest.mark.parametrize(
    ("kind", "processor", "options"),
    [
        ("vit", "ViT", {"size": {"height": 64, "width": 64}}),
        ("vit", "DeiT", {"size": {"height": 75, "width": 75}, "crop_size": {"height": 64, "width": 64}}),
        ("resnet", "ConvNext", {"size": {"shortest_edge": 64}, **{f"image_{k}": v for k, v in USUAL.items()}}),
        ("resnet", "MobileViT", {"size": {"shortest_edge": 72}, "crop_size": {"height": 64, "width": 64}}),
    ],
)
def test_transformers_with_its_processor_and_labels(kind, processor, options, photo, tmp_path):
    net, processor = small_transformer(kind), getattr(transformers, f"{processor}ImageProcessor")(**options)
    last = net.classifier if kind == "vit" else net.classifier[1]
    taught(net, last, lambda image: processor(image, return_tensors="pt").pixel_values[0])
    for part in (net, processor):
        part.save_pretrained(tmp_path / "saved")
    model = xaicore.load(tmp_path / "saved")
    # Its own two ways of resizing differ by one level in some pixels.
    assert agrees(
        model, photo, net(**processor(Image.open(photo), return_tensors="pt")).logits.detach(), tolerance=0.02
    )
    assert (model.classes, model.name, model.notes) == (("no", "yes"), "saved", ())
    assert np.ptp(xaicore.explain(model, photo, "gradcam").map) > 0


def test_transformers_without_a_trained_classifier_is_refused(tmp_path):
    small_transformer("vit").vit.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="no trained classifier"):
        xaicore.load(tmp_path)


def export(net, kind, file, batch=1):
    example = (torch.randn(batch, 3, 56, 56),)
    if kind == "onnx":
        torch.onnx.export(net, example, file, dynamo=False, input_names=["image"])
    elif kind == "export":
        with file.open("wb") as out:
            torch.export.save(torch.export.export(net, example), out)
    else:
        torch.jit.trace(net, example, check_trace=False).save(file)


@pytest.mark.parametrize("kind", ["export", "script", "onnx"])
def test_a_model_in_one_file(kind, photo, tmp_path):
    net = toys.convolutional(outputs=2)
    export(taught(net, net[-1], tutorial(56)), kind, file := tmp_path / "model.file")
    x = tutorial(56)(Image.open(photo))[None]
    expected = (
        onnxruntime.InferenceSession(file).run(None, {"image": x.numpy()})[0] if kind == "onnx" else net(x).detach()
    )
    assert agrees(xaicore.load(file, size=56 if kind == "script" else None, crop=0.875, **USUAL), photo, expected)


def test_a_model_exported_while_training_is_refused(tmp_path):
    net = toys.convolutional().train()
    net[-1].weight.data *= 30
    export(net, "export", tmp_path / "model.pt2", batch=2)
    with pytest.raises(UserError, match=r"model\.eval\(\)"):
        xaicore.load(tmp_path / "model.pt2")


class WithFeatures(nn.Sequential):
    def forward(self, x):
        return super().forward(x).softmax(dim=1), x.mean()


def test_a_module_in_memory_that_returns_a_tuple_of_probabilities(photo):
    net = toys.convolutional(outputs=2)
    given = WithFeatures(taught(net, net[-1], tutorial(56))).train()
    model = xaicore.load(given, size=56, crop=0.875, **USUAL)
    assert (given.training, next(given.parameters()).requires_grad) == (True, True)
    assert agrees(model, photo, net.eval()(tutorial(56)(Image.open(photo))[None]).detach(), "hirescam")


def test_a_function_gets_plain_pixels(tmp_path):
    (picture := Image.fromarray(toys.picture("red", 0)[0])).save(tmp_path / "red.png")
    torch.manual_seed(0)
    expected = toys.by_colour()(transforms.ToTensor()(picture)[None])[0].tolist()
    assert xaicore.load("tests.toys:by_colour", size=32).logits(tmp_path / "red.png") == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize(("package", "file"), [("onnxruntime", "model.onnx"), ("transformers", "config.json")])
def test_a_missing_extra_gives_the_command(package, file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / file).write_text("{}")
    with pytest.raises(UserError, match=f"pip install {package}"):
        xaicore.load(tmp_path / file if package == "onnxruntime" else tmp_path)


@given(st.integers(33, 150), st.integers(33, 150), st.integers(32, 48), st.sampled_from(["bilinear", "bicubic"]))
def test_scaling_and_cropping_are_torchvisions(height, width, scaled, how):
    values = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    theirs = transforms.Resize(scaled, transforms.InterpolationMode(how))(Image.fromarray(values))
    ours = Framing(Size.of(32), 3).with_choices(how, 32 / scaled).frame(Raster(values, 255))
    assert np.array_equal(ours, np.asarray(transforms.CenterCrop(32)(theirs)))


def test_a_checkpoint_may_hold_other_figures_beside_the_weights(tmp_path):
    model, x = timm.create_model("test_resnet", num_classes=3).eval(), torch.randn(2, 3, 64, 64)
    saved = {"model": model.state_dict(), "per_class": {0: torch.ones(2)}, "loss": np.float16(0.5)}
    torch.save(saved, tmp_path / "best.pt")
    loaded = xaicore.load("test_resnet", tmp_path / "best.pt", size=64)
    assert helpers.outputs(loaded.backbone, x) == pytest.approx(model(x).detach().numpy(), abs=1e-4)
