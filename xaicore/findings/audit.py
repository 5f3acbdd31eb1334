"""An audit as a whole: what one model relies on, its classes, and which of several models to prefer."""

from collections.abc import Callable, Sequence

from xaicore import catalog
from xaicore.content import Beside, Block, Entry, Figure, Figures, Finding, FromImages, Legend, Table, Text
from xaicore.content.blocks import Tone
from xaicore.findings import cues, entries
from xaicore.records import ClassAudit, CueResult, Outcome
from xaicore.records.audits import outcome_of
from xaicore.store.reader import Results
from xaicore.verdict import reliance
from xaicore.verdict.audits import Audit, SharedSuspect, Suspect, recalls, strongest_shared_suspect
from xaicore.verdict.words import joined, plural

INTRODUCTION = (
    "We looked for what the images of each class have in common. Then we gave it to other images, and took it from "
    "its own, to see what the model does."
)
_MOST_CLASSES_LISTED = 200
_FURTHER_SUSPECTS_SHOWN = 5
_TONES: dict[Outcome, Tone] = {"fails": "alarm", "doubtful": "caution", "incomplete": "caution", "passes": "advice"}
_IMAGE_COLUMNS = ("Model", "Class", "Cue", "Level", "Image")


def title(audit: Audit) -> str:
    return f"{catalog.dataset_label(audit.classifier.dataset)} · {audit.name}"


def _with_pictures(results: Results, audit: Audit, suspect: Suspect) -> CueResult:
    audited = cues.with_pictures(results, audit, suspect.label)
    return next(cue for cue in audited.cues if cue.id == suspect.cue.id)


def _pictures(results: Results, audit: Audit, suspect: Suspect) -> FromImages:
    def make() -> list[Block]:
        cue = _with_pictures(results, audit, suspect)
        blocks = cues.before_and_after(cue, audit.classifier.classes)
        if "crops" in cue.pictures and cue.shown_by != "hidden object":
            blocks += [Text("The cue, as it was found in images of that class:", "note"), *cues.crops(cue)]
        return blocks

    return FromImages(audit.classifier, make)


def finding(results: Results, audit: Audit) -> Finding:
    """Build the outcome, with the pictures of the gravest cue, and below it those of the next."""
    headline, sentences = reliance.tell(audit)
    return Finding(
        subject=f"Audit of {audit.classifier.dataset}/{audit.model}",
        headline=headline,
        sentences=sentences,
        tone=_TONES[audit.outcome],
        evidence=[_pictures(results, audit, suspect) for suspect in audit.suspects[:1]],
        details=[_further(results, audit, suspect) for suspect in audit.suspects[1 : 1 + _FURTHER_SUSPECTS_SHOWN]],
    )


def _further(results: Results, audit: Audit, suspect: Suspect) -> Finding:
    class_name = audit.classifier.classes[suspect.label]
    headline = f"It leans on a further shortcut for “{class_name}”."
    if suspect.cue.level == "doubt":
        headline = reliance.question(class_name, suspect.cue)
    evidence = [_pictures(results, audit, suspect)]
    return Finding(headline=headline, sentences=reliance.grounds(audit, suspect), tone="aside", evidence=evidence)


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


def _class_row(audited: ClassAudit, class_names: Sequence[str], link: str) -> list[Entry]:
    confusions = ", ".join(f"{class_names[label]} ({share:.0%})" for label, share in audited.confusions)
    return [
        Entry(class_names[audited.label], link=link),
        entries.share(audited.accuracy, note=f"of {plural(audited.tested, 'image')}", more={"Images": audited.tested}),
        Entry(confusions or "Nothing"),
        _cues_of_class(audited),
    ]


def _cues_of_class(audited: ClassAudit) -> Entry:
    parts = []
    for level, opening in (("fault", "Fault"), ("doubt", "In doubt")):
        names = [cue.name for cue in audited.cues if cue.open_level == level]
        if names:
            parts.append(f"{opening}: {joined(names)}")
    if parts:
        return Entry(". ".join(parts), alarm=True)
    return Entry("Nothing suspect" if outcome_of([audited], classes=1) == "passes" else "Not fully tested")


def classes(audit: Audit, link: Callable[[int], str] = _no_link) -> Table:
    listed = audit.doubtful_first[:_MOST_CLASSES_LISTED]
    caption = "The most doubtful come first."
    if len(audit.classes) > len(listed):
        caption += f" {len(audit.classes) - len(listed):,} more are in the results file."
    return Table(
        name="audit-classes",
        header=entries.headings("Class", "Found", "Most often taken for", "Cues"),
        rows=[_class_row(audited, audit.classifier.classes, link(audited.label)) for audited in listed],
        caption=caption,
        prose=True,
    )


def comparison(results: Results, group: Sequence[Audit]) -> Finding:
    """Build which of several models to prefer, with the same images under each."""
    headline, sentences = reliance.compare(group)
    shared = strongest_shared_suspect(group)
    return Finding(
        headline=headline,
        sentences=sentences,
        tone=next(tone for outcome, tone in _TONES.items() if any(audit.outcome == outcome for audit in group)),
        details=[_heatmaps(results, shared), _recall_by_class(shared)] if shared else [],
    )


def _heatmaps(results: Results, shared: SharedSuspect) -> FromImages:
    classifier = shared.relied_on_by.classifier  # the models of a group saw the same images
    title = f"Why {classifier.classes[shared.suspect.label]}?"

    def make() -> list[Block]:
        named = []
        for audit in shared.results:
            heatmaps = _with_pictures(results, audit, shared.suspect).pictures.get("maps", ())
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
        row = [Entry(class_names[by_model[0].label], plural(by_model[0].images, "image"))]
        for recall in by_model:
            shares = (recall.unchanged, recall.all_with_cue, recall.none_with_cue)
            row += [entries.share(share, shade=share) for share in shares]
        rows.append(row)

    caption = (
        "The share of each class that is found, on the same images, by whether they carry the cue "
        f"“{shared.suspect.cue.name}”. A sound model scores alike in its three columns."
    )
    return Table(name="before-and-after", header=header, rows=rows, caption=caption)
