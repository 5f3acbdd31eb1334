"""A saved explanation keeps what its page shows."""

import json
import re

import numpy as np
import pytest
from PIL import Image

import xaicore
from precompute.explain import Wishes, explain_files
from tests import toys
from xaicore import drawing
from xaicore.config import ModelOptions
from xaicore.drawing import labelled
from xaicore.findings.explanation import Explained
from xaicore.live.side_by_side import Request, SideBySide, with_control
from xaicore.sending import explanation

WARNING = "no better than noise here"


@pytest.fixture
def covered():
    model = xaicore.load("tests.toys:by_colour", size=32, classes=toys.COLOURS)
    photo, _ = toys.picture("red", 0)
    current = SideBySide(model, photo, box=(0, 0, 0.3, 0.3))
    requests = [Request("occlusion", current.predicted)]
    current.explain(with_control(requests))
    return Explained(name="red.png", whole=SideBySide(model, photo), current=current, requests=requests)


def test_the_page_keeps_the_warnings_and_the_uncovered_photo(covered):
    covered.current.score(with_control(covered.requests))
    page = explanation.as_html(covered).decode()
    assert drawing.data_url(covered.whole.picture) in page
    assert drawing.data_url(drawing.outlined(covered.current.picture, covered.current.covered)) in page
    assert (page.count(WARNING), page.count(">better than noise<")) == (1, 1)
    assert "not tested" not in page


def test_the_picture_keeps_both_too(covered, monkeypatch):
    covered.current.score(with_control(covered.requests))
    monkeypatch.setattr(labelled, "sheet", lambda headline, panels, notes: (panels, notes))
    panels, notes = explanation.as_png(covered)
    assert [title for _, title, _ in panels] == ["The image", "What the model saw", "Occlusion"]
    assert np.array_equal(panels[0][0], covered.whole.picture)
    assert WARNING in " ".join(notes)


def test_a_map_that_has_not_been_tested_is_said_to_be(covered):
    assert "Occlusion was not tested against noise" in explanation.as_html(covered).decode()


def test_the_command_tests_its_maps_too_and_keeps_a_wide_image_wide(tmp_path):
    Image.fromarray(np.hstack([toys.picture("red", 0)[0], toys.picture("red", 1)[0]])).save(tmp_path / "wide.png")
    options = ModelOptions(size=(32, 64), classes=toys.COLOURS)
    status = explain_files(
        [tmp_path / "wide.png"], tmp_path, Wishes(methods=["occlusion"]), "tests.toys:by_colour", options, None, "cpu"
    )
    folder = tmp_path / "wide"
    assert status == 0
    page = (folder / "explanation.html").read_text(encoding="utf-8")
    assert re.findall(r"</i>([^<]+)</th><td>[^<]+<small>[^<]*better than noise", page) == [
        "Occlusion",
        "Random (control)",
    ]
    assert list(json.loads((folder / "result.json").read_bytes())["methods"]) == ["occlusion"]
    assert sorted(file.name for file in folder.iterdir()) == [
        "explanation.html",
        "explanation.png",
        "input.png",
        "occlusion-original.png",
        "occlusion.npy",
        "occlusion.png",
        "result.json",
    ]
    assert Image.open(folder / "occlusion.png").size == (64, 32)
