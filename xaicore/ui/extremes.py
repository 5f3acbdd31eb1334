"""The images where a method did best and worst, which a click on any score leads to."""

from collections.abc import Collection, Sequence

import streamlit as st

from xaicore import catalog, stats
from xaicore.store.reader import Results
from xaicore.ui import frame, gallery, markup, state, wording
from xaicore.ui.markup import Entry
from xaicore.verdict import Analysis

_EACH_END = 3


def ordered(analysis: Analysis, pictured: Collection[str]) -> list[str]:
    """Best first, for the method and metric in the address. Empty if it names none."""
    method, metric = state.get("method"), state.get("metric")
    if method not in analysis.cube.methods or metric not in analysis.cube.metrics:
        return []
    return [image for image in stats.best_first(analysis.cube, method, metric) if image in pictured]


def show(results: Results, analysis: Analysis, order: Sequence[str], bands: Sequence[int]) -> None:
    with st.expander("Where a method did best and worst", expanded=bool(state.get("method"))):
        with st.container(horizontal=True):
            methods = ["", *analysis.cube.methods]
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
                analysis.cube.metrics,
                wording.usual_metric(analysis.cube.metrics),
                wording.metric_name,
                ["image"],
                width=480,
            )
        if not method:
            return
        if state.get("metric") != metric:
            state.put(metric=metric)
            st.rerun()
        scores, parts = stats.by_image(analysis.cube, method, metric), []
        if len(scores) > 1 and len(set(map(wording.number, scores.values()))) == 1:
            score = wording.number(next(iter(scores.values())))
            frame.say(f"This method scores {score} on all {len(scores)} images, so none is best or worst.")
            return
        every = stats.best_first(analysis.cube, method, metric)  # a small file lacks the maps of some
        titles = {image: f"{place} of {len(every)}" for place, image in enumerate(every, 1)}
        titles |= {every[-1]: "Worst", every[0]: "Best"} if every else {}
        count = min(_EACH_END, (len(order) + 1) // 2)
        for place in dict.fromkeys([*range(count), *range(len(order) - count, len(order))]):
            image = order[place]
            shown = gallery.exhibit(results, analysis.study, image, bands)
            row = shown.of_seed(shown.seeds[0]).get(method)
            link = state.link("gallery", study=analysis.study.address, method=method, metric=metric, image=image)
            parts.append(
                markup.figure(
                    shown.heatmap(row) if row else None,
                    Entry(f"{titles[image]}: {wording.number(scores[image])}", link=link),
                    [image],
                )
            )
        st.html(markup.figures(parts))
        runs = " Scores are means over the training runs; the heatmaps are the first run's." * (
            len(analysis.cube.seeds) > 1
        )
        told = f"{wording.direction(metric).capitalize()}.{runs} Click a heatmap to open that image below."
        frame.say(told if parts else "This method has no such score on any image that has heatmaps.", "note")
