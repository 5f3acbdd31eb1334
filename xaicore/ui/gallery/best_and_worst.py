"""The images where a method did best and worst, which a click on any score leads to."""

from collections.abc import Sequence

import streamlit as st

from xaicore import catalog
from xaicore.findings import wording
from xaicore.findings.extremes import Extremes
from xaicore.findings.heatmaps import MapStyle
from xaicore.store.reader import Results
from xaicore.ui.page import render, state
from xaicore.verdict.analysis import Analysis


def best_first(results: Results, analysis: Analysis) -> list[str]:
    """Order the images for the method and the metric in the address. The list is empty if it names none."""
    method = state.get("method")
    metric = state.get("metric")
    if method not in analysis.scores.methods or metric not in analysis.scores.metrics:
        return []
    return Extremes(results=results, analysis=analysis, method=method, metric=metric).best_first()


def is_about_composites() -> bool:
    return catalog.metric(state.get("metric")).on_composite


def show(results: Results, analysis: Analysis, order: Sequence[str], style: MapStyle) -> None:
    with st.expander("Where a method did best and worst", expanded=bool(state.get("method"))):
        with st.container(horizontal=True):
            method = state.select(
                "Method",
                "method",
                ["", *analysis.scores.methods],
                words=lambda name: catalog.label(name) if name else "Choose one",
                resets=["image"],
                width=240,
            )
            metric = state.select(
                "Quality",
                "metric",
                analysis.scores.metrics,
                default=wording.usual_metric(analysis.scores.metrics),
                words=wording.metric_name,
                resets=["image"],
                width=480,
            )
        if not method:
            return
        if state.get("metric") != metric:  # the order was worked out without the default metric
            state.put(metric=metric)
            st.rerun()

        def link(image: str) -> str:
            kept = state.made("bands", "opacity", "smooth")
            return state.link(
                "gallery", study=analysis.study.address, method=method, metric=metric, image=image, **kept
            )

        extremes = Extremes(results=results, analysis=analysis, method=method, metric=metric)
        render.show(*extremes.blocks(order, style, link))
