"""The buttons that hand the findings on."""

import tempfile
from pathlib import Path

import streamlit as st

from xaicore.store import export
from xaicore.store.reader import Results
from xaicore.ui import markup, report, widgets
from xaicore.verdict import Analysis


def _copy(results: Results, images: bool) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        export.export(results, Path(folder, "copy"), images)
        return Path(folder, "copy").read_bytes()


def show(results: Results, analysis: Analysis) -> None:
    weights, only, study = widgets.weights(), widgets.only(), analysis.study
    with st.container(horizontal=True):
        title = st.text_input(
            "Title of the report", placeholder="Which explanation can be trusted?", max_chars=200, width=380
        )
        note = st.text_input("Your note", placeholder="Optional", max_chars=2000, width=520)
    images = not st.checkbox(
        "Leave out the images", help="For data that may not leave the building. Heatmaps and scores stay."
    )
    with st.container(horizontal=True):
        widgets.download(
            "Save report",
            "report.html",
            lambda: report.render(results, weights, only, study.id, title, note, images),
            type="primary",
        )
        widgets.download("Results file", "results.duckdb", lambda: _copy(results, images), type="secondary")
        widgets.download(
            "Every score (CSV)",
            "all-scores.csv",
            lambda: markup.as_csv(results.scores(study.id)),
            type="secondary",
        )
