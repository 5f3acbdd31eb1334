"""A reader's own suspicion: a box on any image, put to the audit's test."""

import shlex

import streamlit as st

from xaicore import drawing
from xaicore.content import Commands
from xaicore.errors import UserError
from xaicore.findings import cues
from xaicore.live import jobs, models
from xaicore.records import Classifier, CueResult
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.page import components, frame, offers, render, state

_MOST_IMAGES_OFFERED = 100


def _tested(results: Results, classifier: Classifier, image: str, box: list[float]) -> CueResult:
    question = (classifier.id, image, box)
    last_question, last_cue = st.session_state.get("box test", (None, None))
    if question == last_question:
        return last_cue

    def work(job: jobs.Job) -> CueResult:
        from xaicore.live import own_box  # browsing the audit needs no torch

        return own_box.test(results, classifier, image, box, job.watch)

    with st.spinner("Pasting your box on other images, and asking the model…"):
        cue = jobs.SHORT.outcome(work)
    st.session_state["box test"] = (question, cue)
    return cue


def show(results: Results, classifier: Classifier, label: int) -> None:
    names = results.image_names(classifier.id, label)[:_MOST_IMAGES_OFFERED]
    why_no_model = models.why_absent(results, classifier)
    if why_no_model or not names:
        frame.say(why_no_model or "This file holds no image of this class.", "note")
        return

    box = state.box("box")
    left, right = st.columns([1, 3], gap="large")
    with left:
        image = state.select("Image", "image", names, resets=("box",))
        (sample,) = previews.attach(classifier, results.samples(classifier.id, [image]))
        if sample.pixels is None:
            offers.images(classifier)
            return
        source = drawing.data_url(drawing.picture(sample.pixels, classifier.preprocessor.display))
        components.mount("cover", {"source": source, "box": box}, lambda message: state.put_box("box", message["box"]))
    with right:
        if box is None:
            frame.say("Drag a box around anything that you suspect, or tap its two corners.")
            return
        try:
            cue = _tested(results, classifier, image, box)
        except UserError as error:
            frame.complain(str(error))
        else:
            option = shlex.join(["--cue", f"{image}@{','.join(f'{share:.3f}' for share in box)}"])
            repair = [Commands("If it does not belong to the class, give “xaibench repair”:", [option])]
            render.show(cues.of_box(classifier, label, cue), *(repair if cue.moves else ()))
