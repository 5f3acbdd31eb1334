"""The four linked views of LIMEVis."""

import streamlit as st

from xaicore.ui.explorer import detail, execute, overview, settings, summary
from xaicore.ui.page import frame

LEAD = (
    "LIME marks the patches (superpixels) behind each answer. See them across a whole class, "
    "then switch some off to test a suspicion."
)

with frame.page("lime", LEAD, follow=False) as results:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        collection = settings.pick(results)
        style = settings.style()
        execute.button(collection)
    with st.container():
        execute.status(collection)
    with st.container():
        execute.ask_for_answers(collection)

    runs = collection.runs()
    points = collection.layout(runs, style)
    left, right = st.columns([1, 1.25], gap="medium")
    with left:
        sample = overview.show(collection, runs, style)
    with right:
        above = st.container()
        scatter, bars = st.container(key="below-detail").columns(2)
        with scatter:
            summary.show(collection, runs, style, points)
        with above:
            if sample and sample.name in runs:
                detail.show(collection, sample, runs[sample.name], style, bars.empty())
            else:
                st.markdown("**Detail**")
                frame.say("Choose an image on which LIME has run.", "note")
