"""The Overview: all images of the class in a grid."""

from collections import Counter
from collections.abc import Mapping

import streamlit as st

from xaicore import drawing
from xaicore.data.sample import Sample
from xaicore.explorer.collection import Collection, Style
from xaicore.records import LimeRun
from xaicore.ui.explorer import selection
from xaicore.ui.page import components, frame, state
from xaicore.words import plural

POOR_FIT = 0.3
"""Below this weighted R², LIME's linear model says too little about the classifier to be trusted."""
_TILE_PIXELS = 64


def _mistakes_words(mistakes: int, answered: int, images: int) -> str:
    if not answered:
        return "Mistakes (not known)"
    if answered < images:
        return f"Mistakes ({mistakes} of {answered} known)"
    return f"Mistakes ({mistakes})"


def _pick_images(collection: Collection, answers: Mapping[str, int]) -> list[Sample]:
    samples = collection.samples
    taken_for = Counter(predicted for predicted in answers.values() if predicted != collection.label)
    words = {
        "all": f"All images ({len(samples)})",
        "mistakes": _mistakes_words(taken_for.total(), answered=len(answers), images=len(samples)),
    }
    for label, count in taken_for.most_common():
        words[str(label)] = f"Taken for {collection.classifier.classes[label]} ({count})"
    choice = state.select(
        "Show",
        "show",
        list(words),
        words=words.__getitem__,
        resets=("image", "hide"),
        label_visibility="collapsed",
        width=230,
    )
    if choice == "all":
        return samples
    wanted = set(taken_for) if choice == "mistakes" else {int(choice)}
    return [sample for sample in samples if answers.get(sample.name) in wanted]


def _tile(
    collection: Collection, sample: Sample, predicted: int | None, run: LimeRun | None, style: Style, with_lime: bool
) -> dict[str, str]:
    css_classes = ["tile"]
    facts = []
    if predicted == sample.label:
        css_classes.append("right")
        facts.append("right")
    elif predicted is not None:
        css_classes.append("wrong")
        facts.append(f"taken for {collection.classifier.classes[predicted]}")
    facts.append(f"LIME's fit is {style.fit(sample, run).fit:.0%}" if run else "LIME has not run yet")

    if run and with_lime:
        picture = drawing.outlined(collection.drawn(sample, run, style), style.mask(sample, run), least=1)
        if style.fit(sample, run).fit < POOR_FIT:
            css_classes.append("poor")
    else:
        picture = collection.picture(sample)
    return {
        "name": sample.name,
        "source": drawing.data_url(drawing.thumbnail(picture, _TILE_PIXELS)),
        "classes": " ".join(css_classes),
        "words": f"{sample.name}: {'; '.join(facts)}",
    }


def show(collection: Collection, runs: Mapping[str, LimeRun], style: Style) -> Sample | None:
    """Show the grid, and return the image that is open. At first that is the first mistake."""
    answers = collection.answers()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Overview**", width="content")
        views = {"lime": "With LIME", "original": "Originals"}
        with_lime = state.switch("View", "view", views, label_visibility="collapsed") == "lime"
        samples = {sample.name: sample for sample in _pick_images(collection, answers)}
    if not samples:
        frame.say("There are no such images. Choose another class, or show all images.", "warning")
        return None

    first_mistake = next((name for name in samples if answers.get(name, collection.label) != collection.label), None)
    opened = state.chosen("image", list(samples), first_mistake)
    selected = selection.get([sample.name for sample in collection.samples])
    tiles = []
    for name, sample in samples.items():
        tile = _tile(collection, sample, answers.get(name), runs.get(name), style, with_lime)
        if name == opened:
            tile["classes"] += " selected"
        if selected and name not in selected:
            tile["classes"] += " dim"
        tiles.append(tile)

    with st.container(horizontal=True, vertical_alignment="center"):
        if selected:
            frame.say(f"{plural(len(selected), 'image')} selected in the Summary.")
            st.button("Clear", on_click=selection.clear)
    components.mount("tiles", {"tiles": tiles}, lambda message: state.put(image=message["name"], hide=None))
    frame.say(
        "Blue: the model is right. Red with ×: it is wrong. Grey with ?: LIME fits that "
        "image poorly. Click one to open it.",
        "note",
    )
    return samples[opened]
