"""Which methods to use and to avoid, the evidence for it, and then the paper's scorecard."""

import streamlit as st

from xaicore.ui.content import charts, composites, glossary, markup, tables, verdict_tables, wording
from xaicore.ui.page import frame, widgets
from xaicore.ui.sending import sharing
from xaicore.verdict import advice, scorecard
from xaicore.verdict.analysis import neighbours

with frame.page("findings", wording.INTRODUCTION) as results:
    analysis, weights = widgets.pick_analysis(results), widgets.weights()
    found, told, link = analysis.recommendation, advice.tell(analysis), widgets.to_gallery(analysis)
    featured = widgets.featured()
    near = neighbours(analysis.study, results.studies(scored=True))
    others = [frame.analysis(results, study, widgets.only()) for study in near]

    with st.container():
        if found:
            st.html(markup.verdict(told.headline, told.sentences[:1]))
            left, right = st.columns([1.25, 1], gap="large")
            with left:
                note = f"{wording.VERDICT_CHART} {wording.tested(analysis, found)}"
                note += featured.left_out(found.statuses)
                widgets.chart(charts.verdict(found, featured), "verdict", told.headline, note)
                widgets.pick_featured(analysis.scores.methods)
            with right:
                st.html(composites.picture_of_the_test(results, analysis))
            st.html(markup.points(told.sentences[1:]))
            with st.expander("The scores of the two tests"):
                widgets.table(verdict_tables.scores(analysis, found, link))
        else:
            st.html(markup.verdict(told.headline, told.sentences))
            widgets.offer_tests(results, analysis.study)
            widgets.pick_featured(analysis.scores.methods)

    with st.expander("What are these methods, and what do the words mean?"):
        widgets.table(glossary.methods(analysis.scores.methods), general=True)
        widgets.table(glossary.words(), general=True)

    with st.container():
        if found and found.to_use:
            st.subheader("Does the verdict hold?", anchor=False)
            widgets.table(verdict_tables.holds(analysis, found, others))

    with st.container():
        st.subheader("The paper's scorecard", anchor=False)
        frame.say(wording.SCORECARD)
        if not analysis.weights():
            frame.say("It has not been computed for this study. Run it again without --metrics to add it.", "note")
        else:
            ranking, card = analysis.decide(weights), scorecard.tell(analysis, weights)
            st.html(markup.verdict(*card, kind="scorecard"))
            with st.container():
                if ranking:
                    left, right = st.columns([1, 2.3])
                    with left:
                        note = "Further out is better. On the page, click a name to pick it out."
                        widgets.chart(
                            charts.radar(analysis, ranking, featured),
                            "radar",
                            "The scorecard's ranks",
                            note,
                            width="content",
                        )
                    with right:
                        widgets.table(tables.ranks(analysis, ranking, link))
                        frame.say("Click a rank to see the images where that method did best and worst.", "note")
            st.subheader("What matters to you?", anchor=False)
            widgets.pick_weights(analysis)
            frame.say(f"The scorecard with these weights: {card.headline} {card.sentences[0]}", "note")
            if ranking and len(ranking.overall) > 1:
                left, right = st.columns(2, gap="large")
                with left:
                    st.subheader("Does its first place hold?", anchor=False)
                    widgets.table(tables.holds(analysis, ranking, weights, others))
                with right:
                    st.subheader("Which qualities agree?", anchor=False)
                    widgets.table(tables.agreement(analysis))

    st.subheader("Pass it on", anchor=False)
    frame.say(
        "The report is one file that opens offline, and weighs the scorecard as you set it above. This "
        "page's address also opens this same view."
    )
    sharing.show(results, analysis)
