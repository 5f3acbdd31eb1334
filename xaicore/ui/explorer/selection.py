"""The images that are selected in the explorer.

In the address the selection is one bit for each image of the class, so it holds whatever happens to the layout.
"""

import re
from collections.abc import Collection, Sequence

import streamlit as st

from xaicore.ui.page import state


def encoded(images: Sequence[str], selected: Collection[str]) -> str:
    bits = sum(1 << index for index, name in enumerate(images) if name in selected)
    return f"{bits:x}"


def get(images: Sequence[str]) -> set[str]:
    text = state.get("picked")
    if not re.fullmatch("[0-9a-f]{1,64}", text):
        return set()
    bits = int(text, 16)
    return {name for index, name in enumerate(images) if (bits >> index) & 1}


def put(images: Sequence[str], selected: Collection[str]) -> None:
    state.put(picked=encoded(images, selected) if selected else None)


def times_cleared() -> int:
    """Count the clearings. The Summary's key holds this, since only a new chart is rid of its box."""
    return st.session_state.get("cleared", 0)


def clear() -> None:
    state.put(picked=None)
    st.session_state["cleared"] = times_cleared() + 1
