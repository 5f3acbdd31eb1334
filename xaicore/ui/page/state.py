"""The reader's choices, and the widgets that set them.

The choices live in the session. Each change is written to the address, so that a copied link opens the same view. The
address is read only on entering a page and when the browser reports Back or Forward, since at any other time it
may lag behind a click.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from xaicore.ui.page import components

T = TypeVar("T")

_CARRIED = ("key", "study", "methods", "weights", "picks")
"""These choices follow the reader from page to page."""


def _choices() -> dict[str, str]:
    return st.session_state.setdefault("view", {})


def _replace_choices(choices: dict[str, str]) -> None:
    st.session_state["view"] = choices
    st.query_params.from_dict(choices)


def _went_back(message: dict[str, Any]) -> None:
    if message["at"] != st.session_state.get("seen"):
        st.session_state["seen"] = message["at"]
        in_address = dict(parse_qsl(message["search"].lstrip("?")))
        _replace_choices(made("key") | in_address)


def enter(page: str, keeps_choices: bool = False) -> None:
    """Start a page. One that ``keeps_choices`` is found as it was left, unless the link to it says otherwise."""
    previous = st.session_state.get("page")
    in_address = st.query_params.to_dict()
    if previous != page:
        st.session_state["page"] = page
        st.session_state[f"left {previous}"] = _choices()
        as_left = {}
        if keeps_choices and in_address.keys() <= set(_CARRIED):
            as_left = st.session_state.get(f"left {page}", {})
        _replace_choices(as_left | made(*_CARRIED) | in_address)
    elif in_address != _choices():  # a click on this page's own link empties the address
        _replace_choices(_choices())
    components.mount("address", {"seen": st.session_state.get("seen", 0), "page": page}, _went_back)


def get(name: str) -> str:
    return _choices().get(name, "")


def made(*names: str) -> dict[str, str]:
    """Return those of the named choices that the reader has made."""
    return {name: get(name) for name in names if get(name)}


def put(**values: object) -> None:
    """Set choices. None and the empty text remove one."""
    changes = {name: "" if value is None else str(value) for name, value in values.items()}
    _replace_choices({name: value for name, value in (_choices() | changes).items() if value})


def link(page: str, **values: object) -> str:
    """Return the relative address of a page, with these choices and the carried ones."""
    return f"./{page}?{urlencode({**made(*_CARRIED), **values})}"


def chosen(name: str, options: Sequence[T], default: T | None = None) -> T:
    """Return the option that is chosen. Anything that is not among the options counts as the default."""
    fallback = options[0] if default is None else default
    return next((option for option in options if str(option) == get(name)), fallback)


def is_on(name: str, *, default: bool) -> bool:
    return bool(chosen(name, (0, 1), int(default)))


def box(name: str) -> list[float] | None:
    """Return a box's left, top, right and bottom, unless the choice is anything but four numbers."""
    try:
        sides = [float(part) for part in get(name).split(",")]
    except ValueError:
        return None
    return sides if len(sides) == 4 and all(map(math.isfinite, sides)) else None


def put_box(name: str, sides: Sequence[float]) -> None:
    put(**{name: ",".join(f"{side:.3f}" for side in sides)})


def bound(name: str, value: Any, resets: Sequence[str] = (), write: Callable[[Any], object] = str) -> dict[str, Any]:
    """Return the arguments that tie a widget to a choice. Changing it clears the choices in ``resets``."""
    key = f"widget-{name}"
    st.session_state[key] = value

    def changed() -> None:
        put(**dict.fromkeys(resets), **{name: write(st.session_state[key])})

    return {"key": key, "on_change": changed}


def select(
    label: str,
    name: str,
    options: Sequence[T],
    *,
    default: T | None = None,
    words: Callable[[T], str] = str,
    resets: Sequence[str] = (),
    **more: Any,
) -> T:
    """Show a select box, which unlike radio buttons and pills shows its options as plain text."""
    value = chosen(name, options, default)
    st.selectbox(label, options, format_func=words, **bound(name, value, resets), **more)
    return value


def switch(label: str, name: str, options: dict[str, str], **more: Any) -> str:
    """Show a few options side by side, the default first. Their words are read as Markdown, so must be our own."""
    value = chosen(name, list(options))
    tie = bound(name, value)
    st.segmented_control(label, list(options), format_func=options.__getitem__, required=True, **tie, **more)
    return value


def toggle(label: str, name: str, *, default: bool, **more: Any) -> bool:
    value = is_on(name, default=default)
    st.checkbox(label, **bound(name, value, write=int), **more)
    return value


def slider(label: str, name: str, steps: range, *, default: int, **more: Any) -> int:
    value = chosen(name, steps, default)
    st.slider(label, steps[0], steps[-1], step=steps.step, **bound(name, value), **more)
    return value


def share(label: str, name: str, *, default: float, **more: Any) -> float:
    """Show a slider in per cent, and return its value as a share of 1."""
    return slider(label, name, range(0, 101, 10), default=round(100 * default), format="%d%%", **more) / 100


def _listed(picked: Sequence[object]) -> str:
    return ",".join(map(str, picked)) or "none"  # an empty choice would bring the default back


def several(
    label: str, name: str, options: Sequence[T], *, words: Callable[[T], str], default: Sequence[T] = (), **more: Any
) -> list[T]:
    value = list(default)
    if get(name):
        by_text = {str(option): option for option in options}
        texts = dict.fromkeys(get(name).split(","))
        value = [by_text[text] for text in texts if text in by_text][: more.get("max_selections")]
    st.multiselect(label, options, format_func=words, **bound(name, value, write=_listed), **more)
    return value
