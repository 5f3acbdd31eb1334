"""The Summary: LIME images that look alike lie close together."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from xaicore.content import Chart
from xaicore.explorer.collection import Collection, Style
from xaicore.live import jobs, models
from xaicore.records import LimeRun
from xaicore.ui.explorer import execute, selection
from xaicore.ui.page import frame, render

_PATIENCE_SECONDS = 10
"""A layout that nobody has waited for so long is dropped."""


def _wait(job: jobs.Job) -> None:
    frame.say("Placing the images… The first time takes about a minute.", "note")
    frame.redraw_when(lambda: not job.running, seconds=1)


def _place(collection: Collection, runs: Mapping[str, LimeRun], style: Style) -> None:
    lacks_pixels = any(sample.pixels is None for sample in collection.samples if sample.name in runs)
    if not runs or lacks_pixels or execute.is_running(collection):
        frame.say("This fills once LIME has run and the pictures are at hand.", "note")
        return
    key = collection.layout_key(runs, style)
    job = jobs.PLACING.find(key)
    if job and job.running:
        _wait(job)
        return

    error = job.error if job else None
    if error:
        frame.complain(error)
    starts_unasked = models.is_downloaded("vgg16") and not error
    hint = "Downloads VGG16 (530 MB) to judge which images look alike."
    if starts_unasked or st.button("Place the images", help=hint):
        _wait(jobs.PLACING.submit(lambda job: collection.place(runs, style, job.watch), _PATIENCE_SECONDS, key))


def _scatter(label: int, runs: Mapping[str, LimeRun], points: np.ndarray) -> Any:
    answers = ["right" if run.predicted == label else "wrong" for run in runs.values()]
    frame = pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "Name": list(runs), "Answer": answers})
    legend = alt.Legend(orient="bottom", title=None, offset=4)
    free = alt.Scale(zero=False, padding=12, nice=False)
    marks = alt.Chart(frame).mark_point(filled=True, size=55, opacity=0.85)
    marks = marks.encode(
        alt.X("x:Q", axis=None, scale=free),
        alt.Y("y:Q", axis=None, scale=free),
        alt.Color("Answer:N", scale=alt.Scale(domain=["right", "wrong"], range=["#2B7BDC", "#E5232F"]), legend=legend),
        alt.Shape("Answer:N", scale=alt.Scale(domain=["right", "wrong"], range=["circle", "cross"]), legend=legend),
        tooltip=["Name:N", "Answer:N"],
    )
    background = alt.ViewBackground(fill="#808080", fillOpacity=0.08)
    return marks.add_params(alt.selection_interval(name="brush")).properties(width=300, height=215, view=background)


def _inside(points: np.ndarray, brush: Mapping[str, list[float]]) -> np.ndarray:
    if "x" not in brush or "y" not in brush:
        return np.zeros(len(points), bool)
    low, high = np.sort([brush["x"], brush["y"]]).T
    return ((low <= points) & (points <= high)).all(axis=1)


def show(collection: Collection, runs: Mapping[str, LimeRun], style: Style, points: np.ndarray | None) -> None:
    st.markdown("**Summary**")
    if points is None:
        _place(collection, runs, style)
        return
    key = f"summary-{collection.layout_key(runs, style)}-{selection.times_cleared()}"

    def dragged() -> None:
        brush = st.session_state[key].selection.get("brush") or {}
        selected = set(compress(runs, _inside(points, brush)))
        selection.put([sample.name for sample in collection.samples], selected)

    chart = Chart(
        name="summary",
        title="Images by what LIME marks in them",
        note="Each mark is an image, and similar ones lie close. Drag a box to find them in the Overview.",
        draw=lambda: _scatter(collection.label, runs, points),
    )
    render.chart(chart, key=key, on_select=dragged)
