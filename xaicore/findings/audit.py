"""An audit as a whole: its classes, the images that carry a cue, and several models side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xaicore import catalog
from xaicore.content import Beside, Block, Entry, Figure, Figures, FromImages, Legend, Table, Text
from xaicore.findings import cues, entries
from xaicore.records import ClassAudit
from xaicore.records.audits import outcome_of
from xaicore.stats.accuracy import Tally, pooled
from xaicore.store.reader import Results
from xaicore.verdict import reliance
from xaicore.verdict.audits import Audit, SharedSuspect, are_on_the_same_images, recalls, strongest_shared_suspect
from xaicore.words import joined, percent, plural

INTRODUCTION = (
    "To find shortcuts, we looked for what the images of each class have in common, which we call a cue. Then we "
    "gave it to other images, and took it from its own, to see what the model does."
)
_MOST_CLASSES_LISTED = 200
_CONFUSIONS = 3
_IMAGE_COLUMNS = ("Model", "Class", "Cue", "Level", "Image")


def title(audit: Audit) -> str:
    return f"{catalog.dataset_label(audit.classifier.dataset)} · {audit.name}"


def images_with_cues(group: Sequence[Audit]) -> Table:
    """List every image that carries a suspect cue. It is meant for a spreadsheet, since it may be very long."""
    rows = [
        [Entry(text) for text in (audit.model, audit.classifier.classes[label], cue.name, cue.level, image)]
        for audit in group
        for label, cue in audit.suspects
        if (label, cue.id) in audit.carriers
        for image in audit.carriers[label, cue.id].names
    ]
    is_complete = all(listed.is_complete for audit in group for listed in audit.carriers.values())
    caption = "" if is_complete else "The audit stopped before it had gone through all images. Run it again."
    return Table(name="cue-images", header=entries.headings(*_IMAGE_COLUMNS), rows=rows, caption=caption)


def _no_link(label: int) -> str:
    return ""


def _class_row(audit: Audit, label: int, audited: ClassAudit | None, link: str) -> list[Entry]:
    """The check of the mistakes gives the recall. An audit from before that check has its own."""
    class_names, mistakes = audit.classifier.classes, audit.checks.mistakes
    recall, confusions = entries.share(None), []
    if mistakes and label in mistakes.recalls:
        aside = ""
        if label in mistakes.on_leaked:
            aside = (
                f"{percent(pooled([mistakes.recalls[label], mistakes.on_leaked[label]]).share)} with the leaked images"
            )
        recall, confusions = entries.tally(mistakes.recalls[label], aside), mistakes.taken_for(label)[:_CONFUSIONS]
    elif audited and audited.accuracy is not None:
        recall = entries.tally(Tally(round(audited.accuracy * audited.tested), audited.tested))
        confusions = audited.confusions
    if any(concern.topic == "recall" and concern.label == label for concern in audit.concerns):
        recall = replace(recall, alarm=True)
    taken_for = [f"{class_names[other]} ({percent(share, 1 if share < 0.01 else 0)})" for other, share in confusions]
    return [
        Entry(class_names[label], link=link if audited else ""),
        recall,
        Entry(", ".join(taken_for) or "Nothing"),
        _cues_of_class(audited) if audited else Entry("Not tested"),
    ]


def _cues_of_class(audited: ClassAudit) -> Entry:
    parts = []
    for level, opening in (("fault", "Fault"), ("doubt", "In doubt")):
        names = [cue.name for cue in audited.cues if cue.open_level == level]
        if names:
            parts.append(f"{opening}: {joined(names)}")
    if parts:
        return Entry(". ".join(parts), alarm=True)
    return Entry("None found" if outcome_of([audited], classes=1) == "passes" else "Not fully tested")


def classes(audit: Audit, link: Callable[[int], str] = _no_link) -> Table:
    audited = {each.label: each for each in audit.doubtful_first}
    labels = list(dict.fromkeys([*audited, *(audit.checks.mistakes.recalls if audit.checks.mistakes else ())]))
    caption = "The most doubtful come first. Each range is a 95% interval."
    if len(labels) > _MOST_CLASSES_LISTED:
        caption += f" {len(labels) - _MOST_CLASSES_LISTED:,} more are in the results file."
    return Table(
        name="audit-classes",
        header=[Entry("Class"), Entry("Found", "its recall"), Entry("Most often taken for"), Entry("Shortcuts")],
        rows=[_class_row(audit, label, audited.get(label), link(label)) for label in labels[:_MOST_CLASSES_LISTED]],
        caption=caption,
        prose=True,
    )


def differences(group: Sequence[Audit]) -> list[Text]:
    return [Text(sentence) for sentence in reliance.compare(group)]


def comparison(results: Results, group: Sequence[Audit]) -> list[Block]:
    """Build the same images under each of several models."""
    shared = strongest_shared_suspect(group)
    evidence: list[Block] = [_heatmaps(results, shared), _recall_by_class(shared)] if shared else []
    return [*differences(group), *evidence]


def _heatmaps(results: Results, shared: SharedSuspect) -> FromImages:
    classifier = shared.relied_on_by.classifier  # the models of a group saw the same images
    title = f"Why {classifier.classes[shared.suspect.label]}?"

    def make() -> list[Block]:
        named = []
        for audit in shared.results:
            heatmaps = cues.pictured(results, audit, shared.suspect).pictures.get("maps", ())
            figures = [Figure(pixels=heatmap, title=title) for heatmap in heatmaps]
            if figures:
                named.append((audit.name, Figures(figures, "small")))
        return [Beside(named), Legend()] if named else []

    return FromImages(classifier, make)


def _recall_by_class(shared: SharedSuspect) -> Table:
    header = [Entry("Class")]
    for audit in shared.results:
        header += [Entry(images, audit.name) for images in ("As they are", "All with it", "None with it")]

    class_names = shared.relied_on_by.classifier.classes
    rows = []
    for by_model in zip(*map(recalls, shared.results.values()), strict=True):
        counts = dict.fromkeys(plural(recall.images, "image") for recall in by_model)
        row = [Entry(class_names[by_model[0].label], joined(counts))]
        for recall in by_model:
            shares = (recall.unchanged, recall.all_with_cue, recall.none_with_cue)
            row += [entries.share(share, shade=share) for share in shares]
        rows.append(row)

    images = "the same images" if are_on_the_same_images(shared.results) else "images that each model has not met"
    caption = (
        f"The share of each class that is found, on {images}, by whether they carry the cue "
        f"“{shared.suspect.cue.name}”. A sound model scores alike in its three columns."
    )
    return Table(name="before-and-after", header=header, rows=rows, caption=caption)
