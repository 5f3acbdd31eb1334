"""Which methods to use and to avoid, the evidence for it, and then the paper's scorecard."""

from functools import partial

import streamlit as st

from xaicore.findings import composites, glossary, scorecard, verdict
from xaicore.ui.page import frame, offers, render, sharing, studies, weights

with frame.page("findings", verdict.INTRODUCTION) as results:
    analysis = studies.pick_analysis(results)
    view = studies.view(analysis.study)
    neighbours = studies.neighbours(results, analysis.study)
    pick_featured = partial(studies.pick_featured, analysis.scores.methods)

    with st.container():
        picture = composites.picture_of_the_test(results, analysis)
        render.show(verdict.finding(analysis, view, picture), controls={verdict.BELOW_CHART: pick_featured})
        if analysis.recommendation is None:
            offers.tests(results, analysis.study)
            pick_featured()

    with st.expander("What are these methods, and what do the words mean?"):
        render.table(glossary.methods(analysis.scores.methods), general=True)
        render.table(glossary.words(), general=True)

    render.show(*verdict.holds(analysis, neighbours))

    with st.container():
        st.subheader(scorecard.TITLE, anchor=False)
        frame.say(scorecard.INTRODUCTION)
        if analysis.weights():
            ranks = scorecard.finding(analysis, view)
            hint = partial(frame.say, "Click a rank to see the images where that method did best and worst.", "note")
            render.show(ranks, controls={scorecard.BELOW_RANKS: hint})
            st.subheader("What matters to you?", anchor=False)
            weights.pick(analysis.weights())
            frame.say(f"The scorecard with these weights: {ranks.headline} {ranks.sentences[0]}", "note")
            render.show(*scorecard.holds(analysis, neighbours, view))
        else:
            frame.say("It has not been computed for this study. Run it again without --metrics to add it.", "note")

    st.subheader("Pass it on", anchor=False)
    frame.say(
        "The report is one file that opens offline, and weighs the scorecard as you set it above. This "
        "page's address also opens this same view."
    )
    sharing.for_study(results, analysis.study)
