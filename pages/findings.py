"""The verdict in plain words, and the evidence for it."""

import streamlit as st

from xaicore import verdict
from xaicore.ui import charts, frame, glossary, markup, sharing, tables, widgets, wording

with frame.page("findings", wording.INTRODUCTION) as results:
    analysis, weights = widgets.pick_analysis(results), widgets.weights()
    told, standing = verdict.tell(analysis, weights), analysis.decide(weights)
    st.html(markup.verdict(told.headline, told.sentences))
    with st.container():
        if standing:
            left, right = st.columns([1, 2.3])
            with left:
                widgets.chart(
                    charts.radar(analysis, standing),
                    "radar",
                    "Further out is better. Click a name to pick it out.",
                    width="content",
                )
            with right:
                widgets.table(tables.ranks(analysis, standing, widgets.to_gallery(analysis)))
                frame.say("Click a rank to see the images where that method did best and worst.", "note")

    with st.expander("What are these methods, and what do the words mean?"):
        widgets.table(glossary.methods(analysis.ranked))
        widgets.table(glossary.words())

    st.subheader("What matters to you?", anchor=False)
    widgets.pick_weights(analysis)
    frame.say(f"With these weights: {told.headline} {told.sentences[0]}", "note")

    with st.container():
        if standing and len(standing.overall) > 1:
            near = verdict.neighbours(analysis.study, results.studies(scored=True))
            others = [frame.analysis(results, study, widgets.only()) for study in near]
            left, right = st.columns(2, gap="large")
            with left:
                st.subheader("Does the verdict hold?", anchor=False)
                widgets.table(tables.holds(analysis, standing, weights, others))
            with right:
                st.subheader("Which qualities agree?", anchor=False)
                widgets.table(tables.agreement(analysis))

    st.subheader("Pass it on", anchor=False)
    frame.say(
        "The report is one file that opens offline, and counts the qualities as you set them above. This "
        "page's address also opens this same view."
    )
    sharing.show(results, analysis)
