"""The Config view: which images, how they are drawn, and Execute."""

import shlex

import streamlit as st

from xaicore import catalog
from xaicore.data.regions import SEGMENTERS
from xaicore.errors import UserError
from xaicore.explorer import IMAGES, SAMPLES
from xaicore.explorer.cache import cached_classes
from xaicore.explorer.collection import Collection, Style
from xaicore.live import jobs, models
from xaicore.records import Classifier
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.content import wording
from xaicore.ui.page import downloads, frame, state, widgets
from xaicore.verdict import advice
from xaicore.verdict.words import plural

_REDRAW_AFTER = 3  # images
_PATIENCE = 10  # seconds after which answers that nobody waits for are dropped
_PER_IMAGE = ("image", "hide", "show", "picked")


@st.cache_resource(max_entries=12, show_spinner=False)
def _collection(
    _results: Results, _classifier: Classifier, label: int, segmenter: str, key: tuple[object, ...]
) -> Collection:
    return Collection(_results, _classifier, label, segmenter)


def _marked(words: str, done: bool) -> str:
    return words + " ✓" * done


def pick(results: Results) -> Collection:
    classifiers, stored = results.classifiers(), results.lime_classes()
    if not classifiers:
        raise UserError("This results file holds no classifier yet. Add one with 'xaibench run' or 'xaibench lime'.")
    own = [study.classifier for study in results.studies(scored=True)[:1] if not study.classifier.trained]
    opening = own[0] if own else classifiers[stored[0][0]] if stored else next(iter(classifiers.values()))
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
    liked = [opening.id, *(key for key, _, _ in stored)]
    first = next((name for key in liked for name, each in named.items() if each.id == key), None)
    hint = "MobileNetV3 and ResNet-18 are many times faster than the others. These are the open results file's."
    classifier = named[
        state.select(
            "Classifier",
            "model",
            list(named),
            first,
            lambda name: _marked(
                wording.model_name(named[name], name), any(key == named[name].id for key, *_ in stored)
            ),
            _PER_IMAGE,
            help=hint,
            width=190,
        )
    ]
    stored_here = [(classifier.classes[label], segmenter) for key, label, segmenter in stored if key == classifier.id]
    usual = stored_here[0] if stored_here else (None, None)
    done = {*stored_here, *((classifier.classes[label], kind) for label, kind in cached_classes(results, classifier))}
    current = state.chosen("segmenter", list(SEGMENTERS), usual[1])
    name = state.select(
        "Class",
        "class",
        classifier.classes,
        usual[0],
        lambda name: _marked(name, (name, current) in done),
        _PER_IMAGE,
        help="In these lists, ✓ marks where LIME has run already.",
        width=170,
    )
    downloads.about(classifier, Class=name)
    hint = "Three ways to cut an image into superpixels: patches of similar colour, which LIME switches on and off."
    segmenter = state.select(
        "Superpixels",
        "segmenter",
        list(SEGMENTERS),
        usual[1],
        lambda kind: _marked(SEGMENTERS[kind], (name, kind) in done),
        ("hide",),
        help=hint,
        width=170,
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


def _progress(shown: Collection, job: jobs.Job) -> None:
    """The buttons stand outside what redraws itself, where no click on them is lost."""
    finished, ahead = len(shown.runs()), jobs.EXECUTING.ahead_of(job)

    @st.fragment(run_every=1.5)
    def bar() -> None:
        if (
            not job.running
            or jobs.EXECUTING.ahead_of(job) is not ahead
            or len(shown.runs()) >= finished + _REDRAW_AFTER
        ):
            st.rerun()
        told = f"{job.what}: {len(shown.runs())} of {len(shown.samples)} images{job.left}."
        told += " It goes on if you leave this page."
        frame.say(f"Waiting for LIME on {ahead.title}, which is {ahead.share:.0%} done{ahead.left}." if ahead else told)
        st.progress(job.share)

    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            bar()
        st.button("Stop", key="stop", on_click=job.stop)
        if ahead:
            st.button("Stop that one", key="stop-other", on_click=ahead.stop, help="It keeps what it has done.")


def execute_button(shown: Collection) -> None:
    idle = not shown.missing() or running(shown) or bool(shown.why_no_model)
    if shown.missing():
        hint = "Runs LIME on the images that do not have it yet."
    else:
        done = len(shown.runs()) == len(shown.samples)
        hint = "LIME has run on all these images." if done else "LIME needs the pictures, which are not here."
    if st.button("Execute", type="primary", disabled=idle, help=hint):
        title = f"“{shown.classifier.classes[shown.label]}” ({wording.classifier_name(shown.classifier)})"
        jobs.EXECUTING.submit(lambda job: shown.execute(job.progress), name=shown.key, title=title)


def ask_for_answers(shown: Collection) -> None:
    """Right and wrong need no LIME. Where the file does not tell them, the model is asked."""
    if not shown.unanswered():
        return
    job = jobs.SHORT.find(name := f"answers {shown.key}")
    if job and job.error:
        frame.complain(job.error)
    elif (
        not shown.classifier.trained
        or models.is_downloaded(shown.classifier.model)
        or (job and job.running)
        or st.button("Show right and wrong answers", help="Downloads the model's weights.")
    ):
        job = jobs.SHORT.submit(lambda job: shown.answer(job.watch), _PATIENCE, name)
        frame.say("Asking the model which of these images it gets right…", "note")
        frame.redraw_when(lambda: not job.running, 1)


def status(shown: Collection) -> None:
    job, missing = jobs.EXECUTING.find(shown.key), len(shown.missing())
    if job and job.running:
        _progress(shown, job)
    elif missing and job and job.error:
        frame.complain(job.error)
    elif missing and shown.why_no_model:
        frame.say(shown.why_no_model, "warning")
    elif missing:
        frame.say(
            f"Press Execute to run LIME on {plural(missing, 'image')}, at "
            f"{SAMPLES} runs of the model each. "
            "It says at once how long that takes, and keeps its work if you stop it.",
            "warning",
        )
    elif any(sample.pixels is None for sample in shown.samples):
        widgets.offer_images(shown.classifier)
    if shown.classifier.dataset not in catalog.DATASETS and len(shown.samples) < IMAGES:
        study = next((s for s in shown.results.studies() if s.classifier.id == shown.classifier.id), None)
        options = ["--data", *study.recipe["data"], *advice.model_options(study)] if study else ["…"]
        frame.say(
            f"The results file holds {plural(len(shown.samples), 'image')} of this class. For up to {IMAGES}, run: "
            f"xaibench lime {shlex.join(options)}",
            "note",
        )
