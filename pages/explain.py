"""Explain an uploaded image, live."""

import streamlit as st

from xaicore.findings.explanation import Explained
from xaicore.live import jobs
from xaicore.ui.explain import choices, maps, picture, source
from xaicore.ui.page import frame, render
from xaicore.words import paragraph

INVITATION = "Give a classifier a picture, and see which parts made it decide. Upload one, or choose an example."

with frame.page("explain", follow=False, keeps_choices=True) as results:
    answer = st.container()  # it stands above the choices that it depends on
    try:
        image = source.pick(results)
        if image is None:
            maps.stop()
            source.forget()
            picture.forget()
            with answer:
                frame.say(INVITATION)
        else:
            whole, current = picture.whole_and_covered(image)
            chosen = choices.pick(current, image.verdict)
            explained = Explained(
                name=image.name,
                whole=whole,
                current=current,
                requests=chosen.requests,
                notes=image.notes,
                verdict=image.verdict,
                style=chosen.style,
            )
            above = answer.container()
            left, right = answer.columns([1, 4], gap="small")
            below = answer.container()
            with left:
                picture.show(image, current)
            maps.show(explained, above=above, beside=right, below=below)
            with below:
                advice = explained.which_to_believe()
                frame.say(paragraph(advice, *image.notes), "text" if advice else "note")
            render.show(*explained.tables())
    except jobs.Busy as busy:
        with answer:
            frame.say(f"{busy} This page goes on by itself as soon as there is room.", "warning")
        frame.redraw_when(lambda: jobs.SHORT.has_room() and jobs.DECODING.has_room(), seconds=1)
