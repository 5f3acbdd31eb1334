"""The reader's weights for the scorecard. In the address they are six digits, in the order of the qualities."""

from collections.abc import Iterable, Mapping

import streamlit as st

from xaicore import catalog
from xaicore.ui.page import state

_WEIGHTS = range(6)
_READY: dict[str, dict[str, int]] = {
    "All alike": {},
    "True to the model": {"faithfulness": 5, "randomization": 3, "localization": 0, "complexity": 0},
    "Easy to read": {"complexity": 4, "localization": 4, "axiomatic": 0},
    "Same answer every time": {"robustness": 5, "faithfulness": 2},
}
"""A quality that a ready choice does not name counts 1."""


def chosen() -> dict[str, int]:
    digits = state.get("weights")
    is_valid = len(digits) == len(catalog.RANKED) and set(digits) <= set(map(str, _WEIGHTS))
    if not is_valid:
        return dict.fromkeys(catalog.RANKED, 1)
    return dict(zip(catalog.RANKED, map(int, digits), strict=True))


def _digits(weights: Mapping[str, int]) -> str:
    return "".join(str(weights.get(metric, 1)) for metric in catalog.RANKED)


def _slider(metric: str, weight: int) -> None:
    entry = catalog.metric(metric)
    key = f"weight-{metric}"
    st.session_state[key] = weight

    def moved() -> None:
        state.put(weights=_digits(chosen() | {metric: st.session_state[key]}))

    hint = f"{entry.question}. {entry.summary} ({entry.technical}.) A weight of 0 leaves it out."
    st.slider(entry.label, _WEIGHTS[0], _WEIGHTS[-1], key=key, on_change=moved, help=hint, width=160)


def pick(metrics: Iterable[str]) -> None:
    weights = chosen()
    ready = {_digits(choice): name for name, choice in _READY.items()}
    selected = _digits(weights) if _digits(weights) in ready else None
    tie = state.bound("weights", selected, write=lambda digits: digits)
    st.pills("Ready choices", list(ready), format_func=ready.__getitem__, label_visibility="collapsed", **tie)
    with st.container(horizontal=True, gap="medium"):
        for metric in metrics:
            _slider(metric, weights[metric])
