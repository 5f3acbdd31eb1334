"""The cues of an audit: those of one class, those of every class, and a box that a reader drew."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from xaicore import catalog, drawing
from xaicore.content import (
    Badge,
    Block,
    Columns,
    Entry,
    Figure,
    Figures,
    Finding,
    FromImages,
    Link,
    Strip,
    Table,
    Text,
)
from xaicore.findings import entries
from xaicore.records import ClassAudit, Classifier, CueResult, Rate, cue_words
from xaicore.store.reader import Results
from xaicore.verdict import reliance
from xaicore.verdict.audits import Audit, Suspect
from xaicore.words import paragraph, percent, plural

_HEADER = (
    Entry("Cue"),
    Entry("Carried by", "of the class's images"),
    Entry("Added, it turns", "of other images into this class"),
    Entry("Its control turns", "the same change without the cue"),
    Entry("Other regions turn", "the hottest outside it"),
    Entry("Found with it", "of images that carry it"),
    Entry("Found without", "once it is removed"),
)
_CAPTION = (
    "A cue is a fault when it turns far more images than its control does, and is shown to be foreign to the class. "
    "It is in doubt when only a person can say. Each range allows for the number of cues tried."
)
_PASTED_TITLES = ("Another class", "With the cue")
_COVERED_TITLES = ("Its own class", "Without the cue")
_HIDDEN_TITLES = ("Its own class", "Its object hidden")
_ALWAYS_LISTED = 2
"""A shortened table keeps so many of a class's first cues, even if they do not move the answer."""
_BANDS_LISTED = 6
_SCENES = "That is no fault in itself, since a scene shows its class all over."


def with_pictures(results: Results, audit: Audit, label: int) -> ClassAudit:
    """Read one class of an audit again, this time with its pictures."""
    return next(audited for audited in results.audits(audit.classifier.id, [label]) if audited.label == label)


def pictured(results: Results, audit: Audit, suspect: Suspect) -> CueResult:
    return next(cue for cue in with_pictures(results, audit, suspect.label).cues if cue.id == suspect.cue.id)


def in_brief(results: Results, audit: Audit, suspect: Suspect) -> list[Block]:
    """Show the first and the last pair of before and after."""
    figures = _before_and_after(pictured(results, audit, suspect), audit.classifier.classes)
    return [Figures(figures[:2] + figures[2:][-2:], "reason")] if figures else []


def _before_and_after(cue: CueResult, class_names: Sequence[str]) -> list[Figure]:
    """Show other images before and after they get the cue, and then one of the class before and after it is removed."""
    pictures = cue.pictures.get("tests", ())
    first_covered = len(pictures) - 2 if cue.found_with.images else len(pictures)
    if cue.is_shown_on_its_own_class:
        first_covered = 0
    last_titles = _HIDDEN_TITLES if cue.shown_by == "hidden object" else _COVERED_TITLES
    figures = []
    for index, (pixels, (predicted, probability)) in enumerate(zip(pictures, cue.answers, strict=False)):
        titles = last_titles if index >= first_covered else _PASTED_TITLES
        answer = f"Model: {class_names[predicted]} ({probability:.0%} sure)"
        figures.append(Figure(pixels=pixels, title=titles[index % 2], lines=[answer]))
    return figures


def crops(cue: CueResult) -> list[Block]:
    return [Strip(list(cue.pictures["crops"]), cue.name)] if "crops" in cue.pictures else []


def _judgement(cue: CueResult) -> Badge:
    if cue.is_accepted:
        return Badge("Accepted as belonging to the class")
    if cue.level:
        return Badge("Fault" if cue.level == "fault" else "In doubt", alarm=True)
    if cue.echo_of:
        return Badge(f"Comes with: {cue.echo_of}")
    if cue.is_unsettled:
        return Badge("Too few images to say")
    return Badge("Moves the answer, and looks natural" if cue.moves and cue.is_clear else "Does not stand out")


def _rate(rate: Rate) -> Entry:
    if not rate.images:
        return entries.share(rate.share)
    return entries.share(
        rate.share,
        note=f"{rate.low * 100:.0f} to {rate.high:.0%}, of {rate.images}",
        more={"from": rate.low, "to": rate.high, "images": rate.images},
    )


def _row(cue: CueResult) -> list[Entry]:
    judgement = _judgement(cue)
    name = Entry(
        cue.name[:1].upper() + cue.name[1:],
        value=cue.name,
        more={"Suspect": cue.level == "fault", "Judgement": judgement.text},
        badge=judgement,
    )
    rates = (cue.flips, cue.control_flips, cue.rival_flips, cue.found_with, cue.found_without)
    return [name, entries.share(cue.images_with), *map(_rate, rates)]


def _no_links(cue: CueResult) -> Sequence[Link]:
    return ()


def of_class(
    results: Results,
    audit: Audit,
    label: int,
    *,
    links: Callable[[CueResult], Sequence[Link]] = _no_links,
    shortened: bool = False,
) -> list[Block]:
    """Build one class's cues, mean heatmap and bands. A ``shortened`` table lacks most cues that do nothing."""
    classifier = audit.classifier
    audited = audit.of_class(label)
    read_again = cache(partial(with_pictures, results, audit, label))

    def crops_of(index: int) -> list[Block]:
        return crops(read_again().cues[index])

    rows = []
    for index, cue in enumerate(audited.cues):
        is_notable = cue.moves or cue.by_class or index < _ALWAYS_LISTED
        if is_notable or not shortened:
            name, *figures = _row(cue)
            pictures = FromImages(classifier, partial(crops_of, index))
            rows.append([replace(name, pictures=pictures, further_links=links(cue)), *figures])

    caption = _CAPTION
    if len(rows) < len(audited.cues):
        tested = plural(len(audited.cues), "cue")
        caption += f" This shows {len(rows)} of the {tested} tested for this class. The others do not stand out."
    table = Table(name="cues", header=_HEADER, rows=rows, caption=caption, prose=True)
    heatmap = FromImages(classifier, lambda: _mean_heatmap(read_again()))
    return [
        table,
        *_without_object(audited, classifier.classes[label]),
        Columns([[heatmap], _bands(classifier, audited)]),
    ]


def _without_object(audited: ClassAudit, class_name: str) -> Iterator[Block]:
    for cue in audited.cues:
        if cue.without_object:
            aside = _SCENES if cue.without_object.hidden == "middle" and cue.without_object.is_clear else ""
            yield Text(paragraph(cue_words.without_object(cue, class_name), aside))


def _mean_heatmap(audited: ClassAudit) -> list[Block]:
    if audited.heatmap is None:
        return []
    figure = Figure(
        pixels=drawing.heatmap(np.asarray(audited.heatmap, float)),
        title="Mean heatmap",
        lines=[f"By {catalog.label(audited.method)}. Red speaks for the class."],
    )
    return [Figures([figure])]


def _bands(classifier: Classifier, audited: ClassAudit) -> list[Block]:
    if not audited.bands:
        return []
    *recall_without, full_recall = audited.bands
    by_band = zip(classifier.preprocessor.display.names, recall_without, strict=False)
    most_missed = sorted(by_band, key=lambda pair: pair[1])[:_BANDS_LISTED]
    table = Table(
        name="audit-bands",
        header=entries.headings("Band blanked", "Still found"),
        rows=[[Entry(band), entries.share(recall, shade=max(0, full_recall - recall))] for band, recall in most_missed],
        caption=(
            f"With every band, it finds {percent(full_recall)} of these images. "
            "The bands that it misses most come first."
        ),
    )
    return [Text("The bands that it leans on"), table]


def of_every_class(group: Sequence[Audit]) -> Table:
    """List the figures of every cue that these models were tested on. The table names no image."""
    rows = [
        [Entry(audit.name), Entry(audit.classifier.classes[audited.label]), *_row(cue)]
        for audit in group
        for audited in audit.classes
        for cue in audited.cues
    ]
    return Table(name="all-cues", header=[Entry("Model"), Entry("Class"), *_HEADER], rows=rows, caption=_CAPTION)


def of_box(classifier: Classifier, label: int, cue: CueResult) -> Finding:
    """Build the outcome of the audit's test on a box that the reader drew."""
    headline, sentences = reliance.tell_of_box(cue, classifier.classes[label])
    return Finding(
        headline=headline,
        sentences=sentences,
        tone="alarm" if cue.level == "fault" else "caution" if cue.level else "advice",
        evidence=[FromImages(classifier, lambda: [Figures(_before_and_after(cue, classifier.classes), "trial")])],
    )
