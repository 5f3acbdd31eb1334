"""The explorer's work in the background: running LIME where it is missing, and asking for the model's answers."""

import shlex

import streamlit as st

from xaicore import catalog
from xaicore.explorer import IMAGES, SAMPLES
from xaicore.explorer.collection import Collection
from xaicore.findings import names
from xaicore.live import jobs, models
from xaicore.ui.page import frame, offers
from xaicore.verdict import commands
from xaicore.words import plural

_IMAGES_BETWEEN_REDRAWS = 3
_SECONDS_BETWEEN_UPDATES = 1.5
_PATIENCE_SECONDS = 10
"""The model is no longer asked for answers that nobody has waited for so long."""


def is_running(collection: Collection) -> bool:
    job = jobs.EXECUTING.find(collection.key)
    return job is not None and job.running


def button(collection: Collection) -> None:
    missing = collection.missing()
    if missing:
        hint = "Runs LIME on the images that do not have it yet."
    elif len(collection.runs()) == len(collection.samples):
        hint = "LIME has run on all these images."
    else:
        hint = "LIME needs the pictures, which are not here."
    can_start = missing and not is_running(collection) and not collection.why_no_model
    if st.button("Execute", type="primary", disabled=not can_start, help=hint):
        classifier = collection.classifier
        title = f"“{classifier.classes[collection.label]}” ({names.of_classifier(classifier)})"
        jobs.EXECUTING.submit(lambda job: collection.execute(job.progress), name=collection.key, title=title)


def _progress(collection: Collection, job: jobs.Job) -> None:
    runs_drawn = len(collection.runs())
    ahead = jobs.EXECUTING.ahead_of(job)

    @st.fragment(run_every=_SECONDS_BETWEEN_UPDATES)
    def bar() -> None:
        runs = len(collection.runs())
        queue_has_moved = jobs.EXECUTING.ahead_of(job) is not ahead
        if not job.running or queue_has_moved or runs >= runs_drawn + _IMAGES_BETWEEN_REDRAWS:
            st.rerun()
        if ahead:
            frame.say(f"Waiting for LIME on {ahead.title}, which is {ahead.share:.0%} done{ahead.left}.")
        else:
            images = len(collection.samples)
            frame.say(f"{job.what}: {runs} of {images} images{job.left}. It goes on if you leave this page.")
        st.progress(job.share)

    # The buttons stand outside what redraws itself, where no click on them is lost.
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            bar()
        st.button("Stop", key="stop", on_click=job.stop)
        if ahead:
            st.button("Stop that one", key="stop-other", on_click=ahead.stop, help="It keeps what it has done.")


def _offer_more_images(collection: Collection) -> None:
    studies = [study for study in collection.results.studies() if study.classifier.id == collection.classifier.id]
    options = commands.data_and_model_options(studies[0]) if studies else ["…"]
    frame.say(
        f"The results file holds {plural(len(collection.samples), 'image')} of this class. For up to {IMAGES}, run: "
        f"xaibench lime {shlex.join(options)}",
        "note",
    )


def status(collection: Collection) -> None:
    job = jobs.EXECUTING.find(collection.key)
    missing = len(collection.missing())
    if job and job.running:
        _progress(collection, job)
    elif missing and job and job.error:
        frame.complain(job.error)
    elif missing and collection.why_no_model:
        frame.say(collection.why_no_model, "warning")
    elif missing:
        frame.say(
            f"Press Execute to run LIME on {plural(missing, 'image')}, at {SAMPLES} runs of the model each. "
            "It says at once how long that takes, and keeps its work if you stop it.",
            "warning",
        )
    elif any(sample.pixels is None for sample in collection.samples):
        offers.images(collection.classifier)
    if collection.classifier.dataset not in catalog.DATASETS and len(collection.samples) < IMAGES:
        _offer_more_images(collection)


def ask_for_answers(collection: Collection) -> None:
    """Ask the model which images it gets right, where the file does not tell. That needs no LIME."""
    if not collection.unanswered():
        return
    name = f"answers {collection.key}"
    earlier = jobs.SHORT.find(name)
    if earlier and earlier.error:
        frame.complain(earlier.error)
        return
    classifier = collection.classifier
    has_weights = not classifier.trained or models.is_downloaded(classifier.model)
    was_asked = earlier is not None and earlier.running
    if has_weights or was_asked or st.button("Show right and wrong answers", help="Downloads the model's weights."):
        job = jobs.SHORT.submit(lambda job: collection.answer(job.watch), _PATIENCE_SECONDS, name)
        frame.say("Asking the model which of these images it gets right…", "note")
        frame.redraw_when(lambda: not job.running, seconds=1)
