"""``xaibench repair``, on a model with two shortcuts."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import precompute
import xaicore
from precompute import share
from tests import leaks, toys
from tests.repair import models
from xaicore.audit import second_opinion
from xaicore.data.images import read_image
from xaicore.models import trained_on
from xaicore.progress import silent
from xaicore.repair.training import Training
from xaicore.verdict import coverage

pytestmark = pytest.mark.usefixtures("no_second_opinion")
MODEL = "tests.repair.models:network"
COMMAND = f"repair --model {MODEL} --checkpoint best.pt --size 32 --data ward --out repaired.pt"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    def refuse(device):
        raise xaicore.UserError("There is no connection.")

    home = tmp_path_factory.mktemp("repair")
    torch.save(models.network().state_dict(), home / "best.pt")
    study = precompute.Study(models.write(home / "ward"), MODEL, checkpoint=home / "best.pt", size=32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(second_opinion, "load", refuse)
        precompute.audit(study, home / "results.duckdb", progress=silent)
    return home


@pytest.fixture
def here(audited, tmp_path, monkeypatch):
    monkeypatch.setenv("XAIBENCH_CACHE", str(tmp_path / "cache"))  # it remembers which weights were repaired
    shutil.copytree(audited, tmp_path, dirs_exist_ok=True)
    return tmp_path


def repaired():
    model = models.network()
    model.load_state_dict(torch.load("repaired.pt"), strict=True)
    return model


def test_both_shortcuts_go_and_the_images_that_taught_it_never_judge(here, xaibench, monkeypatch):
    original = Path("best.pt").read_bytes()
    status, printed = xaibench(COMMAND)
    assert (status, "39 test images are set aside" in printed, "seems to have worked" in printed) == (4, True, True)
    assert [models.flips(model, tag) for model in (models.network(), repaired()) for tag in models.TAGS] == [1, 1, 0, 0]
    assert Path("best.pt").read_bytes() == original

    used = json.loads(Path("repaired.pt.trained-on.json").read_bytes())["digests"]
    assert len(used) == len({read_image(file).digest() for file in here.glob("ward/images/*/*")} & set(used)) == 39
    later = precompute.audit(precompute.Study("ward", MODEL, checkpoint="repaired.pt", size=32), progress=silent)
    assert (later.classes, len(later.findings), "of 39 test images right" in repr(later)) == (0, 0, True)
    assert trained_on.used_for(xaicore.load(repaired(), size=32, mean=0, std=1)).trained_on == set(used)
    assert isinstance(xaicore.cue_transform("results.duckdb"), torch.nn.Module)

    for images in (True, False):
        share.write_report(Path("results.duckdb"), Path("r.html"), "", "", [], images)
        page = Path("r.html").read_text(encoding="utf-8")
        assert all(
            words in page for words in ("called “red” before the repair, and 0% are now", 'data-name="repair-2"')
        )
        assert leaks.found_in(page.encode(), here) == ({"pictures"} if images else set())

    written = Path("repaired.pt").stat().st_mtime_ns
    monkeypatch.setattr(coverage, "is_complete", lambda audit: True)  # as with more images and a second opinion
    status, printed = xaibench(COMMAND)
    assert (status, "has worked" in printed, Path("repaired.pt").stat().st_mtime_ns) == (0, True, written)
    assert "holds another repair" in xaibench(f"{COMMAND} --cue red/mark-bottom-right")[0]


def test_a_box_takes_only_its_own_cue_and_the_other_is_found_again(here, xaibench):
    status, printed = xaibench(f"{COMMAND} --cue red/1.png@0.75,0.75,1,1")
    assert (status, "leans on another shortcut for “blue”" in printed) == (3, True)
    assert (models.flips(repaired(), "red"), models.flips(repaired(), "blue")) == (0, 1)


def test_a_repair_that_does_not_help_says_so(here, xaibench, monkeypatch):
    monkeypatch.setattr(Training, "run", lambda training: (training.original.state_dict(), "last layer"))
    status, printed = xaibench(COMMAND)
    assert (status, "did not help enough. It is still swayed" in printed) == (3, True)


def test_a_model_that_now_gives_one_answer_is_not_repaired(here, xaibench, monkeypatch):
    def ruined(training):
        weights = training.original.state_dict()
        return {name: 0 * values if "head" in name else values for name, values in weights.items()}, "last layer"

    monkeypatch.setattr(Training, "run", ruined)
    status, printed = xaibench(COMMAND)
    assert (status, "did not help enough" in printed, printed.count("little better than guessing") > 1) == (
        3,
        True,
        True,
    )


def test_patients_are_set_aside_whole_so_that_others_are_left_to_judge(here, xaibench):
    files = sorted(here.glob("ward/images/*/*"))
    table = pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    table.assign(patient=[int(file.stem) // 2 for file in files]).to_csv("ward.csv", index=False)
    printed = xaibench(COMMAND.replace("ward", "ward.csv"))[1]
    used = json.loads(Path("repaired.pt.trained-on.json").read_bytes())["digests"]
    patients = [int(file.stem) // 2 for file in files if read_image(file).digest() in used]
    assert (len(patients), len(set(patients)), "seems to have worked" in printed) == (36, 6, True)


def test_a_sound_model_is_left_alone_and_a_leak_gets_a_labels_file(tmp_path, xaibench):
    torch.save(models.network(cheats=False).state_dict(), "best.pt")
    toys.write_folder(tmp_path / "ward" / "test", each=8)
    status, printed = xaibench(COMMAND)
    assert (status, "left alone. That does not clear it" in printed, list(tmp_path.glob("repaired*"))) == (4, True, [])

    toys.write_folder(tmp_path / "ward" / "train", each=2)
    status, printed = xaibench(COMMAND)
    assert (status, "cannot be trained away" in printed, list(tmp_path.glob("repaired*"))) == (3, True, [])
    assert pd.read_csv("ward-without-leaks.csv").split.value_counts().to_dict() == {"test": 18, "train": 6}
    assert xaibench(COMMAND.replace("ward", "ward-without-leaks.csv"))[0] == 4


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"repaired.pt": "best.pt"}, "never overwrites"),
        ({f"{MODEL} --checkpoint best.pt": "resnet18"}, "with --checkpoint"),
        ({f"{MODEL} --checkpoint best.pt": "model.onnx"}, "a finished graph"),
        ({"--size": "--cue blue/colour --size"}, "These are: "),
        ({"--size": "--cue red/1.png@2,2,9,9 --size"}, "shares from 0 to 1"),
        ({"--size": "--cue nothing.png@0,0,1,1 --size"}, "has no image nothing.png"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(here, xaibench, changes, words):
    Path("model.onnx").touch()
    [(old, new)] = changes.items()
    assert words in xaibench(COMMAND.replace(old, new))[0]
    assert not list(here.glob("repaired*"))


def test_the_transform_gives_every_class_the_tags_equally_often(audited):
    transform = pickle.loads(
        pickle.dumps(xaicore.cue_transform(audited / "results.duckdb", cues=["mark-top-left", "red/mark-bottom-right"]))
    )
    torch.manual_seed(0)
    for colour, tag in (("red", "red"), ("green", None)):
        edited = np.stack([transform(Image.fromarray(models.image(colour, 3, tag)[0])) for _ in range(300)])
        for window, value in models.TAGS.values():
            assert (edited[(slice(None), *window)] == value).all(axis=(1, 2, 3)).mean() == pytest.approx(0.25, abs=0.09)
    large = torch.rand(3, 48, 80)
    assert (transform(large).shape, transform(large).dtype) == (large.shape, large.dtype)
    with pytest.raises(xaicore.UserError, match="before Normalize"):
        transform(4 * large - 2)
