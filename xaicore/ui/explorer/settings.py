"""The Config view: which images, how they are drawn, and Execute."""

import streamlit as st

from xaicore import catalog
from xaicore.data import previews
from xaicore.data.regions import SEGMENTERS
from xaicore.errors import UserError
from xaicore.live import jobs, superpixels
from xaicore.live.collection import IMAGES, Collection, Style
from xaicore.records import Classifier
from xaicore.store.reader import Results
from xaicore.ui import frame, state, widgets, wording
from xaicore.verdict.words import plural

_PER_IMAGE = ("image", "hide", "show", "brush")


@st.cache_resource(max_entries=12, show_spinner=False)
def _collection(
    _results: Results, _classifier: Classifier, label: int, segmenter: str, key: tuple[object, ...]
) -> Collection:
    return Collection(_results, _classifier, label, segmenter)


def pick(results: Results) -> Collection:
    classifiers, stored = results.classifiers(), results.lime_classes()
    if not classifiers:
        raise UserError("This results file holds no classifier yet. Add one with 'xaibench run' or 'xaibench lime'.")
    opening = classifiers[stored[0][0]] if stored else next(iter(classifiers.values()))
    datasets = list(dict.fromkeys(each.dataset for each in classifiers.values()))
    dataset = state.select(
        "Images",
        "data",
        datasets,
        opening.dataset,
        catalog.dataset_label,
        ("model", "class", *_PER_IMAGE),
        width=190,
    )
    named = {name: each for name, each in wording.named(classifiers.values()).items() if each.dataset == dataset}
    first = next((name for key, _, _ in stored for name, each in named.items() if each.id == key), None)
    hint = "MobileNetV3 and ResNet-18 are many times faster than the others. These are the open results file's."
    classifier = named[
        state.select(
            "Classifier",
            "model",
            list(named),
            first,
            lambda name: wording.model_name(named[name], name),
            _PER_IMAGE,
            help=hint,
            width=190,
        )
    ]
    ready = [(classifier.classes[label], segmenter) for key, label, segmenter in stored if key == classifier.id]
    usual = ready[0] if ready else (None, None)
    name = state.select("Class", "class", classifier.classes, usual[0], resets=_PER_IMAGE, width=170)
    hint = "Three ways to cut an image into superpixels: patches of similar colour, which LIME switches on and off."
    segmenter = state.select(
        "Superpixels",
        "segmenter",
        list(SEGMENTERS),
        usual[1],
        SEGMENTERS.__getitem__,
        ("hide", "brush"),
        help=hint,
        width=150,
    )
    key = (str(results.path), results.stamp, classifier.id, previews.available(dataset))
    return _collection(results, classifier, classifier.classes.index(name), segmenter, key)


def style() -> Style:
    usual = Style()
    count = state.slider(
        "Superpixels shown",
        "num_features",
        range(1, 21),
        usual.num_features,
        help="LIME's num_features.",
        width=160,
    )
    with st.container(gap=None, width="content"):
        positive = state.toggle(
            "Only those in favour",
            "positive_only",
            usual.positive_only,
            help="LIME's positive_only. Without it, green speaks for the class and red against.",
        )
        hide = state.toggle("Hide the rest", "hide_rest", usual.hide_rest, help="LIME's hide_rest.")
    true = state.toggle(
        "Explain true class",
        "true_class",
        False,
        help="Otherwise LIME explains the class that the model predicts.",
    )
    return Style(positive, count, hide, true)


def running(shown: Collection) -> bool:
    job = jobs.EXECUTING.find(shown.key)
    return job is not None and job.running


@st.fragment(run_every=1.5)
def _progress(shown: Collection, job: jobs.Job, finished: int) -> None:
    if not job.running or len(shown.runs()) != finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(
            job.share,
            f"{job.what}: {finished} of {len(shown.samples)} images{job.left}. It goes on if you leave this page.",
        )
        if st.button("Stop"):
            job.stop()
            st.rerun()


def execute_button(shown: Collection) -> None:
    idle = not shown.missing() or running(shown) or shown.classifier.own
    hint = (
        "Runs LIME on the images that do not have it yet." if shown.missing() else "LIME has run on all these images."
    )
    if st.button("Execute", type="primary", disabled=idle, help=hint):
        jobs.EXECUTING.submit(lambda job: shown.execute(job.progress), name=shown.key)


def status(shown: Collection) -> None:
    job, missing = jobs.EXECUTING.find(shown.key), len(shown.missing())
    if job and job.running:
        _progress(shown, job, len(shown.runs()))
    elif missing and job and job.error:
        frame.complain(job.error)
    elif missing and shown.classifier.own:
        frame.say(
            "A results file does not hold the weights of an own model. Its owner can "
            "fill this page with 'xaibench lime'.",
            "warning",
        )
    elif missing:
        frame.say(
            f"Press Execute to run LIME on {plural(missing, 'image')}, at "
            f"{superpixels.SAMPLES} runs of the model each. "
            "It says at once how long that takes, and keeps its work if you stop it.",
            "warning",
        )
    elif any(sample.pixels is None for sample in shown.samples):
        widgets.offer_images(shown.classifier)
    if shown.classifier.dataset not in catalog.DATASETS and len(shown.samples) < IMAGES:
        frame.say(
            f"The results file holds {plural(len(shown.samples), 'image')} of this class. For up to {IMAGES}, run "
            "'xaibench lime' with the same --data and --model as the study.",
            "note",
        )
