"""Held-out images that a results file holds or names for the LIME explorer, beside those that are scored."""

from precompute.preparation.subject import Subject
from xaicore import catalog, explorer
from xaicore.data.sample import Sample
from xaicore.store.writer import Writer

_MISTAKES = 50
_MISTAKE_VALUES = 16 << 20


def keep_mistakes(subject: Subject, writer: Writer) -> None:
    """Store some wrongly classified images. Of someone's own, the explorer has only those that the file holds."""
    if subject.dataset.name in catalog.DATASETS:
        return
    classifier = subject.classifier
    test = subject.dataset.test
    predicted = writer.read.predicted(classifier.id)
    wrong = [at for at, label in enumerate(predicted) if label >= 0 and classifier.classes[label] != test[at].label]
    most = min(_MISTAKES, _MISTAKE_VALUES // classifier.preprocessor.values_per_image)
    listed = set(writer.read.image_names(classifier.id))
    missing = {position: subject.sample(position) for position in wrong[:most] if test[position].name not in listed}
    if missing:
        writer.add_images(classifier.id, missing)


def name_held_out(subject: Subject, writer: Writer) -> None:
    """Name the explorer's images of a public dataset, so that any machine that has it can show them."""
    if subject.dataset.name not in catalog.DATASETS:
        return
    classifier = subject.classifier
    listed = set(writer.read.image_names(classifier.id))
    missing = {}
    for label in subject.dataset.classes:
        for position in subject.positions_of(label)[: explorer.IMAGES]:
            name = subject.dataset.test[position].name
            if name not in listed:
                missing[position] = Sample(name=name, label=classifier.classes.index(label), key=name, pixels=None)
    if missing:
        writer.add_images(classifier.id, missing)
