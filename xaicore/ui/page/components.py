"""The elements that take clicks and drags. Their scripts are in assets/, and put no data into HTML."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

_ASSETS = Path(__file__).parents[1] / "assets"
_HTML = {
    "tiles": '<div class="tiles"></div>',
    "patches": '<canvas class="patches" tabindex="0" role="application" aria-label="Superpixels. Click one, or '
    'choose it with the arrow keys and press Space, to switch it off or on."></canvas>'
    '<p class="status" role="status"></p>',
    "cover": '<canvas class="cover" role="img" aria-label="What the model saw: drag a box on it"></canvas>',
}


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@st.cache_resource(show_spinner=False)
def _registered(name: str) -> Any:
    return st.components.v2.component(
        f"xaibench_{name}", html=_HTML.get(name), css=asset("components.css"), js=asset(f"{name}.js")
    )


def mount(name: str, data: dict[str, Any], received: Callable[[dict[str, Any]], None] | None = None) -> None:
    """Show an element. ``received`` is called with whatever its script sends back."""

    def changed() -> None:
        message = st.session_state[name].get("sent")
        if message and received:
            received(message)

    _registered(name)(key=name, data=data, on_sent_change=changed)  # Streamlit unwraps a state named "value"
