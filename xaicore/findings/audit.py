"""An audit as a whole: what one model relies on, its classes, and which of several models to ship."""

from collections.abc import Callable, Sequence

from xaicore.content import Beside, Block, Entry, Figure, Figures, Finding, FromImages, Legend, Table, Text
from xaicore.findings import cues, entries
from xaicore.records import ClassAudit, CueResult
from xaicore.store.reader import Results
from xaicore.verdict import reliance
from xaicore.verdict.audits import Audit, SharedSuspect, Suspect, recalls, strongest_shared_suspect
from xaicore.verdict.words import joined, plural

INTRODUCTION = (
    "We looked for what the images of each class have in common where the model looks. Then we pasted it on other "
    "images, and covered it in its own, to see what the model does."
)
_MOST_CLASSES_LISTED = 200


def _with_pictures(results: Results, audit: Audit, suspect: Suspect) -> CueResult:
    audited = cues.with_pictures(results, audit, suspect.label)
    return next(cue for cue in audited.cues if cue.name == suspect.cue.name)


def finding(results: Results, audit: Audit) -> Finding:
    classifier = audit.classifier
    subject = f"Audit of {classifier.dataset}/{classifier.model}"
    headline, sentences = reliance.tell(audit)
    if not audit.suspects:
        return Finding(subject=subject, headline=headline, sentences=sentences)

    def pictures() -> list[Block]:
        cue = _with_pictures(results, audit, audit.suspects[0])
        if not cue.pictures:
            return []
        introduction = Text("The cue, as it was found in images of that class:", "note")
        return [*cues.before_and_after(cue, classifier.classes), introduction, *cues.crops(cue)]

    evidence = [FromImages(classifier, pictures)]
    return Finding(subject=subject, headline=headline, sentences=sentences, tone="alarm", evidence=evidence)


def _no_link(label: int) -> str:
    return ""


def _class_row(audited: ClassAudit, class_names: Sequence[str], link: str) -> list[Entry]:
    confusions = ", ".join(f"{class_names[label]} ({share:.0%})" for label, share in audited.confusions)
    suspects = [cue.name for cue in audited.cues if cue.suspect]
    return [
        Entry(class_names[audited.label], link=link),
        entries.share(audited.accuracy, note=f"of {plural(audited.tested, 'image')}", more={"Images": audited.tested}),
        Entry(confusions or "Nothing"),
        Entry(f"Suspect: {joined(suspects)}", alarm=True) if suspects else Entry("Nothing suspect"),
    ]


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
    """Build which of several models to ship, with the same images under each."""
    headline, sentences = reliance.compare(group)
    shared = strongest_shared_suspect(group)
    return Finding(
        headline=headline,
        sentences=sentences,
        tone="alarm" if any(audit.suspects for audit in group) else "advice",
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
        "The share of each class that is found, on the same images, by whether they carry the "
        f"{shared.suspect.cue.name}. A sound model scores alike in its three columns."
    )
    return Table(name="before-and-after", header=header, rows=rows, caption=caption)
