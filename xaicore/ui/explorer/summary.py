"""The Summary: LIME images that look alike lie close together."""

import re
from collections.abc import Mapping
from itertools import compress

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from xaicore.explorer.collection import Collection, Style
from xaicore.live import jobs, models
from xaicore.records import LimeRun
from xaicore.ui.explorer import settings
from xaicore.ui.page import frame, state, widgets

_PATIENCE = 10  # seconds after which a layout that nobody waits for is dropped


def selection(shown: Collection) -> set[str] | None:
    """In the address it is one bit for each image, so it holds whatever happens to the layout."""
    text = state.get("picked")
    bits = int(text, 16) if re.fullmatch("[0-9a-f]{1,64}", text) else 0
    return {sample.name for index, sample in enumerate(shown.samples) if bits >> index & 1} or None


def clear() -> None:
    state.put(picked=None)
    st.session_state["cleared"] = st.session_state.get("cleared", 0) + 1  # a new chart, without the box


def _wait(job: jobs.Job) -> None:
    frame.say("Placing the images… The first time takes about a minute.", "note")
    frame.redraw_when(lambda: not job.running, 1)


def _place(shown: Collection, runs: Mapping[str, LimeRun], style: Style) -> None:
    key = shown.layout_key(runs, style)
    job = jobs.PLACING.find(key)
    if not runs or settings.running(shown) or any(s.pixels is None for s in shown.samples if s.name in runs):
        frame.say("This fills once LIME has run and the pictures are at hand.", "note")
    elif job and job.running:
        _wait(job)
    else:
        if job and job.error:
            frame.complain(job.error)
        ready = models.is_downloaded("vgg16") and not (job and job.error)
        if ready or st.button("Place the images", help="Downloads VGG16 (530 MB) to judge which images look alike."):
            _wait(jobs.PLACING.submit(lambda job: shown.place(runs, style, job.watch), _PATIENCE, key))


def show(shown: Collection, runs: Mapping[str, LimeRun], style: Style, points: np.ndarray | None) -> None:
    st.markdown("**Summary**")
    if points is None:
        _place(shown, runs, style)
        return
    key = f"summary-{shown.layout_key(runs, style)}-{st.session_state.get('cleared', 0)}"
    brush = alt.selection_interval(name="brush")
    answers = ["right" if run.predicted == shown.label else "wrong" for run in runs.values()]
    legend = alt.Legend(orient="bottom", title=None, offset=4)
    free = alt.Scale(zero=False, padding=12, nice=False)
    chart = (
        alt.Chart(pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "Name": list(runs), "Answer": answers}))
        .mark_point(filled=True, size=55, opacity=0.85)
        .encode(
            alt.X("x:Q", axis=None, scale=free),
            alt.Y("y:Q", axis=None, scale=free),
            alt.Color(
                "Answer:N",
                scale=alt.Scale(domain=["right", "wrong"], range=["#2B7BDC", "#E5232F"]),
                legend=legend,
            ),
            alt.Shape(
                "Answer:N",
                scale=alt.Scale(domain=["right", "wrong"], range=["circle", "cross"]),
                legend=legend,
            ),
            tooltip=["Name:N", "Answer:N"],
        )
        .add_params(brush)
        .properties(width=300, height=215, view=alt.ViewBackground(fill="#808080", fillOpacity=0.08))
    )

    def dragged() -> None:
        ranges = st.session_state[key].selection.get("brush") or {}
        low, high = np.sort([ranges.get(axis, (np.inf, np.inf)) for axis in "xy"]).T
        inside = set(compress(runs, ((low <= points) & (points <= high)).all(axis=1)))
        bits = sum(1 << index for index, sample in enumerate(shown.samples) if sample.name in inside)
        state.put(picked=f"{bits:x}" if bits else None)

    note = "Each mark is an image, and similar ones lie close. Drag a box to find them in the Overview."
    widgets.chart(chart, "summary", "Images by what LIME marks in them", note, key=key, on_select=dragged)
