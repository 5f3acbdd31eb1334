"""The live page's row of choices: the class, the methods, and how they are run and drawn."""

from dataclasses import dataclass

import numpy as np
import streamlit as st

from xaicore import catalog, drawing
from xaicore.findings.heatmaps import MapStyle
from xaicore.live.side_by_side import CONFIDENCE, Request, SideBySide
from xaicore.stats.recommendation import Recommendation
from xaicore.ui.page import state

_ALWAYS = ("lime", "responsibility")
_FURTHER = [
    name
    for name, method in catalog.METHODS.items()
    if name not in (*_ALWAYS, *catalog.CONTROLS) and not method.takes_baselines
]


@dataclass(frozen=True, kw_only=True)
class Choices:
    requests: list[Request]
    style: MapStyle


def _usual_further(verdict: Recommendation | None) -> list[str]:
    """Return a method that the verdict says to use, unless the page always shows one."""
    to_use = [catalog.family(name) for name in verdict.to_use] if verdict else []
    if set(to_use) & set(_ALWAYS):
        return []
    return [name for name in to_use if name in _FURTHER][:1]


def pick(image: SideBySide, verdict: Recommendation | None) -> Choices:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        target = state.select(
            "Class to explain",
            "target",
            np.argsort(-image.probabilities, kind="stable").tolist(),
            default=image.predicted,
            words=image.model.classes.__getitem__,
            width=220,
        )
        further = state.several(
            "More methods",
            "more",
            _FURTHER,
            default=_usual_further(verdict),
            words=catalog.label,
            placeholder="Occlusion, Saliency, …",
            width=280,
        )
        hint = "How much of the model's confidence the region that is enough must keep. At 0 it only keeps the answer."
        confidence = state.share("Confidence to keep", "confidence", default=CONFIDENCE, help=hint, width=175)
        opacity = state.share("Heatmap strength", "opacity", default=drawing.OPACITY, width=150)
    # Only responsibility is asked with the confidence, so that moving its slider makes no other map again.
    requests = [Request("lime", target), Request("responsibility", target, confidence)]
    requests += [Request(method, target) for method in further]
    return Choices(requests=requests, style=MapStyle(opacity=opacity))
