"""The buttons that hand the findings on.

A button makes its file from what was true when it was last drawn, and a click can come before the next drawing.
So leaving out the images has buttons of its own, and what is typed is read from a record that changes at once.
"""

import tempfile
import threading
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from xaicore import catalog
from xaicore.records import StoredStudy
from xaicore.store import export
from xaicore.store.reader import Results
from xaicore.ui import frame, markup, report, widgets, wording
from xaicore.verdict.analysis import Analysis

_ONE_AT_A_TIME = threading.Lock()


def _copy(results: Results, images: bool) -> bytes:
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
        export.export(results, Path(folder, "copy"), images)
        return Path(folder, "copy").read_bytes()


def _covered(results: Results, shown: StoredStudy) -> list[StoredStudy]:
    """The study on the page first. Someone's own images or model never ride along with a report on other data."""
    others = [
        study
        for study in results.studies(scored=True)
        if study.classifier.dataset == shown.classifier.dataset
        or (study.classifier.dataset in catalog.DATASETS and not study.classifier.own)
    ]
    return sorted(others, key=lambda study: study.id != shown.id)


def _typed() -> dict[str, str]:
    latest: dict[str, str] = st.session_state.setdefault("report", {})

    def keep(name: str) -> None:
        latest[name] = st.session_state[f"report-{name}"]

    with st.container(horizontal=True):
        for name, label, hint, most, width in (
            ("title", "Title of the report", report.TITLE, 200, 380),
            ("note", "Your note", "Optional", 2000, 520),
        ):
            tie: dict[str, Any] = {"key": f"report-{name}", "on_change": partial(keep, name)}
            latest[name] = st.text_input(label, placeholder=hint, max_chars=most, width=width, **tie)
    return latest


def show(results: Results, analysis: Analysis) -> None:
    weights, only, studies = widgets.weights(), widgets.only(), _covered(results, analysis.study)
    typed = _typed()

    def written(images: bool) -> str:
        with _ONE_AT_A_TIME:
            return report.render(results, studies, weights, only, typed["title"], typed["note"], images)

    with st.container(horizontal=True):
        widgets.download("Save report", "report.html", partial(written, True), type="primary")
        widgets.download("Whole results file", "results.duckdb", partial(_copy, results, True), type="secondary")
        widgets.download(
            "Every score (CSV)",
            "all-scores.csv",
            lambda: markup.as_csv(results.scores(analysis.study.id)),
            type="secondary",
        )
    frame.say(f"The report covers: {'; '.join(map(wording.study_name, studies))}.", "note")
    frame.say("For images that may not leave the building, these keep only the heatmaps and the scores:")
    with st.container(horizontal=True):
        widgets.download("Report without images", "report-no-images.html", partial(written, False), type="secondary")
        widgets.download(
            "Results file without images", "results-no-images.duckdb", partial(_copy, results, False), type="secondary"
        )
