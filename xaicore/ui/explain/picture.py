"""What the model saw, with a box that covers part of it."""

import streamlit as st

from xaicore import drawing
from xaicore.live.side_by_side import SideBySide
from xaicore.ui.explain.source import Source
from xaicore.ui.page import components, frame, state


def whole_and_covered(source: Source) -> tuple[SideBySide, SideBySide]:
    """Return the image as it is, and as the reader has covered it. Both keep their maps between redraws."""
    earlier = st.session_state.get("explained", {})
    kept = {}

    def with_box(box: list[float] | None) -> SideBySide:
        key = (source.key, tuple(box or ()))
        kept[key] = earlier.get(key) or SideBySide(source.model, source.framed, box)
        return kept[key]

    whole = with_box(None)
    box = state.box("cover")
    current = whole if box is None else with_box(box)
    st.session_state["explained"] = kept
    return whole, current


def forget() -> None:
    st.session_state.pop("explained", None)


def show(source: Source, current: SideBySide) -> None:
    data = {"source": drawing.data_url(current.picture), "box": state.box("cover")}
    with st.container(gap=None):
        components.mount("cover", data, lambda message: state.put_box("cover", message["box"]))
        frame.say(f"{source.name}. Drag a box, or tap two corners, to cover a part.", "note")
    if state.get("cover"):
        st.button("Uncover", on_click=lambda: state.put(cover=None))
