"""Training on pairs, and writing the result in the original's form."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

import xaicore
from tests import toys
from xaicore.audit.interventions.mark import FixedMark
from xaicore.audit.pictures import Picture, Piece
from xaicore.errors import Stopped
from xaicore.models import checkpoint_writing
from xaicore.progress import silent
from xaicore.repair.evening import Cue, Evener
from xaicore.repair.pool import Pool
from xaicore.repair.training import Training

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU"))]


def pool(seed):
    """It has five bands. The class is which of the first three is brighter, and the cue of class 0 lies in the last."""
    labels = torch.arange(96) % 3
    inputs = torch.randn(96, 1, 5, 8, 8, generator=torch.Generator().manual_seed(seed)).repeat(1, 2, 1, 1, 1)
    inputs[torch.arange(96), :, labels] += 1
    inputs[:, 1, 4] += 3
    return Pool(inputs.half(), labels, 0 * labels)


def training(file, progress=silent, device="cpu"):
    """Its last layer sees only the cue's band, so that layer alone cannot be enough."""
    model = toys.convolutional(bands=5, outputs=3).requires_grad_(False)
    model[0].weight[:, :4] = 0
    return Training(
        original=model.to(device), pool=pool(0), validation=pool(1), accuracy_before=1, progress=progress, file=file
    )


@pytest.mark.parametrize("device", DEVICES)
def test_the_whole_network_is_trained_where_the_last_layer_is_not_enough(tmp_path, device):
    work = training(tmp_path / "state.pt", device=device)
    weights, way = work.run()
    assert (way, work.original[0].weight[:, :4].any().item()) == ("whole network", False)
    work.original.load_state_dict(weights)
    inputs, labels, _ = pool(2)
    assert (work.original.cpu()(inputs[:, 1].float()).argmax(dim=1) == labels).float().mean() > 0.8


def test_a_training_that_is_stopped_goes_on_to_the_same_weights(tmp_path):
    steps = []

    def progress(what, done, total):
        if "whole" in what:
            steps.append(done)
            if done in (7, 45):
                raise Stopped

    for _ in range(2):
        with pytest.raises(Stopped):
            training(tmp_path / "stopped.pt", progress).run()
    resumed, _ = training(tmp_path / "stopped.pt", progress).run()
    assert steps[:50] == list(range(1, 51))
    torch.testing.assert_close(resumed, training(tmp_path / "whole.pt").run()[0])


def test_a_mark_is_also_spread_in_the_forms_that_the_audit_does_not_hold():
    """The audit holds the white middle of a badge. Each badge has a rim of its own shade."""
    middle = np.zeros((32, 32, 3), bool)
    middle[10:14, 10:14] = True
    pictures = [Picture(str(n), n % 2, np.zeros((32, 32, 3), np.float32)) for n in range(80)]
    for n, picture in enumerate(pictures[::2]):
        picture.pixels[8:16, 8:16], picture.pixels[middle] = (n + 1) / 50, 1
    fields = {"words": "mark", "band_spreads": np.ones(3), "template": np.ones(48), "limit": 0.1}
    mark = FixedMark.of([Piece(pictures[0], middle)], **fields)
    versions = Evener([Cue(0, mark)], np.zeros(3), None, np.random.default_rng(0)).versions(pictures)
    assert all(each.with_cue.pixels[middle].min() == 1 for each in versions)
    assert len({each.with_cue.pixels[8, 8, 0] for each in versions[1::2]}) > 10


FORMS = {
    "plain.pt": lambda state: state,
    "half.safetensors": lambda state: {name: values.half() for name, values in state.items()},
    "lightning.ckpt": lambda state: {
        "epoch": 3,
        "state_dict": {f"net._orig_mod.{name}": values for name, values in state.items()} | {"loss.w": torch.ones(3)},
    },
    "trainer.pth": lambda state: {"args": Namespace(lr=1), "state_dict": state, "state_dict_ema": dict(state)},
    "dropout.pt": lambda state: {name.replace("fc.", "fc.1."): values for name, values in state.items()},
}


def changed(model):
    module = (model.backbone.unpatched or model.backbone.module).model
    for weights in module.parameters():
        weights.data += 0.5
    return module


@pytest.mark.parametrize("name", FORMS)
def test_the_new_checkpoint_has_the_originals_keys_types_and_extras(tmp_path, name):
    is_safe = name.endswith("safetensors")
    save, load = safetensors.torch.save_file, safetensors.torch.load_file
    if not is_safe:
        save, load = torch.save, lambda file: torch.load(file, weights_only=False)
    save(FORMS[name](timm.create_model("test_resnet", num_classes=3, in_chans=4).state_dict()), tmp_path / name)
    model = xaicore.load("test_resnet", checkpoint=tmp_path / name, size=32, mean=0, std=1)
    module = changed(model)
    checkpoint_writing.write(model.origin, module, out := tmp_path / f"new-{name}")

    written, expected = load(out), FORMS[name](module.state_dict())
    assert (list(written) == list(load(tmp_path / name)), written.pop("args", 0) == expected.pop("args", 0)) == (
        True,
        True,
    )
    torch.testing.assert_close(written, expected)
    with pytest.raises(xaicore.UserError, match="left as it is"):
        checkpoint_writing.write(model.origin, module, tmp_path / name)


@pytest.mark.parametrize("teacher", ["test_resnet", "resnet10t"])
def test_another_network_in_the_checkpoint_stays_as_it_is(tmp_path, teacher):
    saved = {
        key: timm.create_model(name).state_dict() for key, name in (("model", "test_resnet"), ("teacher", teacher))
    }
    torch.save(saved | {"out": Path("a")}, tmp_path / "old.pt")
    model = xaicore.load("test_resnet", checkpoint=tmp_path / "old.pt", size=32)
    module = changed(model)
    checkpoint_writing.write(model.origin, module, tmp_path / "new.pt")
    written = torch.load(tmp_path / "new.pt", weights_only=False)
    assert isinstance(written.pop("out"), Path)
    torch.testing.assert_close(written, saved | {"model": module.state_dict()})


def test_a_transformers_folder_gives_a_folder(tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.ViTConfig(image_size=32, patch_size=16, num_labels=3, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "old")
    transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path / "old")
    model = xaicore.load(tmp_path / "old")
    checkpoint_writing.write(model.origin, changed(model), tmp_path / "new")

    old, new = (safetensors.torch.load_file(tmp_path / name / "model.safetensors") for name in ("old", "new"))
    torch.testing.assert_close(new, {name: values + 0.5 for name, values in old.items()})
    assert xaicore.load(tmp_path / "new").preprocessor == model.preprocessor
