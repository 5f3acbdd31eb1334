"""The images where a method did best and worst, which a click on any score leads to."""

from collections.abc import Collection, Sequence

import numpy as np
import streamlit as st

from xaicore import catalog
from xaicore.records import StoredStudy
from xaicore.store.reader import Results
from xaicore.ui.content import composites, gallery, markup, wording
from xaicore.ui.content.markup import Entry
from xaicore.ui.page import frame, state
from xaicore.verdict.analysis import Analysis

_EACH_END = 3
_SEED = 0
"""The one whose maps every file keeps. The scores are its own too, so that each belongs to its picture."""


def ordered(analysis: Analysis, pictured: Collection[str]) -> list[str]:
    """Best first, for the method and metric in the address. Empty if it names none."""
    method, metric = state.get("method"), state.get("metric")
    if method not in analysis.scores.methods or metric not in analysis.scores.metrics:
        return []
    return [image for image in analysis.scores.best_first(method, metric, _SEED) if image in pictured]


def _tile(
    results: Results, study: StoredStudy, image: str, method: str, metric: str, bands: Sequence[int], opacity: float
) -> np.ndarray | None:
    """The map that was scored. Only the two tests read it smoothed."""
    if catalog.metric(metric).on_composite:
        both = composites.exhibit(results, study, image, bands)
        if both is None or method not in both.methods:
            return None
        return np.concatenate([both.heatmap(method, piece, opacity) for piece in (0, 1)], axis=1)
    shown = gallery.exhibit(results, study, image, bands)
    row = shown.of_seed(_SEED).get(method)
    return shown.heatmap(row, opacity, smooth=catalog.owner(metric) in catalog.TESTS) if row else None


def show(results: Results, analysis: Analysis, order: Sequence[str], bands: Sequence[int], opacity: float) -> None:
    with st.expander("Where a method did best and worst", expanded=bool(state.get("method"))):
        with st.container(horizontal=True):
            methods = ["", *analysis.scores.methods]
            method = state.select(
                "Method",
                "method",
                methods,
                words=lambda name: catalog.label(name) or "Choose one",
                resets=["image"],
                width=240,
            )
            metric = state.select(
                "Quality",
                "metric",
                analysis.scores.metrics,
                wording.usual_metric(analysis.scores.metrics),
                wording.metric_name,
                ["image"],
                width=480,
            )
        if not method:
            return
        if state.get("metric") != metric:
            state.put(metric=metric)
            st.rerun()
        scores, parts = analysis.scores.by_image(method, metric, _SEED), []
        if len(scores) > 1 and len(set(map(wording.number, scores.values()))) == 1:
            score = wording.number(next(iter(scores.values())))
            frame.say(f"This method scores {score} on all {len(scores)} images, so none is best or worst.")
            return
        titles = {image: f"{place} of {len(order)}" for place, image in enumerate(order, 1)}
        titles |= {order[-1]: "Worst", order[0]: "Best"} if order else {}
        count = min(_EACH_END, (len(order) + 1) // 2)
        for place in dict.fromkeys([*range(count), *range(len(order) - count, len(order))]):
            image = order[place]
            kept = {name: state.get(name) for name in ("bands", "opacity", "smooth") if state.get(name)}
            link = state.link(
                "gallery", study=analysis.study.address, method=method, metric=metric, image=image, **kept
            )
            parts.append(
                markup.figure(
                    _tile(results, analysis.study, image, method, metric, bands, opacity),
                    Entry(f"{titles[image]}: {wording.number(scores[image])}", link=link),
                    [image],
                )
            )
        st.html(markup.figures(parts, "pairs" if catalog.metric(metric).on_composite else "medium"))
        runs = " Scores and heatmaps are the first training run's." * (len(analysis.scores.seeds) > 1)
        among = f" These are of the {len(order)} images whose heatmaps this file keeps." * (len(order) < len(scores))
        told = f"{wording.direction(metric).capitalize()}.{runs}{among} Click a heatmap to open that image below."
        frame.say(told if parts else "This method has no such score on any image that has heatmaps.", "note")
