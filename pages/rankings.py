"""The scores behind the ranks."""

import streamlit as st

from xaicore import catalog
from xaicore.findings import accuracy, qualities, scorecard, verdict, wording
from xaicore.ui.page import frame, render, state, studies

LEAD = "The scores behind the verdict and the ranks. Click one to see where that method did best and worst."
SCALES = {"raw": "As measured", "normalised": "Against the best"}

with frame.page("rankings", LEAD) as results:
    analysis = studies.pick_analysis(results)
    view = studies.view(analysis.study)

    with st.container():
        if analysis.recommendation:
            st.subheader("The two tests", anchor=False)
            render.table(verdict.scores(analysis, analysis.recommendation, view))

    measured = list(analysis.compared)
    if measured:
        st.subheader("The scorecard's six qualities", anchor=False)
        normalised = state.switch("Scale", "scale", SCALES, label_visibility="collapsed") == "normalised"
        render.table(qualities.scores(analysis, catalog.RANKED, view, normalised=normalised))

        st.subheader("Image by image", anchor=False)
        metric = state.select(
            "Quality", "metric", measured, default=wording.usual_metric(measured), words=wording.metric_name, width=520
        )
        frame.say(wording.metric_and_bias(metric, analysis.study.classifier))
        render.chart(qualities.spread(analysis, metric, view))
        studies.pick_featured(analysis.methods)

        further = [metric for metric in measured if metric not in catalog.RANKED]
        if further:
            st.subheader(qualities.FURTHER_TITLE, anchor=False)
            render.table(qualities.scores(analysis, further, view, normalised=normalised, name="further-scores"))

    gaps = qualities.gaps(results, analysis)
    if gaps.rows:
        with st.expander("Scores that do not exist, and why"):
            render.table(gaps)

    st.subheader("Across images and classifiers", anchor=False)
    analyses = [frame.analysis(results, study, studies.judged_methods()) for study in results.studies(scored=True)]
    for table in (verdict.across(analyses), scorecard.across(analyses, view)):
        if table.rows:
            render.table(table, general=True)

    ranking = analysis.decide(view.weights)
    if ranking and not analysis.costs.empty:
        cost = qualities.cost(analysis, ranking, view)
        st.subheader(cost.title, anchor=False)
        render.chart(cost)

    st.subheader("How good the classifiers are", anchor=False)
    render.table(accuracy.table(results), general=True)
