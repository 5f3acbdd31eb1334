"""The model and the image that the live page works on. An upload lives in its visitor's session alone."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np
import skimage.data
import streamlit as st
from starlette.formparsers import MultiPartParser

from xaicore import catalog
from xaicore.data.images import MAX_UPLOAD_MB
from xaicore.errors import UserError
from xaicore.findings import names
from xaicore.live import jobs, models
from xaicore.models.model import Model
from xaicore.records import Classifier
from xaicore.stats.recommendation import Recommendation
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.page import frame, state
from xaicore.verdict.analysis import verdict_on

# Left alone, the server writes an upload of over 1 MB to a temporary file on its way in.
MultiPartParser.spool_max_size = 2 * MAX_UPLOAD_MB << 20

PHOTO_MODELS = ("mobilenet", "resnet18", "convnext", "vgg16", "vit")
_PHOTOS = {"cat": "A cat", "coffee": "A cup of coffee", "rocket": "A rocket", "astronaut": "An astronaut"}
_STORED_EXAMPLES = 10
_BROUGHT = "yours"
"""The choice that stands for the model that the dashboard was started with."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    key: tuple[str, ...]
    name: str
    model: Model
    framed: np.ndarray
    notes: list[str]
    verdict: Recommendation | None


class _Image(NamedTuple):
    key: str
    name: str
    content: bytes | None = None
    """An upload's file. An example has none."""


def _stored_classifiers(results: Results) -> dict[str, Classifier]:
    stored = names.by_address(results.classifiers().values())
    if frame.is_shipped(results.path):  # the models of its audit are not the reader's own, and nobody has them
        return {address: classifier for address, classifier in stored.items() if classifier.trained}
    return stored


def _is_stored(brought: Model, stored: dict[str, Classifier]) -> bool:
    return any(
        not classifier.trained
        and models.is_brought(classifier)
        and classifier.preprocessor.framing == brought.preprocessor.framing
        for classifier in stored.values()
    )


def _model_choices(results: Results, stored: dict[str, Classifier]) -> dict[str, str]:
    """Return the words for each model: the user's own, then the pretrained ones, then the other stored ones."""
    latest = [study.classifier.id for study in results.studies(scored=True)[:1]]
    own = [address for address, classifier in stored.items() if not classifier.trained]
    own.sort(key=lambda address: (not models.is_brought(stored[address]), stored[address].id not in latest))

    def words(address: str) -> str:
        classifier = stored[address]
        return f"{catalog.dataset_label(classifier.dataset)} · {names.of_model(classifier, address)}"

    choices = {}
    brought = models.brought()
    if brought and not _is_stored(brought, stored):
        choices[_BROUGHT] = f"Your model · {brought.name}"
    choices |= {address: words(address) for address in own}
    choices |= {name: f"Everyday photos · {catalog.model_label(name)}" for name in PHOTO_MODELS}
    choices |= {address: words(address) for address in stored}
    return choices


def _examples(results: Results, classifier: Classifier | None) -> dict[str, str]:
    if classifier is None:
        return _PHOTOS
    samples = results.samples(classifier.id, results.image_names(classifier.id)[:_STORED_EXAMPLES])
    has_dataset = previews.available(classifier.dataset)
    return {sample.name: sample.name for sample in samples if has_dataset or sample.pixels is not None}


def _load_model(results: Results, name: str, classifier: Classifier | None) -> Model:
    with st.spinner("Loading the model. Its first use downloads it…"):
        import_module("xaicore.engine.methods.lime")  # a second of importing, which would hold up the first map
        if classifier:
            return models.stored(results, classifier)
        brought = models.brought() if name == _BROUGHT else None
        return brought or models.named(name)


def _received(widget: str) -> None:
    """Move the file into the session, where it outlasts a visit to another page, and start an empty widget."""
    file = st.session_state[widget]
    if file:
        st.session_state["upload"] = _Image(key=file.file_id, name=file.name, content=file.getvalue())
        st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1
        state.put(example=None, cover=None, target=None)


def _uploader() -> None:
    widget = f"upload-{st.session_state.get('uploads', 0)}"
    st.file_uploader(
        f"Your image: JPEG, PNG, WebP or TIFF, up to {MAX_UPLOAD_MB} MB and 100 megapixels. It "
        "stays in memory, and only you see it.",
        max_upload_size=MAX_UPLOAD_MB,
        key=widget,
        on_change=partial(_received, widget),
    )


def _pick_image(results: Results, classifier: Classifier | None) -> _Image | None:
    examples = {"": "Choose one", **_examples(results, classifier)}
    example = state.select(
        "Or an example", "example", list(examples), words=examples.__getitem__, resets=("cover", "target"), width=220
    )
    if not example:
        return st.session_state.get("upload")
    st.session_state.pop("upload", None)
    return _Image(key=example, name=examples[example])


def _read(
    results: Results, classifier: Classifier | None, model: Model, image: _Image
) -> tuple[np.ndarray | None, list[str]]:
    """Return the image as the model takes it, and notes on what was done to it."""
    if classifier and image.content is None:
        (sample,) = previews.attach(classifier, results.samples(classifier.id, [image.key]))
        return sample.pixels, []
    content = getattr(skimage.data, image.key)() if image.content is None else image.content
    with st.spinner("Reading the image…"):  # one at a time, since a large one takes a gigabyte
        return jobs.DECODING.outcome(lambda job: model.preprocessor.read(content, image.name))


def pick(results: Results) -> Source | None:
    stored = _stored_classifiers(results)
    choices = _model_choices(results, stored)
    left, right = st.columns([1.2, 1], vertical_alignment="bottom")
    with right, st.container(horizontal=True):
        name = state.select(
            "Classifier", "model", list(choices), words=choices.__getitem__, resets=("target",), width=300
        )
        classifier = stored.get(name)
        image = _pick_image(results, classifier)
    with left:
        _uploader()

    why_no_model = models.why_absent(results, classifier) if classifier else ""
    if why_no_model:
        raise UserError(why_no_model)
    if image is None:
        return None
    key = (name, classifier.id if classifier else "", image.key)
    kept = st.session_state.get("source")
    if kept and kept.key == key:
        return kept

    model = _load_model(results, name, classifier)
    framed, notes = _read(results, classifier, model, image)
    if framed is None:
        return None
    verdict = verdict_on(results, classifier)
    source = Source(key=key, name=image.name, model=model, framed=framed, notes=notes, verdict=verdict)
    st.session_state["source"] = source
    return source


def forget() -> None:
    st.session_state.pop("source", None)
