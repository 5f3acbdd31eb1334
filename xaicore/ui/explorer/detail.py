"""The Detail view: one image, whose superpixels can be switched off."""

from collections.abc import Collection as Many

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from xaicore import drawing
from xaicore.data.sample import Sample
from xaicore.errors import UserError
from xaicore.explorer.collection import Collection, Style
from xaicore.live import jobs
from xaicore.records import LimeRun
from xaicore.ui.content import charts, markup
from xaicore.ui.explorer.overview import POOR_FIT
from xaicore.ui.page import components, frame, state, widgets
from xaicore.verdict.words import plural

_BARS = 5


def _hide(sample: Sample, segments: Many[int]) -> None:
    state.put(image=sample.name, hide=",".join(map(str, sorted(segments))))


def _patches(shown: Collection, sample: Sample, run: LimeRun, hidden: list[int]) -> None:
    subject = (shown.key, sample.name)
    if st.session_state.get("on screen") != (subject, hidden):
        st.session_state["on screen"] = (subject, hidden)
        st.session_state["revision"] = st.session_state.get("revision", 0) + 1

    def clicked(value: dict) -> None:
        st.session_state["on screen"] = (subject, sorted(value["hidden"]))
        _hide(sample, value["hidden"])

    data = {"source": drawing.data_url(shown.picture(sample)), "labels": run.segments.ravel().tolist()}
    components.mount(
        "patches",
        data | {"width": run.segments.shape[1], "hidden": hidden, "revision": st.session_state["revision"]},
        clicked,
    )


def _find_culprit(shown: Collection, sample: Sample, run: LimeRun) -> None:
    with st.spinner("Searching for superpixels whose removal puts the answer right…"):
        found = jobs.SHORT.outcome(lambda job: shown.masker(sample, run, job.watch).culprit(sample.label))
    if found is None:
        frame.say(
            "No culprit was found: no set that was tried, of up to half the image, puts the answer right.",
            "warning",
        )
    else:
        _hide(sample, found)


def _bars(classes: tuple[str, ...], label: int, before: np.ndarray, after: np.ndarray) -> charts.Chart:
    top = dict.fromkeys(
        [label, int(before.argmax()), int(after.argmax()), *np.argsort(-np.maximum(before, after)).tolist()]
    )
    listed = sorted(list(top)[:_BARS], key=lambda index: -before[index])
    rows = [
        (classes[i], kind, chances[i]) for i in listed for kind, chances in (("Original", before), ("Masked", after))
    ]
    kinds = ["Original", "Masked"]
    bars = alt.Chart(pd.DataFrame(rows, columns=["Class", "Picture", "Probability"])).encode(
        alt.X("Probability:Q", scale=alt.Scale(domain=(0, 1.18), nice=False), axis=None),
        alt.Y("Class:N", sort=[classes[index] for index in listed], title=None),
        alt.YOffset("Picture:N", sort=kinds),
    )
    colours = alt.Color(
        "Picture:N",
        scale=alt.Scale(domain=kinds, range=["#F28E2B", "#8E5BD0"]),
        legend=alt.Legend(orient="bottom", title=None, offset=4),
    )
    numbers = bars.mark_text(align="left", dx=3, fontSize=11, color="#7F8694", aria=False).encode(
        text=alt.Text("Probability:Q", format=".0%")
    )
    return alt.layer(bars.mark_bar().encode(colours), numbers).properties(width=300, height=215)


def _images(shown: Collection, sample: Sample, run: LimeRun, style: Style) -> DeltaGenerator:
    """Returns the place of the third image."""
    classes, fit = shown.classifier.classes, style.fit(sample, run).fit
    original, explained, patches = st.container(key="detail-images").columns(3, gap="small")
    original.html(markup.figures([markup.figure(shown.picture(sample), "Original", [sample.name])], "single"))
    drawn = drawing.outlined(shown.drawn(sample, run, style), style.mask(sample, run))
    quality = (
        f"LIME accounts for {fit:.0%} of how the classifier reacts here. Below {POOR_FIT:.0%} is too little to trust."
    )
    title = f"LIME, for {classes[sample.label if style.true_class else run.predicted]}"
    explained.html(markup.figures([markup.figure(drawn, title, [quality])], "single"))
    return patches


def _show(shown: Collection, sample: Sample, run: LimeRun, style: Style, below: DeltaGenerator) -> None:
    classes, count = shown.classifier.classes, int(run.segments.max()) + 1
    usable = sample.pixels is not None and not shown.why_no_model
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Detail**", width="content")
        culprit = st.button(
            "Find the culprit",
            disabled=not usable or run.predicted == sample.label,
            help="For a wrong answer: finds a few superpixels whose removal puts it right.",
        )
        if st.button("Keep only LIME's choice", disabled=not usable):
            _hide(sample, np.unique(run.segments[style.mask(sample, run) <= 0]).tolist())
        if st.button("Reset", disabled=not usable):
            _hide(sample, [])
    with st.container():  # always there, so that what follows keeps its place
        if culprit:
            _find_culprit(shown, sample, run)
    asked = state.get("hide").split(",") if state.get("image") == sample.name and usable else []
    hidden = [segment for segment in range(count) if str(segment) in asked]
    with _images(shown, sample, run, style), st.container(gap=None):
        if usable:
            _patches(shown, sample, run, hidden)
        frame.say(
            "Click a superpixel to switch it off or on. The model gets black where it is hatched."
            if usable
            else shown.why_no_model or "Switching superpixels off needs the picture.",
            "note",
        )
    after = run.probabilities
    with below.container(key="bars"):
        if hidden and sample.pixels is not None:
            with st.spinner("Loading the model…"):
                after = shown.masker(sample, run).without([hidden])[0]
        said = int(after.argmax())
        told = f"With {plural(len(hidden), 'superpixel')} off, the" if hidden else "The"
        st.markdown("**The model's answer**")
        note = (
            f"{told} model says {classes[said]} ({after[said]:.0%}), which is "
            f"{'right' if said == sample.label else 'wrong'}."
        )
        widgets.chart(_bars(classes, sample.label, run.probabilities, after), "probabilities", sample.name, note)


@st.fragment
def show(shown: Collection, sample: Sample, run: LimeRun, style: Style, below: DeltaGenerator) -> None:
    """A fragment, so that a click redraws only this view and the bars in ``below``."""
    try:
        _show(shown, sample, run, style, below)
    except UserError as error:
        frame.complain(str(error))
