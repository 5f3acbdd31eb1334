"""Blocks on a page: the HTML of the saved files, with live charts, download buttons and the page's controls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from xaicore.content import (
    Block,
    Chart,
    Columns,
    Commands,
    Controls,
    Finding,
    Section,
    Table,
    Text,
    charts,
    html,
    spreadsheet,
)
from xaicore.ui.page import downloads

ControlsByPlace = Mapping[Controls, Callable[[], None]]

_NEEDS_STREAMLIT = Chart | Columns | Commands | Controls | Finding | Section | Table


def show(*blocks: Block, controls: ControlsByPlace | None = None) -> None:
    # The container is there even if it is empty, so that the widgets after it keep their place and their state.
    with st.container():
        _blocks(blocks, controls or {})


def _blocks(blocks: Sequence[Block], controls: ControlsByPlace) -> None:
    for block in blocks:
        _block(block, controls)


def _block(block: Block, controls: ControlsByPlace) -> None:
    match block:
        case Finding():
            _finding(block, controls)
        case Table():
            table(block)
        case Chart():
            chart(block)
        case Commands():
            static(Text(block.introduction))
            st.code("\n".join(block.lines), language=None, wrap_lines=True)
        case Section(folded=True):
            with st.expander(block.title):
                _blocks(block.blocks, controls)
        case Section():
            st.subheader(block.title, anchor=block.anchor or False)
            _blocks(block.blocks, controls)
        case Columns():
            for column, blocks in zip(st.columns(block.widths, gap=block.gap), block.columns, strict=True):
                with column:
                    _blocks(blocks, controls)
        case Controls():
            if block in controls:
                controls[block]()
        case _:
            static(block)


def _html(markup: str) -> None:
    if markup:
        st.html(markup)


def static(*blocks: Block) -> None:
    """Show blocks as one piece of HTML, with no button and no gap between them."""
    _html(html.render(blocks))


def _finding(finding: Finding, controls: ControlsByPlace) -> None:
    if any(isinstance(block, _NEEDS_STREAMLIT) for block in finding.evidence):
        _html(html.summary(finding))
        _blocks(finding.evidence, controls)
        _html(html.further_sentences(finding))
    else:
        static(replace(finding, details=()))
    _blocks(finding.details, controls)


def table(block: Table, general: bool = False) -> None:
    """Show a table with its CSV button. A ``general`` one is not about the page's topic alone."""
    as_csv = partial(spreadsheet.render, block, downloads.topic(general).facts)
    with st.container(gap=None):
        static(block)
        downloads.button("CSV", f"{block.name}.csv", as_csv, general=general)


def chart(block: Chart, **options: Any) -> None:
    """Show a chart with its buttons. The options go to ``st.altair_chart``."""
    drawn = block.draw()
    titled = partial(charts.titled, drawn, block.title, [downloads.topic().words, block.note])
    with st.container(gap=None, key=block.name):
        st.altair_chart(drawn, width="stretch" if block.stretches else "content", **options)
        if block.note:
            static(Text(block.note, "note"))
        with st.container(horizontal=True):
            downloads.button("SVG", f"{block.name}.svg", lambda: charts.svg(titled()))
            downloads.button("PNG", f"{block.name}.png", lambda: charts.png(titled()))
