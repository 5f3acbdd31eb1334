"""The Overview: all images of the class in a grid."""

from collections import Counter
from collections.abc import Mapping

import streamlit as st

from xaicore import drawing
from xaicore.data.sample import Sample
from xaicore.explorer.collection import Collection, Style
from xaicore.records import LimeRun
from xaicore.ui.explorer import summary
from xaicore.ui.page import components, frame, state
from xaicore.verdict.words import plural

POOR_FIT = 0.3
_SIDE = 64


def filtered(shown: Collection, answers: Mapping[str, int]) -> list[Sample]:
    classes = shown.classifier.classes
    wrong = Counter(said for said in answers.values() if said != shown.label)
    known = "" if len(answers) == len(shown.samples) else f" of {len(answers)} known"
    mistakes = f"Mistakes ({wrong.total()}{known})" if answers else "Mistakes (not known)"
    words = {"all": f"All images ({len(shown.samples)})", "mistakes": mistakes}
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
    return [s for s in shown.samples if choice == "all" or answers.get(s.name) in wanted]


def _tile(
    shown: Collection, sample: Sample, said: int | None, run: LimeRun | None, style: Style, with_lime: bool
) -> dict[str, str]:
    image, classes, words = drawing.thumbnail(shown.picture(sample), _SIDE), "tile", []
    if said is not None:
        classes += " right" if said == sample.label else " wrong"
        words.append("right" if said == sample.label else f"taken for {shown.classifier.classes[said]}")
    words.append(f"LIME's fit is {style.fit(sample, run).fit:.0%}" if run else "LIME has not run yet")
    if run and with_lime:
        image = drawing.thumbnail(drawing.outlined(shown.drawn(sample, run, style), style.mask(sample, run), 1), _SIDE)
        classes += " poor" * (style.fit(sample, run).fit < POOR_FIT)
    told = f"{sample.name}: {'; '.join(words)}"
    return {"name": sample.name, "source": drawing.data_url(image), "classes": classes, "words": told}


def show(shown: Collection, runs: Mapping[str, LimeRun], style: Style, brushed: set[str] | None) -> Sample | None:
    """Returns the selected image. At first that is the first mistake."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Overview**", width="content")
        view = state.switch(
            "View", "view", {"lime": "With LIME", "original": "Originals"}, label_visibility="collapsed"
        )
        samples = filtered(shown, answers := shown.answers())
    if not samples:
        frame.say("There are no such images. Choose another class, or show all images.", "warning")
        return None
    mistakes = (sample.name for sample in samples if answers.get(sample.name, shown.label) != shown.label)
    selected = state.chosen("image", [sample.name for sample in samples], next(mistakes, None))
    tiles = [_tile(shown, s, answers.get(s.name), runs.get(s.name), style, view == "lime") for s in samples]
    for tile in tiles:
        tile["classes"] += " selected" * (tile["name"] == selected) + " dim" * (
            brushed is not None and tile["name"] not in brushed
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        if brushed is not None:
            frame.say(f"{plural(len(brushed), 'image')} selected in the Summary.")
            st.button("Clear", on_click=summary.clear)
    components.mount("tiles", {"tiles": tiles}, lambda value: state.put(image=value["name"], hide=None))
    frame.say(
        "Blue: the model is right. Red with ×: it is wrong. Grey with ?: LIME fits that "
        "image poorly. Click one to open it.",
        "note",
    )
    return next(sample for sample in samples if sample.name == selected)
