"""The model and the image that the live page works on. An upload lives in its visitor's session alone."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import skimage.data
import streamlit as st
from starlette.formparsers import MultiPartParser

from xaicore import catalog
from xaicore.data.images import MAX_UPLOAD_MB
from xaicore.errors import UserError
from xaicore.live import jobs, models
from xaicore.models.model import Model
from xaicore.records import Classifier
from xaicore.stats.recommendation import Recommendation
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.content import explained, wording
from xaicore.ui.page import frame, state

# Left alone, the server writes an upload of over 1 MB to a temporary file on its way in.
MultiPartParser.spool_max_size = 2 * MAX_UPLOAD_MB << 20

PHOTO_MODELS = ("mobilenet", "resnet18", "convnext", "vgg16", "vit")
_PHOTOS = {"cat": "A cat", "coffee": "A cup of coffee", "rocket": "A rocket", "astronaut": "An astronaut"}
_OWN_EXAMPLES = 10
_BROUGHT = "yours"


@dataclass(frozen=True, eq=False)
class Source:
    key: tuple[str, ...]
    model: Model
    framed: np.ndarray
    notes: list[str]
    name: str
    verdict: Recommendation | None


def _examples(results: Results, classifier: Classifier | None) -> dict[str, str]:
    if classifier is None:
        return _PHOTOS
    names = results.image_names(classifier.id)[:_OWN_EXAMPLES]
    at_hand = previews.available(classifier.dataset)
    return {s.name: s.name for s in results.samples(classifier.id, names) if at_hand or s.pixels is not None}


def _load(results: Results, name: str, classifier: Classifier | None) -> Model:
    with st.spinner("Loading the model. Its first use downloads it…"):
        import_module("xaicore.engine.methods.lime")  # a second of importing, which would hold up the first map
        if classifier:
            return models.stored(results, classifier)
        return (name == _BROUGHT and models.brought()) or models.named(name)


def _choices(results: Results) -> tuple[dict[str, str], dict[str, Classifier]]:
    """The words for each, with the user's own models first, and the stored ones among them."""
    stored = wording.named(results.classifiers().values())
    if frame.is_shipped(results.path):  # the models of its audit are not the reader's own, and nobody has them
        stored = {name: each for name, each in stored.items() if each.trained}
    latest = [study.classifier.id for study in results.studies(scored=True)[:1]]
    words = {
        name: f"{catalog.dataset_label(each.dataset)} · {wording.model_name(each, name)}"
        for name, each in stored.items()
    }
    own = sorted(
        (name for name in stored if not stored[name].trained),
        key=lambda name: (not models.is_brought(stored[name]), stored[name].id not in latest),
    )
    first = {name: words[name] for name in own}
    if (brought := models.brought()) and not any(
        models.is_brought(stored[name]) and stored[name].preprocessor.framing == brought.preprocessor.framing
        for name in own
    ):
        first = {_BROUGHT: f"Your model · {brought.name}"} | first
    return first | {name: f"Everyday photos · {catalog.model_label(name)}" for name in PHOTO_MODELS} | words, stored


def _received(key: str) -> None:
    """The file moves into the session, where it outlasts a visit to another page, and the widget starts empty again."""
    if file := st.session_state[key]:
        st.session_state["upload"] = file.file_id, file.name, file.getvalue()
        st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1
        state.put(example=None, cover=None, target=None)


def pick(results: Results) -> Source | None:
    words, stored = _choices(results)
    left, right = st.columns([1.2, 1], vertical_alignment="bottom")
    with right, st.container(horizontal=True):
        name = state.select("Classifier", "model", list(words), words=words.__getitem__, resets=("target",), width=300)
        classifier = stored.get(name)
        examples = {"": "Choose one", **_examples(results, classifier)}
        example = state.select(
            "Or an example",
            "example",
            list(examples),
            words=examples.__getitem__,
            resets=("cover", "target"),
            width=220,
        )
    left.file_uploader(
        f"Your image: JPEG, PNG, WebP or TIFF, up to {MAX_UPLOAD_MB} MB and 100 megapixels. It "
        "stays in memory, and only you see it.",
        max_upload_size=MAX_UPLOAD_MB,
        key=(widget := f"upload-{st.session_state.get('uploads', 0)}"),
        on_change=partial(_received, widget),
    )
    if example:
        st.session_state.pop("upload", None)
    if classifier and (reason := models.why_absent(results, classifier)):
        raise UserError(reason)
    if not (chosen := (example, examples[example], None) if example else st.session_state.get("upload")):
        return None
    key, (_, label, content) = (name, classifier.id if classifier else "", chosen[0]), chosen
    if (kept := st.session_state.get("source")) and kept.key == key:
        return kept
    model = _load(results, name, classifier)
    if example and classifier:
        framed, notes = previews.attach(classifier, results.samples(classifier.id, [example]))[0].pixels, list[str]()
    else:
        with st.spinner("Reading the image…"):  # one at a time, since a large one takes a gigabyte
            image = getattr(skimage.data, example)() if example else content
            framed, notes = jobs.DECODING.outcome(lambda job: model.preprocessor.read(image, label))
    if framed is None:
        return None
    st.session_state["source"] = Source(key, model, framed, notes, label, explained.verdict_on(results, classifier))
    return st.session_state["source"]
