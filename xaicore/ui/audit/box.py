"""A reader's own suspicion: a box on any image, put to the audit's test."""

import streamlit as st

from xaicore import drawing
from xaicore.errors import UserError
from xaicore.live import jobs, models
from xaicore.records import Classifier, CueResult
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.content import audits, markup
from xaicore.ui.page import components, frame, state, widgets
from xaicore.verdict.reliance import share


def _tested(results: Results, classifier: Classifier, image: str, box: list[float]) -> CueResult:
    key = (classifier.id, image, box)
    if (kept := st.session_state.get("box test")) and kept[0] == key:
        return kept[1]

    def work(job: jobs.Job) -> CueResult:
        from xaicore.live import own_box  # browsing the audit needs no torch

        return own_box.test(results, classifier, image, box, job.watch)

    with st.spinner("Pasting your box on other images, and asking the model…"):
        st.session_state["box test"] = key, (found := jobs.SHORT.outcome(work))
    return found


def _told(cue: CueResult, name: str) -> str:
    told = f"Pasted on other images, your box makes the model call {share(cue.flips.share)} of them “{name}”. "
    told += f"The strongest other regions turn {share(cue.control_flips.share)}, so it "
    told += "moves the answer far more than they do." if cue.moves else "does not stand out."
    without, with_it = share(cue.found_without.share), share(cue.found_with.share)
    covered = f" With that place covered, it finds {without} of “{name}” images, in place of {with_it}."
    return told + covered * bool(cue.found_with.images)


def show(results: Results, classifier: Classifier, label: int) -> None:
    names = results.image_names(classifier.id, label)[:100]
    if reason := models.why_absent(results, classifier) or ("" if names else "This file holds no image of this class."):
        frame.say(reason, "note")
        return
    left, right = st.columns([1, 3], gap="large")
    with left:
        image = state.select("Image", "image", names, resets=("box",))
        (sample,) = previews.attach(classifier, results.samples(classifier.id, [image]))
        if sample.pixels is None:
            widgets.offer_images(classifier)
            return
        data = {
            "source": drawing.data_url(drawing.picture(sample.pixels, classifier.preprocessor.display)),
            "box": (box := state.numbers("box", 4)),
        }
        components.mount("cover", data, lambda value: state.put(box=",".join(f"{part:.3f}" for part in value["box"])))
    with right:
        if box is None:
            frame.say("Drag a box around anything that you suspect, or tap its two corners.")
            return
        try:
            cue = _tested(results, classifier, image, box)
        except UserError as error:
            frame.complain(str(error))
            return
        st.html(
            markup.paragraph(_told(cue, classifier.classes[label]), "verdict") + audits.tests(cue, classifier.classes)
        )
