"""What the words mean, and where a study came from."""

from collections.abc import Mapping, Sequence
from typing import Any

from xaicore import catalog
from xaicore.content import Entry, Table
from xaicore.findings import entries, names, wording
from xaicore.records import StoredStudy
from xaicore.stats.scores import LEAST_IMAGES

_WORDS = {
    "Classifier": "A model that looks at an image and names its class, such as 'harbour' or 'dog'.",
    "Heatmap": "A picture that marks which parts of the image are said to have led to the classifier's answer.",
    "Control": "A heatmap that is known to explain nothing. A real method should do better.",
    "Score": "The mean of two tests: whether a map finds a cause that we pasted into the image, and whether it "
    "foretells what hiding parts of an image does. 1 is perfect, and noise gets 0.",
    "Use, Behind, Avoid": "Use: it clearly beats the controls, and no method clearly beats it. Behind: another method "
    "does. Avoid: it fails both tests, or clearly scores under half as well as the best.",
    "Rank": "On the scorecard, a method's place among the others on one quality, where 1 is best. Ties share their "
    "places. The overall rank is the mean over qualities and training runs.",
    "Training run": "The classifier's last layer is trained several times from a different random start (a seed), "
    "to see whether the result depends on luck.",
    "Redraw": "The test images are drawn again at random, some twice and some not at all (a bootstrap). "
    "A lead that survives nearly every redraw is unlikely to be luck.",
    "Clearly": f"By more than the luck of which images were tested can explain, on at least {LEAST_IMAGES} images.",
    "Blank": "A hidden part of an image is filled with the average colour. The LIME explorer uses black.",
    "The paper": "The published study of five methods on aerial, satellite and radar images that this one follows.",
    "quick, standard": "How thorough a study is. A quick one has fewer images, rougher heatmaps and one training run.",
    "Superpixel": "A patch of neighbouring pixels of similar colour.",
    "Band": "One channel of an image. A colour photo has three; satellites record more, beyond visible light.",
}


def words() -> Table:
    rows = [[Entry(word), Entry(meaning)] for word, meaning in _WORDS.items()]
    return Table(name="glossary", header=entries.headings("Word", "Meaning"), rows=rows, prose=True)


def methods(listed: Sequence[str]) -> Table:
    rows = [[entries.method(method), Entry(catalog.method(method).summary)] for method in listed]
    return Table(name="methods", header=entries.headings("Method", "What it does"), rows=rows, prose=True)


def metrics(listed: Sequence[str], name: str = "qualities") -> Table:
    rows = []
    for metric in listed:
        entry = catalog.metric(metric)
        direction = f"{wording.direction(metric).capitalize()}."
        rows.append([Entry(entry.label, entry.technical), Entry(entry.summary, direction), Entry(entry.lean)])
    header = entries.headings("Quality", "How it is measured", "Bear in mind")
    return Table(name=name, header=header, rows=rows, prose=True)


def _setup(source: Mapping[str, Any]) -> str:
    parts = []
    for key, value in source.items():
        if key in ("device", "system"):
            parts.append(str(value))
        elif key != "date":
            parts.append(f"{key} {value}")
    return ", ".join(parts)


def _computed(study: StoredStudy) -> Entry:
    dates = sorted({str(source.get("date")) for source in study.provenance})
    span = f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else "".join(dates)
    setups = sorted(set(map(_setup, study.provenance)))
    return Entry(span, "; ".join(setups))


def provenance(studies: Sequence[StoredStudy]) -> Table:
    rows = []
    for study in studies:
        classifier = study.classifier
        dataset = catalog.DATASETS.get(classifier.dataset)
        credit = dataset.credit if dataset else "The author's own images"
        model = catalog.MODELS[classifier.model][1] if classifier.model in catalog.MODELS else classifier.model
        rows.append(
            [Entry(names.of_study(study), credit), Entry(model, f"weights {classifier.weights}"), _computed(study)]
        )
    header = entries.headings("Study and data", "Model", "Computed")
    return Table(name="provenance", header=header, rows=rows, prose=True)
