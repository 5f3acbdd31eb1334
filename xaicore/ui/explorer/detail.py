"""The Detail view: one image, whose superpixels can be switched off."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from xaicore import drawing
from xaicore.content import Chart, Figure, Figures
from xaicore.data.sample import Sample
from xaicore.errors import UserError
from xaicore.explorer.collection import Collection, Style
from xaicore.findings.charts import INK
from xaicore.live import jobs
from xaicore.records import LimeRun
from xaicore.ui.explorer.overview import POOR_FIT
from xaicore.ui.page import components, frame, render, state
from xaicore.words import plural

_CLASSES_CHARTED = 5


def _bars(class_names: Sequence[str], label: int, before: np.ndarray, after: np.ndarray) -> Any:
    likeliest = np.argsort(-np.maximum(before, after)).tolist()
    notable = list(dict.fromkeys([label, int(before.argmax()), int(after.argmax()), *likeliest]))
    charted = sorted(notable[:_CLASSES_CHARTED], key=lambda index: -before[index])
    pictures = {"Original": before, "Masked": after}
    rows = [(class_names[index], picture, pictures[picture][index]) for index in charted for picture in pictures]

    chart = alt.Chart(pd.DataFrame(rows, columns=["Class", "Picture", "Probability"])).encode(
        alt.X("Probability:Q", scale=alt.Scale(domain=(0, 1.18), nice=False), axis=None),
        alt.Y("Class:N", sort=[class_names[index] for index in charted], title=None),
        alt.YOffset("Picture:N", sort=list(pictures)),
    )
    colours = alt.Color(
        "Picture:N",
        scale=alt.Scale(domain=list(pictures), range=["#F28E2B", "#8E5BD0"]),
        legend=alt.Legend(orient="bottom", title=None, offset=4),
    )
    numbers = chart.mark_text(align="left", dx=3, fontSize=11, color=INK, aria=False)
    return alt.layer(
        chart.mark_bar().encode(colours),
        numbers.encode(text=alt.Text("Probability:Q", format=".0%")),
    ).properties(width=300, height=215)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Detail:
    collection: Collection
    sample: Sample
    run: LimeRun
    style: Style

    def show(self, bars: DeltaGenerator) -> None:
        why_no_model = self.collection.why_no_model
        can_ask_model = self.sample.pixels is not None and not why_no_model
        self._buttons(can_ask_model)
        hidden = self._hidden() if can_ask_model else []

        original, explained, superpixels = st.container(key="detail-images").columns(3, gap="small")
        with original:
            figure = Figure(pixels=self.collection.picture(self.sample), title="Original", lines=[self.sample.name])
            render.static(Figures([figure], "single"))
        with explained:
            render.static(Figures([self._lime_figure()], "single"))
        with superpixels, st.container(gap=None):
            if can_ask_model:
                self._superpixels(hidden)
                frame.say(
                    "Click a superpixel to switch it off or on. The model gets black where it is hatched.", "note"
                )
            else:
                frame.say(why_no_model or "Switching superpixels off needs the picture.", "note")
        with bars.container(key="bars"):
            self._answer(hidden)

    def _hidden(self) -> list[int]:
        if state.get("image") != self.sample.name:
            return []
        asked = state.get("hide").split(",")
        return [segment for segment in range(int(self.run.segments.max()) + 1) if str(segment) in asked]

    def _hide(self, segments: Iterable[int]) -> None:
        state.put(image=self.sample.name, hide=",".join(map(str, sorted(segments))))

    def _buttons(self, can_ask_model: bool) -> None:
        is_right = self.run.predicted == self.sample.label
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("**Detail**", width="content")
            wants_culprit = st.button(
                "Find the culprit",
                disabled=is_right or not can_ask_model,
                help="For a wrong answer: finds a few superpixels whose removal puts it right.",
            )
            if st.button("Keep only LIME's choice", disabled=not can_ask_model):
                not_chosen = self.style.mask(self.sample, self.run) <= 0
                self._hide(np.unique(self.run.segments[not_chosen]).tolist())
            if st.button("Reset", disabled=not can_ask_model):
                self._hide([])
        with st.container():  # always there, so that what follows keeps its place
            if wants_culprit:
                self._find_culprit()

    def _find_culprit(self) -> None:
        def search(job: jobs.Job) -> Iterable[int] | None:
            return self.collection.masker(self.sample, self.run, job.watch).culprit(self.sample.label)

        with st.spinner("Searching for superpixels whose removal puts the answer right…"):
            culprit = jobs.SHORT.outcome(search)
        if culprit is None:
            message = "No culprit was found: no set that was tried, of up to half the image, puts the answer right."
            frame.say(message, "warning")
        else:
            self._hide(culprit)

    def _lime_figure(self) -> Figure:
        drawn = self.collection.drawn(self.sample, self.run, self.style)
        target = self.sample.label if self.style.true_class else self.run.predicted
        fit = self.style.fit(self.sample, self.run).fit
        return Figure(
            pixels=drawing.outlined(drawn, self.style.mask(self.sample, self.run)),
            title=f"LIME, for {self.collection.classifier.classes[target]}",
            lines=[
                f"LIME accounts for {fit:.0%} of how the classifier reacts here. "
                f"Below {POOR_FIT:.0%} is too little to trust."
            ],
        )

    def _superpixels(self, hidden: list[int]) -> None:
        # The browser keeps its own set of hidden superpixels, and takes ours only when the revision changes.
        image = (self.collection.key, self.sample.name)
        if st.session_state.get("on screen") != (image, hidden):
            st.session_state["on screen"] = (image, hidden)
            st.session_state["revision"] = st.session_state.get("revision", 0) + 1

        def clicked(message: dict[str, Any]) -> None:
            st.session_state["on screen"] = (image, sorted(message["hidden"]))
            self._hide(message["hidden"])

        data = {
            "source": drawing.data_url(self.collection.picture(self.sample)),
            "labels": self.run.segments.ravel().tolist(),
            "width": self.run.segments.shape[1],
            "hidden": hidden,
            "revision": st.session_state["revision"],
        }
        components.mount("patches", data, clicked)

    def _answer(self, hidden: list[int]) -> None:
        before = self.run.probabilities
        after = before
        if hidden:
            with st.spinner("Loading the model…"):
                (after,) = self.collection.masker(self.sample, self.run).without([hidden])

        class_names = self.collection.classifier.classes
        predicted = int(after.argmax())
        opening = f"With {plural(len(hidden), 'superpixel')} off, the" if hidden else "The"
        judgement = "right" if predicted == self.sample.label else "wrong"
        chart = Chart(
            name="probabilities",
            title=self.sample.name,
            note=f"{opening} model says {class_names[predicted]} ({after[predicted]:.0%}), which is {judgement}.",
            draw=lambda: _bars(class_names, self.sample.label, before, after),
        )
        st.markdown("**The model's answer**")
        render.chart(chart)


@st.fragment
def show(collection: Collection, sample: Sample, run: LimeRun, style: Style, bars: DeltaGenerator) -> None:
    """Show the view as a fragment, so that a click redraws only it and the ``bars``."""
    try:
        _Detail(collection=collection, sample=sample, run=run, style=style).show(bars)
    except UserError as error:
        frame.complain(str(error))
