"""The choice of a study, and of the methods in it that a page judges and shows."""

from collections.abc import Sequence

import streamlit as st

from xaicore import catalog
from xaicore.errors import UserError
from xaicore.findings import names, wording
from xaicore.findings.view import AT_A_GLANCE, Featured, View
from xaicore.records import StoredStudy
from xaicore.store.reader import Results
from xaicore.ui.page import downloads, frame, state, weights
from xaicore.verdict import variations
from xaicore.verdict.analysis import Analysis
from xaicore.verdict.variations import Neighbours

_LONGEST_NAME_ECHOED = 200


def scored(results: Results, mapped: bool = False) -> list[StoredStudy]:
    studies = results.studies(scored=True, mapped=mapped)
    if studies:
        return studies
    if results.audited():
        raise UserError("This results file holds an audit, under “What it relies on”. 'xaibench run' adds a verdict.")
    raise UserError("This results file has no scores yet. They appear here as 'xaibench run' computes them.")


def pick(studies: Sequence[StoredStudy], default: StoredStudy | None = None, resets: Sequence[str] = ()) -> StoredStudy:
    by_address = {study.address: study for study in studies}
    address = state.select(
        "Images and classifier",
        "study",
        list(by_address),
        default=default.address if default else None,
        words=lambda address: names.of_study(by_address[address]),
        resets=("send", *resets),
        width=380,
    )
    study = by_address[address]
    downloads.about(study.classifier, Study=study.name)
    return study


def note_if_unknown(shown: StoredStudy) -> None:
    asked = state.get("study")
    with st.container():
        if asked and asked != shown.address:
            frame.say(
                f"The link asks for the study “{asked[:_LONGEST_NAME_ECHOED]}”, which this results file has no scores "
                f"of. This is {names.of_study(shown)} instead.",
                "warning",
            )


def judged_methods() -> tuple[str, ...] | None:
    """Return the methods that the reader has limited the findings to, or None for all."""
    return catalog.PAPER_METHODS if state.get("methods") == "paper" else None


def pick_analysis(results: Results) -> Analysis:
    studies = scored(results)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        study = pick(studies)
        state.switch(
            "Methods",
            "methods",
            {"all": "All methods", "paper": "The paper's five"},
            help="The published study that this benchmark follows had five methods. See How it works.",
        )
        analysis = frame.analysis(results, study, judged_methods())
        with st.container(width=460):
            frame.say(wording.subject(analysis), "note")
    note_if_unknown(study)
    return analysis


def neighbours(results: Results, study: StoredStudy) -> Neighbours:
    others = variations.neighbours(study, results.studies(scored=True))
    return Neighbours(analyses=[frame.analysis(results, other, judged_methods()) for other in others])


def featured() -> Featured:
    return Featured(picks=state.get("picks").split(","), whole=state.get("whole") == "1")


def pick_featured(among: Sequence[str]) -> None:
    """Let the reader pick methods out, where there are too many to take in at a glance."""
    methods = [name for name in among if name not in catalog.CONTROLS]
    if len(methods) <= AT_A_GLANCE:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        state.several(
            "Methods to pick out",
            "picks",
            methods,
            words=catalog.label,
            placeholder="Pick out your own favourites",
            label_visibility="collapsed",
            width=300,
        )
        state.toggle(f"Show all {len(methods)} methods", "whole", default=False)


def view(study: StoredStudy) -> View:
    def to_gallery(method: str, metric: str) -> str:
        return state.link("gallery", study=study.address, method=method, metric=metric)

    return View(weights=weights.chosen(), featured=featured(), link=to_gallery)
