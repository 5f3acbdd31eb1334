"""How good the classifiers in a results file are."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from xaicore import catalog
from xaicore.content import Entry, Table
from xaicore.findings import entries
from xaicore.records import Classifier
from xaicore.records.checks import Leaks
from xaicore.sizes import Size
from xaicore.store.reader import Results
from xaicore.verdict.accuracy import on_unseen_images
from xaicore.verdict.analysis import WEAK_ACCURACY
from xaicore.words import number


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    classifier: Classifier
    study: str
    """The name of the classifier's first study."""
    mean: float
    deviation: float
    """The standard deviation over seeds, which is NaN for one seed."""
    seeds: int
    train_images: int
    test_images: int
    with_leaks: float | None = None
    """Where test images leak, the other figures are the first seed's without them, and this is with them."""

    @property
    def size(self) -> Size:
        return self.classifier.preprocessor.size

    @property
    def in_per_cent(self) -> str:
        mean = number(100 * self.mean, digits=1)
        return mean if pd.isna(self.deviation) else f"{mean} ± {100 * self.deviation:.1f}"


def _without_leaks(accuracy: Accuracy, leaks: Leaks | None) -> Accuracy:
    if leaks is None or not leaks.left_out:
        return accuracy
    share, images, with_leaks = on_unseen_images(leaks)
    return replace(accuracy, mean=share, deviation=math.nan, seeds=1, test_images=images, with_leaks=with_leaks)


def measured(results: Results) -> list[Accuracy]:
    """Return each classifier's accuracy, in the order of dataset, model and image size."""
    frame = results.accuracy()
    first_study = {study.classifier.id: study for study in reversed(results.studies())}
    accuracies = []
    for key, classifier in results.classifiers().items():
        if key in first_study and key in frame.index:
            row = frame.loc[key]
            accuracy = Accuracy(
                classifier=classifier,
                study=first_study[key].name,
                mean=float(row["mean"]),
                deviation=float(row["deviation"]),
                seeds=int(row["seeds"]),
                train_images=int(row["train_images"]),
                test_images=int(row["test_images"]),
            )
            accuracies.append(_without_leaks(accuracy, results.checks(key).leaks))
    return sorted(accuracies, key=lambda each: (each.classifier.dataset, each.classifier.model, each.size.area))


def _row(accuracy: Accuracy) -> list[Entry]:
    study = "" if accuracy.study.startswith("standard") else accuracy.study
    warning = "weak" if accuracy.mean < WEAK_ACCURACY else ""
    if accuracy.with_leaks is not None:
        warning = "; ".join(filter(None, [warning, f"{100 * accuracy.with_leaks:.1f} with the leaked images"]))
    counts = (accuracy.seeds, accuracy.train_images, accuracy.test_images)
    return [
        Entry(catalog.dataset_label(accuracy.classifier.dataset)),
        Entry(catalog.model_label(accuracy.classifier.model), study),
        Entry(str(accuracy.size.option)),
        Entry(accuracy.in_per_cent, warning, value=100 * accuracy.mean, more={"Deviation": 100 * accuracy.deviation}),
        *(entries.count(count) if count else entries.number(None) for count in counts),
    ]


def table(results: Results) -> Table:
    headings = ("Images", "Classifier", "Pixels", "Accuracy, %", "Training runs", "Trained on", "Tested on")
    return Table(
        name="accuracy",
        header=entries.headings(*headings),
        rows=[_row(accuracy) for accuracy in measured(results)],
        caption="The share of test images classified correctly, ± one standard deviation over training runs.",
    )
