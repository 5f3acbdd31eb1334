"""The Gallery's row of choices: the image, the bands and the training run."""

from collections.abc import Sequence

import streamlit as st

from xaicore.errors import UserError
from xaicore.records import Classifier, CueResult, StoredStudy
from xaicore.store.reader import Results
from xaicore.ui.page import state

_LAST_IMAGE = "gallery image"


def images(results: Results, study: StoredStudy) -> dict[str, str]:
    """Return the words for each image that has a heatmap, of itself or of its composite."""
    words = {}
    for name, (label, predicted) in results.pictured(study.id).items():
        words[name] = name if predicted == label else f"{name} (the model is wrong)"
    for host in results.composites_shown(study):
        words.setdefault(host, host)
    if not words:
        raise UserError(
            "This study holds no heatmaps, as when it was shared without its images. Its scores are on Rankings."
        )
    return words


def cue_key(label: int, cue: CueResult) -> str:
    return f"{label}-{cue.name}"


def linked_cue(results: Results, classifier: Classifier) -> CueResult | None:
    """Return the audit's cue that the address names, if it names one."""
    if not state.get("cue"):
        return None
    cues = {cue_key(audited.label, cue): cue for audited in results.audits(classifier.id) for cue in audited.cues}
    return cues.get(state.get("cue"))


def pick_image(words: dict[str, str], preferred: Sequence[str]) -> str:
    # The image stays when the model changes, so that two models can be compared on it.
    candidates = [*preferred, st.session_state.get(_LAST_IMAGE)]
    default = next((name for name in candidates if name in words), None)
    image = state.select("Image", "image", list(words), default=default, words=words.__getitem__, width=340)
    st.session_state[_LAST_IMAGE] = image
    return image


def pick_bands(classifier: Classifier) -> list[int]:
    display = classifier.preprocessor.display
    if not classifier.preprocessor.framing.sensor or len(display.names) <= 1:
        return list(display.shown)
    return state.several(
        "Bands to show",
        "bands",
        range(len(display.names)),
        default=display.shown,
        words=display.names.__getitem__,
        max_selections=3,
        help="One band is shown in grey, and three as red, green and blue.",
        width=460,
    )


def pick_seed(seeds: Sequence[int]) -> int:
    if len(seeds) <= 1:
        return min(seeds, default=0)
    return state.select("Training run", "seed", seeds, words=lambda seed: str(seed + 1), width=120)
