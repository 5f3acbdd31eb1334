import json
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import skimage.data
from PIL import Image

from tests import toys
from xaicore import UserError, catalog
from xaicore.config import Study, parse_duration


def test_from_a_folder_to_a_report(xaibench, tmp_path):
    toys.write_folder(tmp_path / "squares", names=["[bold]blue", "green", "red"])
    (tmp_path / "squares" / "red" / "notes.txt").touch()
    status, printed = xaibench(
        "run --data squares --model tests.toys:by_colour --images 2 --methods lime saliency "
        "--metrics complexity --mean -0.1 --std 1"
    )
    assert status == 0
    for words in (
        "3 classes: [bold]blue 6",
        "sizes 32×32",
        "left out 1",
        "4 scores to compute, about",
        "saliency",
        "Too few images",
    ):
        assert words in printed
    assert tomllib.loads(xaibench("study")[1])["mean"] == [-0.1]
    assert xaibench("report --out r.html --title <b>Mine\udce9 --weights complexity=3 --no-images")[0] == 0
    assert "&lt;b&gt;Mine" in (tmp_path / "r.html").read_text()
    assert xaibench("export --out copy.duckdb --no-images")[0] == 0
    assert (
        "3 images, 3 classified correctly"
        in xaibench("lime --data squares --model tests.toys:by_colour --only red --images 3")[1]
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run", "Name the images and the model"),
        ("run --data planted --model resnet18 --preset quik", "Did you mean 'quick'"),
        ("run --data planted --model resnet18 --budget 10", "Give it a unit"),
        ("run --data planted --model resnet18 --device tpu", "cannot be used here"),
        ("run absent.toml", "Cannot read absent.toml"),
        ("--results absent.duckdb", "There is no results file"),
        ("fetch mstar", "registration"),
        ("report --out r.html --weights speed=1", "Unknown quality"),
        ("report --out r.html --weights " + " ".join(f"{name}=0" for name in catalog.RANKED), "above 0"),
        ("report --out results.duckdb", "HTML file"),
        ("explain a.png --out o --method lme", "Did you mean 'lime'"),
    ],
)
def test_a_mistake_gives_a_message_and_changes_nothing(xaibench, tmp_path, line, words):
    assert words in xaibench(line)[0]
    assert not list(tmp_path.iterdir())


def test_explain_goes_on_past_a_bad_file_and_keeps_equal_stems_apart(xaibench, tmp_path):
    Image.fromarray(skimage.data.chelsea()).save(tmp_path / "photo.png")
    Image.fromarray(skimage.data.coffee()).save(tmp_path / "PHOTO.jpg")
    (tmp_path / "broken.png").write_bytes(b"\x89PNG nothing")
    status, printed = xaibench("explain photo.png broken.png PHOTO.jpg --method saliency --out out")
    assert (status, "broken.png" in printed) == (1, True)
    assert xaibench("explain PHOTO.jpg --method hirescam --out out")[0] == 0
    first, second = (json.loads((tmp_path / "out" / name / "result.json").read_text()) for name in ("photo", "PHOTO-2"))
    assert "cat" in first["class"] or "tabby" in first["class"]
    assert (second["class"], 0 < second["probability"] <= 1) == ("espresso", True)
    assert "espresso" in (tmp_path / "out/PHOTO-2/explanation.html").read_text()
    assert Image.open(tmp_path / "out/PHOTO-2/explanation.png").width > 2 * 224
    assert np.load(tmp_path / "out/photo/saliency.npy").shape == Image.open(tmp_path / "out/photo/saliency.png").size


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("imags = 3", "Did you mean 'images'"),
        ("[lim]", "Did you mean 'lime'"),
        ("[lime]\nsamples = 'many'", "whole number"),
    ],
)
def test_a_study_file_is_checked(tmp_path, text, words):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(UserError, match=words):
        Study.from_toml(tmp_path / "study.toml")


def test_durations():
    assert [parse_duration(text) for text in ("90s", "10m", "1h30m", "1.5 min")] == [90, 600, 5400, 90]


def test_a_report_is_written_without_torch(tmp_path):
    code = "import sys, precompute.share as s, pathlib; s.write_report(None, pathlib.Path('r.html'), '', '', [], True)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], cwd=tmp_path, check=True)
    assert "Glossary" in (tmp_path / "r.html").read_text()
