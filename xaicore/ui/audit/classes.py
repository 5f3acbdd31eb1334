"""One class of an audit: its cues, with links to their images."""

from functools import partial

from xaicore.content import Link
from xaicore.explorer import IMAGES
from xaicore.findings import cues, names
from xaicore.records import Classifier, CueResult
from xaicore.store.reader import Results
from xaicore.ui.explorer import selection
from xaicore.ui.gallery.choices import cue_key
from xaicore.ui.page import render, state
from xaicore.verdict.audits import Audit


def _links(results: Results, classifier: Classifier, label: int, cue: CueResult) -> list[Link]:
    studies = (study for study in results.studies(mapped=True) if study.classifier.id == classifier.id)
    study = next((study for study in studies if set(cue.images) & set(results.pictured(study.id))), None)
    if study is None:
        return []
    addresses = {each.id: address for address, each in names.by_address(results.classifiers().values()).items()}
    in_explorer = {
        "data": classifier.dataset,
        "model": addresses[classifier.id],
        "class": classifier.classes[label],
        "picked": selection.encoded(results.image_names(classifier.id, label)[:IMAGES], cue.images),
    }
    return [
        Link("Its images in the Gallery", state.link("gallery", study=study.address, cue=cue_key(label, cue))),
        Link("in the explorer", state.link("lime", **in_explorer)),
    ]


def link(audit: Audit, label: int) -> str:
    return state.link("audit", model=audit.classifier.id, **{"class": label}) + "#cues"


def pick(audit: Audit) -> int:
    labels = [audited.label for audited in audit.doubtful_first]
    class_names = audit.classifier.classes
    return state.select("Class", "class", labels, words=class_names.__getitem__, resets=("image", "box"), width=300)


def show(results: Results, audit: Audit, label: int) -> None:
    render.show(*cues.of_class(results, audit, label, links=partial(_links, results, audit.classifier, label)))
