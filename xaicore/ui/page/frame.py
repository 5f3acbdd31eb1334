"""What every page has: the key check, the open results file, a heading, and errors as messages."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from xaicore.content import Text, TextKind, html
from xaicore.errors import UserError
from xaicore.records import StoredStudy
from xaicore.store import reader
from xaicore.store.codec import without_folders
from xaicore.store.reader import Results
from xaicore.ui.page import components, downloads, render, state
from xaicore.verdict.analysis import Analysis, analyse

PAGES = {
    "findings": "Findings",
    "audit": "What it relies on",
    "rankings": "Rankings",
    "gallery": "Gallery",
    "lime": "LIME explorer",
    "explain": "Explain an image",
    "about": "How it works",
}
_SECONDS_BETWEEN_FILE_CHECKS = 5


def is_shared() -> bool:
    """Tell whether visitors may be on other machines."""
    return bool(os.environ.get("XAIBENCH_SHARED"))


def is_shipped(path: Path) -> bool:
    return path == reader.SHIPPED.absolute()


def admit() -> None:
    """End the script for a visitor who lacks the dashboard's key, if it has one."""
    st.set_page_config(layout="wide")
    key = os.environ.get("XAIBENCH_KEY", "")
    given = st.query_params.get("key") or st.session_state.get("admitted", "")
    if key and not secrets.compare_digest(given.encode(), key.encode()):
        home = st.Page(_turn_away, title="XAI Bench", default=True)
        others = [st.Page(_turn_away, title="XAI Bench", url_path=name) for name in list(PAGES)[1:]]
        st.navigation([home, *others], position="hidden").run()
        st.stop()
    st.session_state["admitted"] = key


def _turn_away() -> None:
    st.title("This dashboard needs a key", anchor=False)
    st.write("Ask whoever shared it for the whole link. It ends in `?key=` and a row of letters.")


def say(text: str, kind: TextKind = "text") -> None:
    render.static(Text(text, kind))


def complain(error: str) -> None:
    say(without_folders(error) if is_shared() else error, "error")


@st.cache_resource(max_entries=2, show_spinner=False)
def _open(path: Path, stamp: str) -> Results:
    return Results(path)


@st.cache_resource(max_entries=64, show_spinner=False)
def _analysis(_results: Results, _study: StoredStudy, key: tuple[object, ...], only: Sequence[str] | None) -> Analysis:
    return analyse(_results, _study, only)


def analysis(results: Results, study: StoredStudy, only: Sequence[str] | None = None) -> Analysis:
    return _analysis(results, study, (str(results.path), results.stamp, study.id), only)


def redraw_when(is_due: Callable[[], bool], seconds: float) -> None:
    """Check every so many seconds, and draw the page again once that is due."""

    @st.fragment(run_every=seconds)
    def check() -> None:
        if is_due():
            st.rerun()

    check()


@contextmanager
def page(name: str, lead: str = "", follow: bool = True, keeps_choices: bool = False) -> Iterator[Results]:
    """Draw the frame around a page. One that is to ``follow`` is redrawn when a run in progress publishes more."""
    admit()
    state.enter(name, keeps_choices)
    downloads.forget()
    st.set_page_config(page_title=f"{PAGES[name]} · XAI Bench")
    st.html(f"{html.style()}<style>{components.asset('page.css')}</style>")
    st.title(PAGES[name], anchor=False)
    if lead:
        say(lead)

    given = os.environ.get("XAIBENCH_RESULTS")
    path = reader.choose(Path(given) if given else None)
    stamp = reader.stamp(path)
    if follow and not is_shipped(path):
        redraw_when(lambda: reader.stamp(path) != stamp, _SECONDS_BETWEEN_FILE_CHECKS)
    try:
        yield _open(path, stamp)
    except UserError as error:
        complain(str(error))
        st.stop()
    say("Showing the study that ships with XAI Bench." if is_shipped(path) else f"Showing {path.name}.", "note")
