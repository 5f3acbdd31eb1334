"""The Overview: all images of the class in a grid."""

from collections import Counter
from collections.abc import Mapping

import streamlit as st

from xaicore import drawing
from xaicore.live.collection import Collection, Style
from xaicore.records import LimeRun, Sample
from xaicore.ui import components, frame, state

POOR_FIT = 0.3
_SIDE = 64


def filtered(shown: Collection, runs: Mapping[str, LimeRun]) -> list[Sample]:
    classes = shown.classifier.classes
    wrong = Counter(run.predicted for run in runs.values() if run.predicted != shown.label)
    words = {"all": f"All images ({len(shown.samples)})", "mistakes": f"Mistakes ({wrong.total()})"}
    words |= {str(label): f"Taken for {classes[label]} ({count})" for label, count in wrong.most_common()}
    choice = state.select(
        "Show",
        "show",
        list(words),
        words=words.__getitem__,
        resets=("image", "hide"),
        label_visibility="collapsed",
        width=230,
    )
    wanted = set(wrong) if choice == "mistakes" else {label for label in wrong if str(label) == choice}
    return [s for s in shown.samples if choice == "all" or (s.name in runs and runs[s.name].predicted in wanted)]


def _tile(shown: Collection, sample: Sample, run: LimeRun | None, style: Style, with_lime: bool) -> dict[str, str]:
    image, classes, words = (
        drawing.thumbnail(shown.picture(sample), _SIDE),
        "tile",
        f"{sample.name}: LIME has not run yet",
    )
    if run:
        right, fit = run.predicted == sample.label, style.fit(sample, run).fit
        classes += " right" if right else " wrong"
        words = (
            f"{sample.name}: "
            f"{'right' if right else 'taken for ' + shown.classifier.classes[run.predicted]}; LIME's fit is {fit:.0%}"
        )
        if with_lime:
            image = drawing.thumbnail(
                drawing.outlined(shown.drawn(sample, run, style), style.mask(sample, run), 1), _SIDE
            )
            classes += " poor" * (fit < POOR_FIT)
    return {"name": sample.name, "source": drawing.data_url(image), "classes": classes, "words": words}


def show(shown: Collection, runs: Mapping[str, LimeRun], style: Style, brushed: set[str] | None) -> Sample | None:
    """Returns the selected image. At first that is the first mistake."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Overview**", width="content")
        view = state.switch(
            "View", "view", {"lime": "With LIME", "original": "Originals"}, label_visibility="collapsed"
        )
        samples = filtered(shown, runs)
    if not samples:
        frame.say("There are no such images. Choose another class, or show all images.", "warning")
        return None
    mistakes = (
        sample.name for sample in samples if sample.name in runs and runs[sample.name].predicted != sample.label
    )
    selected = state.chosen("image", [sample.name for sample in samples], next(mistakes, None))
    tiles = [_tile(shown, sample, runs.get(sample.name), style, view == "lime") for sample in samples]
    for tile in tiles:
        tile["classes"] += " selected" * (tile["name"] == selected) + " dim" * (
            brushed is not None and tile["name"] not in brushed
        )
    components.mount("tiles", {"tiles": tiles}, lambda value: state.put(image=value["name"], hide=None))
    frame.say(
        "Blue: the model is right. Red with ×: it is wrong. Grey with ?: LIME fits that "
        "image poorly. Click one to open it.",
        "note",
    )
    return next(sample for sample in samples if sample.name == selected)
