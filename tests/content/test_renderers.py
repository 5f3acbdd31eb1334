"""What every finding gets from the renderers, tried on one that no builder makes."""

import base64
import io
import re
from dataclasses import replace

import pytest
from PIL import Image

from tests import cubes
from xaicore import drawing
from xaicore.content import (
    Beside,
    Chart,
    Columns,
    Entry,
    Figure,
    Figures,
    Finding,
    FromImages,
    Section,
    Stacking,
    Strip,
    Table,
    Text,
    html,
    spreadsheet,
    text,
)

WIDE = drawing.plain((32, 96))
FIGURES = Figures([Figure(pixels=WIDE, title="A duplicate")])
TABLE = Table(
    name="duplicates",
    header=[Entry("Class"), Entry("Share", "training"), Entry("Share", "test")],
    rows=[[Entry("cat"), Entry("12%", value=0.123, more={"images": 3}), Entry("50%", value=0.5, more={"images": 9})]],
    caption="Fewer is better.",
)


def lines(table):
    return spreadsheet.render(table).decode("utf-8-sig").splitlines()


def never():
    raise AssertionError("This was drawn.")


def test_plain_text_has_the_sentences_and_the_table_and_draws_nothing():
    finding = Finding(
        subject="Check of scenes",
        headline="Some images are there twice.",
        sentences=["Most are cats."],
        evidence=[Columns([[Chart(name="c", title="", draw=never)], [FromImages(cubes.CLASSIFIER, never, never)]])],
        details=[Section("By class", [TABLE], folded=True)],
    )
    assert text.render([finding]).splitlines() == [
        "Check of scenes: Some images are there twice.",
        "  Most are cats.",
        "By class",
        "Class  Share (training)  Share (test)",
        "cat                 12%           50%",
        "Fewer is better.",
    ]


def test_a_spreadsheet_gets_the_values_under_headings_that_tell_them_apart():
    assert lines(TABLE) == [
        "Class,Share (training),Share (training): images,Share (test),Share (test): images,How to read this",
        "cat,0.123,3,0.5,9,Fewer is better.",
    ]
    assert lines(replace(TABLE, caption="", stacking=Stacking(column="Split", value="Share"))) == [
        "Class,Split,Share,images",
        "cat,Share (training),0.123,3",
        "cat,Share (test),0.5,9",
    ]


@pytest.mark.parametrize(("dataset", "leaves"), [("scenes", False), ("ucmerced", False), ("planted", True)])
def test_without_images_only_generated_scenes_are_drawn(dataset, leaves):
    pictures = FromImages(replace(cubes.CLASSIFIER, dataset=dataset), lambda: [FIGURES], lambda: [Text("Left out.")])
    in_a_table = Table(name="t", header=[Entry("Cue")], rows=[[Entry("Tag", pictures=pictures)]])
    for block in (pictures, in_a_table, Finding(headline="", evidence=[Section("", [Columns([[pictures], []])])])):
        assert "<img" in html.render([block])
        page = html.render([block], with_images=False)
        assert ("<img" in page, "Left out." in page) == (leaves, not leaves)


@pytest.mark.parametrize(
    "block", [FIGURES, Beside([("A model", FIGURES)]), Strip([WIDE], "A tag"), FromImages(None, lambda: [FIGURES])]
)
def test_a_picture_of_unknown_origin_stays_home(block):
    assert "<img" in html.render([block])
    assert html.render([block], with_images=False) == ""


def test_a_picture_keeps_its_proportions():
    encoded = re.search(r'base64,([^"]+)', html.render([FIGURES]))[1]
    assert Image.open(io.BytesIO(base64.b64decode(encoded))).size == (96, 32)
