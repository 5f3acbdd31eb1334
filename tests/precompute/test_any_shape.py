"""Every command on images that are not square."""

import json
import tomllib

import numpy as np
import pytest
import torch
from PIL import Image

import precompute
from tests import toys
from xaicore.progress import silent
from xaicore.store.reader import Results

SIZES = [(48, 128), (128, 48)]


@pytest.mark.parametrize("size", SIZES)
def test_a_verdict_is_reached(size, tmp_path):
    study = toys.study(
        toys.write_folder(tmp_path / "squares", each=14, size=size),
        size=size,
        methods=["occlusion", "gradcam", "tests.toys:colourful"],
        metrics=["cause", "removal"],
        settings={},
        images=20,
    )
    outcome = precompute.run(study, tmp_path / "r.duckdb", progress=silent)
    statuses = outcome.verdicts.set_index("method").status
    assert set(statuses[["occlusion", "gradcam"]]) & {"recommended", "level"}
    assert statuses["tests.toys:colourful"] in ("behind", "useless")
    assert (outcome.failures, set(outcome.verdicts.study)) == ({}, {f"standard-{size[0]}x{size[1]}px"})


@pytest.mark.parametrize("size", SIZES)
def test_the_audit_finds_a_tag(size, tmp_path):
    study = precompute.Study(toys.write_tagged(tmp_path / "ward", size=size), "tests.toys:cheating", size=size)
    cues = precompute.audit(study, tmp_path / "r.duckdb", progress=silent).cues
    assert cues[cues.suspect][["class", "cue"]].to_numpy().tolist() == [["red", "mark at the bottom right"]]


def test_each_command_takes_a_height_and_a_width(xaibench, tmp_path):
    toys.write_folder(tmp_path / "squares", size=(48, 128))
    named = "--data squares --model resnet18 --size 48x128 --results r.duckdb"
    status, printed = xaibench(f"run {named} --preset quick --images 2 --costly-images 1 --pictures 1")
    assert (status, "at 48×128 px" in printed, "Failed" in printed) == (0, True, False)
    for line in (
        f"lime {named} --only red --images 2 --segmenters slic quickshift felzenszwalb",
        "report --results r.duckdb --out r.html",
        "export --results r.duckdb --out small.duckdb --small",
        "explain squares/red/red0.png --out maps --results r.duckdb --model squares/resnet18",
    ):
        assert xaibench(line)[0] == 0, line
    assert Image.open(tmp_path / "maps/red0/input.png").size == (128, 48)
    assert np.load(tmp_path / "maps/red0/responsibility.npy").shape == (48, 128)
    assert json.loads((tmp_path / "maps/red0/result.json").read_text())["size"] == "48x128"
    with Results(tmp_path / "small.duckdb") as results:
        assert {classifier.grid for classifier in results.classifiers().values()} == {(2, 4)}
    recipe = xaibench("study squares/resnet18/quick-48x128px --results r.duckdb")[1]
    (tmp_path / "again.toml").write_text(recipe)
    assert tomllib.loads(recipe)["size"] == "48x128"
    assert "Nothing to compute" in xaibench("run again.toml --results r.duckdb")[1]


def test_a_torch_dataset_keeps_its_shape(tmp_path):
    pictures = [
        (toys.picture(colour, n, (48, 128))[0], label) for label, colour in enumerate(toys.COLOURS) for n in range(4)
    ]
    data = [(torch.from_numpy(picture).permute(2, 0, 1) / 255, label) for picture, label in pictures]
    outcome = precompute.run(toys.study(data, methods="lime", metrics="complexity"), tmp_path / "r.duckdb")
    assert (outcome.accuracy.accuracy.item(), outcome.cells, outcome.failures) == (1, 4, {})
    assert outcome.verdict.analyses[0].study.classifier.preprocessor.size == (48, 128)
