"""Where a results file lacks something, the way to get it."""

import shlex

import streamlit as st

from xaicore import catalog
from xaicore.data import fetch, locate
from xaicore.findings import verdict
from xaicore.records import Classifier, StoredStudy
from xaicore.store.reader import Results
from xaicore.ui.page import frame, render
from xaicore.verdict import commands


def tests(results: Results, study: StoredStudy) -> None:
    if frame.is_shipped(results.path):
        lines = [commands.COPY_SHIPPED, *commands.to_add_verdict(study)]
    else:
        lines = commands.to_add_verdict(study, results.path.name)
    render.show(verdict.how_to_add(lines))


def audit(results: Results) -> None:
    studies = results.studies(scored=True) or results.studies()
    options = commands.data_and_model_options(studies[0]) if studies else ["--data", "FOLDER", "--model", "…"]
    frame.say("This results file holds no audit yet. Whoever has the images and the model can add one with:", "warning")
    st.code(shlex.join(["xaibench", "audit", *options]), language=None, wrap_lines=True)


def images(classifier: Classifier) -> None:
    name = classifier.dataset
    dataset = catalog.DATASETS.get(name)
    if dataset is None or locate.is_present(name):
        frame.say("This results file was shared without its images, so some pictures cannot be shown.", "warning")
    elif frame.is_shared():
        frame.say(f"The pictures of {dataset.label} are not on this server, so the maps are shown alone.", "warning")
    elif dataset.archive is None:
        how = locate.how_to_get(name)
        frame.say(f"The pictures are not on this machine, so the maps are shown alone. {how}", "warning")
    else:
        frame.say(f"The pictures of {dataset.label} are not on this machine, so the maps are shown alone.", "warning")
        if st.button(f"Download {dataset.label} ({dataset.archive.size})"):
            _download(name)


def _download(dataset: str) -> None:
    bar = st.progress(0.0)

    def show(what: str, done: int, total: int) -> None:
        bar.progress(done / max(1, total), what)

    fetch.fetch(dataset, show)
    st.rerun()
