"""The Config view: which images the explorer shows, and how they are drawn."""

import streamlit as st

from xaicore import catalog
from xaicore.data.regions import SEGMENTERS
from xaicore.errors import UserError
from xaicore.explorer.cache import cached_classes
from xaicore.explorer.collection import Collection, Style
from xaicore.findings import names
from xaicore.records import Classifier
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.page import downloads, state

_ABOUT_IMAGES = ("image", "hide", "show", "picked")
"""These choices name images, so they are cleared when other images are shown."""
_SUPERPIXELS_SHOWN = range(1, 21)

StoredRuns = list[tuple[str, int, str]]
"""The classifier's id, the class and the segmenter of each set of LIME runs in the results file."""


@st.cache_resource(max_entries=12, show_spinner=False)
def _collection(
    _results: Results, _classifier: Classifier, label: int, segmenter: str, key: tuple[object, ...]
) -> Collection:
    return Collection(_results, _classifier, label, segmenter)


def _ticked(words: str, has_runs: bool) -> str:
    return f"{words} ✓" if has_runs else words


def _opening_classifier(results: Results, classifiers: dict[str, Classifier], stored: StoredRuns) -> Classifier:
    """Prefer the user's own model of the latest run, and then one that has LIME runs."""
    studies = results.studies(scored=True)
    if studies and not studies[0].classifier.trained:
        return studies[0].classifier
    if stored:
        key, _, _ = stored[0]
        return classifiers[key]
    return next(iter(classifiers.values()))


def _pick_classifier(results: Results, stored: StoredRuns) -> Classifier:
    classifiers = results.classifiers()
    if not classifiers:
        raise UserError("This results file holds no classifier yet. Add one with 'xaibench run' or 'xaibench lime'.")
    opening = _opening_classifier(results, classifiers, stored)
    dataset = state.select(
        "Images",
        "data",
        list(dict.fromkeys(classifier.dataset for classifier in classifiers.values())),
        default=opening.dataset,
        words=catalog.dataset_label,
        resets=("model", "class", *_ABOUT_IMAGES),
        width=190,
    )

    by_address = names.by_address(classifiers.values())
    addresses = {classifier.id: address for address, classifier in by_address.items() if classifier.dataset == dataset}
    with_runs = [key for key, _, _ in stored]

    def words(address: str) -> str:
        classifier = by_address[address]
        return _ticked(names.of_model(classifier, address), classifier.id in with_runs)

    address = state.select(
        "Classifier",
        "model",
        list(addresses.values()),
        default=next((addresses[key] for key in (opening.id, *with_runs) if key in addresses), None),
        words=words,
        resets=_ABOUT_IMAGES,
        help="MobileNetV3 and ResNet-18 are many times faster than the others. These are the open results file's.",
        width=190,
    )
    return by_address[address]


def pick(results: Results) -> Collection:
    stored = results.lime_classes()
    classifier = _pick_classifier(results, stored)
    in_file = [(classifier.classes[label], segmenter) for key, label, segmenter in stored if key == classifier.id]
    in_cache = [(classifier.classes[label], segmenter) for label, segmenter in cached_classes(results, classifier)]
    with_runs = {*in_file, *in_cache}
    usual_class, usual_segmenter = in_file[0] if in_file else (None, None)

    segmenter = state.chosen("segmenter", list(SEGMENTERS), usual_segmenter)
    class_name = state.select(
        "Class",
        "class",
        classifier.classes,
        default=usual_class,
        words=lambda name: _ticked(name, (name, segmenter) in with_runs),
        resets=_ABOUT_IMAGES,
        help="In these lists, ✓ marks where LIME has run already.",
        width=170,
    )
    state.select(
        "Superpixels",
        "segmenter",
        list(SEGMENTERS),
        default=usual_segmenter,
        words=lambda name: _ticked(SEGMENTERS[name], (class_name, name) in with_runs),
        resets=("hide",),
        help="Three ways to cut an image into superpixels: patches of similar colour, which LIME switches on and off.",
        width=170,
    )
    downloads.about(classifier, Class=class_name)
    key = (str(results.path), results.stamp, classifier.id, previews.available(classifier.dataset))
    return _collection(results, classifier, classifier.classes.index(class_name), segmenter, key)


def style() -> Style:
    usual = Style()
    num_features = state.slider(
        "Superpixels shown",
        "num_features",
        _SUPERPIXELS_SHOWN,
        default=usual.num_features,
        help="LIME's num_features.",
        width=160,
    )
    with st.container(gap=None, width="content"):
        positive_only = state.toggle(
            "Only those in favour",
            "positive_only",
            default=usual.positive_only,
            help="LIME's positive_only. Without it, green speaks for the class and red against.",
        )
        hide_rest = state.toggle("Hide the rest", "hide_rest", default=usual.hide_rest, help="LIME's hide_rest.")
    true_class = state.toggle(
        "Explain true class",
        "true_class",
        default=usual.true_class,
        help="Otherwise LIME explains the class that the model predicts.",
    )
    return Style(positive_only=positive_only, num_features=num_features, hide_rest=hide_rest, true_class=true_class)
