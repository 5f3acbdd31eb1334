"""Explain an uploaded image, live."""

import streamlit as st

from xaicore.ui import frame
from xaicore.ui.explain import maps, source, subject

with frame.page("explain", "Give a classifier a picture, and see which parts made it decide.", follow=False) as results:
    chosen = source.pick(results)
    if chosen is None:
        maps.stop()
        st.session_state.pop("sittings", None)
        frame.say("Upload an image or choose an example to begin.", "warning")
    else:
        whole, current = subject.sittings(chosen)
        left, right = st.columns([1, 3], gap="large")
        with left:
            subject.show_image(chosen, current)
            subject.show_answers(whole, current)
        with right:
            maps.show(current, *maps.pick(current))
