"""The user's model in every command, and from memory."""

import json

import pytest
import timm
import torch
from PIL import Image
from torchvision import datasets, transforms

import precompute
import xaicore
from tests import toys
from xaicore import UserError, catalog
from xaicore.engine import device
from xaicore.live import models
from xaicore.store.reader import Results

CHEAP = "--methods saliency --metrics complexity --images 2 --results r.duckdb"
NORMALISE = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@pytest.fixture
def folder(tmp_path):
    return toys.write_folder(tmp_path / "squares", each=10)


def images(folder, *steps):
    return datasets.ImageFolder(folder, transforms.Compose([*steps, transforms.ToTensor(), NORMALISE]))


@pytest.fixture
def untrained(tmp_path):
    """Its answers are as good as random, so its accuracy shows any change in the pixels."""
    torch.manual_seed(0)
    net = timm.create_model("test_resnet", num_classes=3, zero_init_last=False)
    for _ in range(30):
        net(torch.randn(4, 3, 40, 40) / 3)
    torch.save(net.eval().state_dict(), tmp_path / "best.pt")
    return net


def test_a_checkpoint_is_run_as_its_own_script_does_and_found_again(xaibench, folder, untrained, tmp_path, sql):
    own = "--model test_resnet --checkpoint best.pt --size 40 --resize bilinear --crop 0.8"
    own += " --mean 0.485 0.456 0.406 --std 0.229 0.224 0.225"
    assert "--allow-low-accuracy" in xaibench(f"run --data squares {own} {CHEAP}")[0]
    status, printed = xaibench(f"run --data squares {own} {CHEAP} --allow-low-accuracy")
    assert (status, "scaled to 50 px on the shorter side (bilinear), cropped to the central 40 px" in printed) == (
        0,
        True,
    )
    theirs = images(folder, transforms.Resize(50), transforms.CenterCrop(40))
    logits = untrained(torch.stack([x for x, _ in theirs]))
    assert sql("SELECT accuracy FROM accuracy") == [
        (pytest.approx((logits.argmax(1).numpy() == theirs.targets).mean()),)
    ]

    assert xaibench(f"explain {theirs.samples[0][0]} --results r.duckdb --method saliency --out maps")[0] == 0
    result = json.loads(next((tmp_path / "maps").glob("*/result.json")).read_text())
    assert (result["class"], result["probability"]) == (
        theirs.classes[logits[0].argmax()],
        pytest.approx(logits[0].softmax(0).max().item(), abs=1e-5),
    )
    assert "--checkpoint best.pt" in xaibench("lime --data squares --model test_resnet --results r.duckdb")[0]
    assert str(tmp_path).encode() not in (tmp_path / "r.duckdb").read_bytes()

    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), tmp_path / "best.pt")
    models._load.cache_clear()
    assert "has changed since" in xaibench(f"explain {theirs.samples[0][0]} --results r.duckdb --out maps")[0]


def test_elsewhere_a_results_file_loads_nothing_and_names_the_options(folder, tmp_path, monkeypatch):
    precompute.run(toys.study(folder, images=0), tmp_path / "r.duckdb")
    monkeypatch.setenv("XAIBENCH_CACHE", str(tmp_path / "another machine"))
    with (
        Results(tmp_path / "r.duckdb") as results,
        pytest.raises(UserError, match=r"dashboard --model tests\.toys:by_colour"),
    ):
        models.stored(results, results.studies()[0].classifier)


def test_a_stored_study_keeps_its_framing(xaibench, folder, sql):
    line = f"run --data squares --model tests.toys:by_colour --size 40 {CHEAP}"
    xaibench(f"{line} --resize bicubic")
    assert "Nothing to compute" in (printed := xaibench(line)[1])
    assert "(bicubic)" in printed
    assert 'resize = "bicubic"' in xaibench("study --results r.duckdb")[1]
    assert "scaling, crop" in xaibench(f"{line} --resize bilinear")[1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_onnx_gets_a_verdict_among_the_methods_that_need_no_gradients(tmp_path):
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(toys.with_softmax(), (torch.zeros(2, 3, 32, 32),), tmp_path / "m.onnx", dynamo=False, **free)
    study = toys.study(
        toys.write_folder(tmp_path / "more", each=12), model=tmp_path / "m.onnx", metrics=catalog.TESTS, images=14
    )
    outcome = precompute.run(study, tmp_path / "r.duckdb")
    scored = outcome.verdicts.dropna(subset="score")
    assert (set(scored.method), set(scored.model), not outcome.failures) == (
        {"lime", "occlusion", "responsibility"},
        {"m.onnx"},
        True,
    )
    assert ": Use " in repr(outcome.verdict)


@pytest.mark.parametrize("kind", ["subset", "tensors", "list"])
def test_a_module_and_a_dataset_in_memory(folder, untrained, tmp_path, kind, capsys):
    theirs, seen = images(folder), []
    x, y = torch.stack([x for x, _ in theirs]), torch.tensor(theirs.targets)
    data = {
        "subset": torch.utils.data.Subset(theirs, range(30)),
        "tensors": torch.utils.data.TensorDataset(x, y),
        "list": list(theirs),
    }[kind]
    expected = (untrained(x).argmax(1) == y).double().mean().item()
    untrained.register_forward_pre_hook(lambda module, inputs: seen.extend(inputs[0].detach()))
    cheap = {"methods": "saliency", "metrics": "complexity", "images": 3, "allow_low_accuracy": True}
    outcome = precompute.run(precompute.Study(data, untrained.train(), **cheap), tmp_path / "r.duckdb")
    assert (outcome.accuracy.accuracy.item(), len(outcome.scores), untrained.training) == (expected, 3, True)
    assert min((each - x[7]).abs().max() for each in seen) < 1e-6
    assert "%|" in capsys.readouterr().out
    with Results(tmp_path / "r.duckdb") as results:
        classifier = results.studies()[0].classifier
    assert (classifier.classes == toys.COLOURS, classifier.preprocessor.framing.sensor) == (
        kind == "subset",
        kind != "subset",
    )


def test_a_loaded_model_stays_what_it_was_when_its_module_is_trained_further(folder, tmp_path):
    net = toys.by_colour()
    before = xaicore.load(net, size=32)
    net[-1].bias.data[0] = 1000
    study = precompute.Study(folder, [before, net], images=0, allow_low_accuracy=True)
    found = precompute.run(study, tmp_path / "r.duckdb").accuracy.set_index("model").accuracy
    assert found.to_dict() == {"Sequential 1": 1, "Sequential 2": pytest.approx(1 / 3)}


def test_datasets_in_memory_that_are_refused(folder, tmp_path):
    for data, words in [
        (datasets.ImageFolder(folder), "normalised C×H×W"),
        (images(folder, transforms.RandomRotation(90)), "random transforms"),
        (Image.new("RGB", (8, 8)), "a torch dataset"),
    ]:
        with pytest.raises(UserError, match=words):
            precompute.run(precompute.Study(data, toys.by_colour()), tmp_path / "r.duckdb")


def test_half_precision_is_a_study_of_its_own_where_the_hardware_has_it(folder, tmp_path, monkeypatch):
    study = toys.study(folder, methods="occlusion", metrics="faithfulness", precision="half")
    outcomes = []
    for has in (False, True):
        monkeypatch.setattr(device, "has_half", lambda where, has=has: has)
        outcomes.append(precompute.run(study, tmp_path / "r.duckdb"))
    assert [(each.scores.study[0], each.cells) for each in outcomes] == [
        ("standard-custom", 4),
        ("standard-custom-half", 4),
    ]
    assert 0 < (outcomes[0].scores.value - outcomes[1].scores.value).abs().max() < 0.2
