"""The buttons that hand the findings on. Each sends the studies that are named above it, and no other."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from xaicore import catalog
from xaicore.content import spreadsheet
from xaicore.findings import cues, names
from xaicore.records import StoredStudy
from xaicore.sending import report, scores
from xaicore.store import export
from xaicore.store.reader import Results
from xaicore.ui.page import components, downloads, frame, state, studies, weights
from xaicore.verdict.audits import Audit
from xaicore.words import joined

_ONE_AT_A_TIME = threading.Lock()
_TITLE = "report-title"
_NOTE = "report-note"


def for_study(results: Results, study: StoredStudy) -> None:
    typed = _title_and_note()
    sent = [study, *_pick_further(results, study)]
    as_csv = partial(scores.as_csv, results, study, downloads.topic().facts)
    _buttons(
        results,
        sent,
        typed,
        every_score=partial(as_csv, images=True),
        scores_without_images=partial(as_csv, images=False),
    )


def for_audits(results: Results, group: Sequence[Audit]) -> None:
    every_study = results.studies()
    sent = [study for audit in group for study in every_study if study.classifier.id == audit.classifier.id]
    facts = {"Dataset": catalog.dataset_label(group[0].classifier.dataset)}
    _buttons(
        results, sent, _title_and_note(), every_score=lambda: spreadsheet.render(cues.of_every_class(group), facts)
    )


def _title_and_note() -> dict[str, str]:
    """Ask for both. They stay out of the address, and outlast a visit to another page."""
    typed: dict[str, str] = st.session_state.setdefault("typed", {_TITLE: "", _NOTE: ""})

    def field(label: str, key: str, longest: int, width: int) -> None:
        def keep() -> None:
            typed[key] = st.session_state[key]

        st.session_state.setdefault(key, typed[key])
        typed[key] = st.text_input(
            label, placeholder="Optional", max_chars=longest, width=width, key=key, on_change=keep
        )

    with st.container(horizontal=True):
        field("Title of the report", _TITLE, longest=200, width=380)
        field("Your note", _NOTE, longest=2000, width=520)
    return dict(typed)


def _pick_further(results: Results, shown: StoredStudy) -> list[StoredStudy]:
    others = {study.id: study for study in results.studies(scored=True) if study.id != shown.id}
    if not others:
        return []
    picked = state.several(
        "Add other studies",
        "send",
        list(others),
        words=lambda key: names.of_study(others[key]),
        placeholder="None",
        width=916,
    )
    return [others[key] for key in picked]


def _results_file(results: Results, sent: Sequence[StoredStudy], images: bool) -> bytes:
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        export.export(results, copy, images, studies=sent)
        return copy.read_bytes()


def _buttons(
    results: Results,
    sent: Sequence[StoredStudy],
    typed: dict[str, str],
    *,
    every_score: Callable[[], bytes],
    scores_without_images: Callable[[], bytes] | None = None,
) -> None:
    # A file is made in another thread, which cannot read the reader's choices. So they are read here.
    as_on_the_page = partial(
        report.render,
        results,
        sent,
        weights.chosen(),
        only=studies.judged_methods(),
        featured=studies.featured(),
        title=typed[_TITLE],
        note=typed[_NOTE],
    )

    def report_file(images: bool) -> bytes:
        with _ONE_AT_A_TIME:
            return as_on_the_page(images=images).encode(errors="replace")

    results_file = partial(_results_file, results, sent)
    offer = partial(downloads.button, kind="secondary")
    frame.say(f"The report and the results file hold only: {joined(map(names.of_study, sent))}.", "note")
    with st.container(key="sending"):
        with st.container(horizontal=True):
            downloads.button("Save report", "report.html", partial(report_file, images=True), kind="primary")
            offer("Results file", "results.duckdb", partial(results_file, images=True))
            offer("Every score (CSV)", "all-scores.csv", every_score)
        frame.say(
            "For images that may not leave the building, these keep the scores and the names of the dataset, its "
            "classes and the model. They hold no picture or heatmap of your images, and number them. "
            "Only generated scenes are still shown."
        )
        with st.container(horizontal=True):
            offer("Report without images", "report-no-images.html", partial(report_file, images=False))
            offer("Results file without images", "results-no-images.duckdb", partial(results_file, images=False))
            if scores_without_images:
                offer("Scores without images (CSV)", "scores-no-images.csv", scores_without_images)
    components.mount("hold", {"typed": typed})
