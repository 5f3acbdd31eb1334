import csv
import io

import numpy as np
import pytest

from xaicore import drawing
from xaicore.content import (
    Badge,
    Beside,
    Commands,
    Document,
    Entry,
    Figure,
    Figures,
    Finding,
    Link,
    Section,
    Strip,
    Table,
    Text,
    html,
    spreadsheet,
)


@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2", "@cmd", "\t=1", " =1"])
def test_a_spreadsheet_takes_no_name_for_a_formula(name):
    row = [Entry(name), Entry("−0.5", value=-0.5), Entry("–", value=np.nan)]
    table = Table(name="t", header=[Entry(name), Entry("score"), Entry("none")], rows=[row])
    written = spreadsheet.render(table).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(written))) == [[f"'{name}", "score", "none"], [f"'{name}", "-0.5", ""]]


def test_a_csv_keeps_the_small_print():
    table = Table(name="t", header=[Entry("Accuracy")], rows=[[Entry("91.6", "96 px")]])
    assert spreadsheet.render(table).decode("utf-8-sig").splitlines() == ["Accuracy", "91.6 (96 px)"]


def test_html_in_any_part_of_any_block_is_escaped():
    name = '"><script>'
    link = Link(name, name)
    entry = Entry(name, name, link=name, colour=name, alarm=True, badge=Badge(name), further_links=[link])
    pixels = drawing.plain((2, 2))
    figures = Figures([Figure(pixels=pixels, title=name, lines=[name], colour=name, link=name)])
    blocks = [
        Table(name=name, header=[entry] * 3, rows=[[entry] * 3], caption=name, prose=True),
        Beside([(name, figures)]),
        Strip([pixels], name),
        Text(name, link=link),
        Commands(name, [name]),
        Finding(headline=name),
        Finding(headline=name, sentences=[name, name]),
    ]
    page = html.document(Document(title=name, chapters=[[Section(name, blocks, anchor=name)]]))
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_heatmap_is_centred_on_zero():
    colours = drawing.heatmap(np.array([[-2.0, 0, 2]]))[0]
    assert list(map(tuple, colours)) == [drawing.AGAINST, drawing.NEUTRAL, drawing.FOR]
