"""Files that a page hands out. Each says what it is about, since it will be read away from the page."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import streamlit as st

from xaicore import catalog
from xaicore.records import Classifier

_LONGEST_FILE_NAME = 120


@dataclass(frozen=True)
class Topic:
    facts: dict[str, str]
    """Each fact is keyed by the heading of the column that states it."""

    @property
    def words(self) -> str:
        return " · ".join(self.facts.values())

    def file(self, name: str) -> str:
        words = re.findall(r"\w+", self.words.lower())
        return "-".join([*words, name])[-_LONGEST_FILE_NAME:]


def about(classifier: Classifier, **more: str) -> None:
    """Set what the rest of this page is about."""
    facts = {"Dataset": catalog.dataset_label(classifier.dataset), "Model": catalog.model_label(classifier.model)}
    st.session_state["topic"] = Topic(facts | more)


def forget() -> None:
    st.session_state.pop("topic", None)


def topic(general: bool = False) -> Topic:
    """Return the page's topic, or none for a ``general`` file, which is not about that topic alone."""
    if general or "topic" not in st.session_state:
        return Topic({})
    return st.session_state["topic"]


def button(
    label: str,
    name: str,
    make: Callable[[], bytes | str],
    *,
    general: bool = False,
    kind: Literal["primary", "secondary", "tertiary"] = "tertiary",
) -> None:
    """Offer a file, which is made only when it is asked for."""
    st.download_button(
        label,
        make,
        topic(general).file(name),
        key=f"download-{name}",
        on_click="ignore",
        type=kind,
        icon=":material/download:",
    )
