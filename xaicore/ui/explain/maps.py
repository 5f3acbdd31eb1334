"""The explanations of the live page, drawn again and again while they sharpen."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from xaicore.content import Figures, Finding, Legend
from xaicore.findings.explanation import Explained
from xaicore.live import jobs
from xaicore.live.side_by_side import Request, SideBySide, with_control
from xaicore.sending import explanation
from xaicore.ui.page import downloads, frame, render

_PATIENCE_SECONDS = 90
"""A job goes on so long without a redraw, since a browser slows the timers of a hidden tab to one a minute."""
_SECONDS_BETWEEN_REDRAWS = 0.4


def _job(image: SideBySide, requests: Sequence[Request]) -> jobs.Job | None:
    """Return the job for these requests, and start it if need be. A job for anything else is stopped."""
    wanted, job = st.session_state.get("job", (None, None))
    if wanted == (image, requests):
        return job
    stop()
    if not image.unscored(requests):
        return None

    def work(job: jobs.Job) -> None:
        image.explain(requests, job.progress)
        image.score(requests, job.progress)

    job = jobs.SHORT.submit(work, _PATIENCE_SECONDS)
    st.session_state["job"] = ((image, requests), job)
    return job


def stop() -> None:
    _, job = st.session_state.pop("job", (None, None))
    if job:
        job.stop()


def _figures(explained: Explained, running: jobs.Job | None) -> None:
    was_unfinished = explained.current.unfinished(explained.requests)

    @st.fragment(run_every=_SECONDS_BETWEEN_REDRAWS if running else None)
    def draw() -> None:
        just_finished = was_unfinished and not explained.current.unfinished(explained.requests)
        if running and (just_finished or not running.running):
            st.rerun()  # the sentence and the tables stand outside this fragment
        render.static(Figures(explained.maps_and_regions(), "fourths"), Legend())
        if running:
            st.progress(running.share, running.what + running.left)

    draw()


def _save_buttons(explained: Explained) -> None:
    as_html = partial(explanation.as_html, explained)
    as_png = partial(explanation.as_png, explained)
    downloads.button("Save this explanation", "explanation.html", as_html, kind="primary")
    downloads.button("As one picture (PNG)", "explanation.png", as_png, kind="secondary")
    downloads.button("All maps as numbers (ZIP)", "explanation.zip", partial(explanation.as_zip, explained))


def show(explained: Explained, above: DeltaGenerator, beside: DeltaGenerator, below: DeltaGenerator) -> None:
    """Show the sentence, the pictures and the buttons. Those stand outside what redraws, where no click is lost."""
    image = explained.current
    requests = with_control(explained.requests)
    job = _job(image, requests)
    running = job if job and job.running else None

    with above:
        render.static(Finding(headline=explained.sentence()))
    with beside:
        _figures(explained, running)
    with below, st.container(horizontal=True, vertical_alignment="center"):
        if running:
            st.button("Stop", key="stop", on_click=running.stop)
            return
        if not image.unfinished(explained.requests):
            _save_buttons(explained)
        if job and image.unscored(requests):
            if job.error:
                frame.complain(job.error)
            else:
                frame.say("Stopped.", "warning")
            st.button("Go on", on_click=stop)
