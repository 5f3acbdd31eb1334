"""The scores behind the ranks."""

import streamlit as st

from xaicore import catalog
from xaicore.ui import charts, frame, state, tables, widgets, wording

with frame.page(
    "rankings", "The scores behind the ranks. Click one to see where that method did best and worst."
) as results:
    analysis, weights = widgets.pick_analysis(results), widgets.weights()
    link = widgets.to_gallery(analysis)

    st.subheader("The six qualities", anchor=False)
    scale = state.switch(
        "Scale",
        "scale",
        {"raw": "As measured", "normalised": "Against the best"},
        label_visibility="collapsed",
    )
    widgets.table(tables.scores(analysis, catalog.RANKED, scale == "normalised", link))

    if measured := list(analysis.compared):
        st.subheader("Image by image", anchor=False)
        metric = state.select(
            "Quality", "metric", measured, wording.usual_metric(measured), wording.metric_name, width=520
        )
        frame.say(f"{catalog.METRICS[metric].summary} {wording.lean(metric, analysis.study.classifier)}")
        note = "Each tick is one image (the first 300). The dot is the mean, and the bar its 95% range."
        widgets.chart(charts.spread(analysis, metric), "spread", f"{note} {wording.extent(analysis, [metric])}")

    if further := [metric for metric in measured if metric not in catalog.RANKED]:
        st.subheader("Further measures, outside the rank", anchor=False)
        widgets.table(tables.scores(analysis, further, scale == "normalised", link, "further-scores"))

    if (missing := tables.gaps(results, analysis)).rows:
        with st.expander("Scores that do not exist, and why"):
            widgets.table(missing)

    st.subheader("Across images and classifiers", anchor=False)
    widgets.table(
        tables.across([frame.analysis(results, s, widgets.only()) for s in results.studies(scored=True)], weights)
    )

    if (standing := analysis.decide(weights)) and not analysis.costs.empty:
        st.subheader("What each method costs", anchor=False)
        machine = "graphics card" if analysis.study.on_gpu else "machine"
        widgets.chart(
            charts.cost(analysis, standing),
            "cost",
            f"Times are from the {machine} that ran the study. {wording.extent(analysis)}",
        )

    st.subheader("How good the classifiers are", anchor=False)
    widgets.table(tables.accuracy(results))
