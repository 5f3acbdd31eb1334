"""The checks of the data and of the mistakes, in full: leaks, the confusion matrix, slices and the worst mistakes."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from xaicore import catalog
from xaicore.content import Block, Entry, Figure, Figures, FromImages, Section, Table, Text
from xaicore.content.pictures import Grid
from xaicore.findings import entries
from xaicore.records import check_words
from xaicore.records.checks import WORST_MISTAKES, Leaks, Mistakes, Slice
from xaicore.records.concerns import leak_is_a_fault
from xaicore.store.reader import Results
from xaicore.verdict.audits import Audit
from xaicore.words import joined, paragraph, plural

_CLASSES_IN_THE_MATRIX = 12
_MOST_CONFUSIONS = 20
_SLICES_A_COLUMN = 12
_PAIR_COLUMNS = ("Relation", "Image", "Class", "Split", "Other image", "Other class", "Other split")


def pictures(
    results: Results, audit: Audit, key: str, which: slice, grid: Grid = "reason", note: str = ""
) -> FromImages:
    """Show some of a check's examples, if the file holds them."""

    def make() -> list[Block]:
        examples = results.examples(audit.classifier.id).get(key, [])[which]
        figures = [Figure(pixels=pixels, title=title, lines=lines) for pixels, title, lines in examples]
        notes = [Text(note, "note")] if note else []
        return [Figures(figures, grid), *notes] if figures else []

    return FromImages(audit.classifier, make)


def about_maps(mistakes: Mistakes) -> str:
    return f"Red drove the model to its wrong answer, and blue held it back ({catalog.label(mistakes.method)})."


def worst_mistakes(audit: Audit, most: int) -> str:
    assert audit.checks.mistakes
    classes = audit.classifier.classes
    worst = audit.checks.mistakes.worst[:most]
    counts = Counter((mistake.label, mistake.predicted) for mistake in worst)
    calls = joined(
        f"{plural(images, f'“{classes[label]}” image')} “{classes[predicted]}”"
        for (label, predicted), images in counts.items()
    )
    sure = int(100 * min(mistake.probability for mistake in worst))
    if len(worst) == 1:
        return f"In its only wrong answer, it called {calls}, and was {sure}% sure."
    return f"In the {len(worst)} wrong answers of which it was most sure ({sure}% or more), it called {calls}."


def conflicts(leaks: Leaks | None) -> str:
    if leaks is None or not leaks.across_classes:
        return ""
    return f"{leaks.across_classes:,} files have a copy in another class, so some labels must be wrong."


def small_leak(audit: Audit) -> str:
    """Mention a leak that is no fault."""
    leaks = audit.checks.leaks
    if leaks is None or not leaks.leaked or leak_is_a_fault(leaks):
        return ""
    return f"{check_words.leak(leaks)} They are too few to matter, and no accuracy here counts them."


def _leaks(leaks: Leaks) -> str:
    found = f"None of the {plural(leaks.test_images, 'test image')} is a copy of a training image."
    if leaks.leaked:
        found = check_words.leak(leaks)
    elif not leaks.training_images:
        found = "There were no training images, so leaks could not be checked."
    elif leaks.group_columns:
        found += " No group lies on both sides."
    return paragraph(found, conflicts(leaks) or "No image has a copy in another class.")


def data(audit: Audit) -> list[Block]:
    checks = audit.checks
    sentences = [_leaks(checks.leaks)] if checks.leaks else []
    if checks.sources and checks.sources.has_files:
        giveaways = [check_words.giveaway(each, audit.classifier.classes) for each in checks.sources.giveaways]
        sentences += giveaways or [
            "No class can be told by its files' size, aspect ratio, format, bit depth or quality."
        ]
    return [Section("The data", [Text(sentence) for sentence in sentences])] if sentences else []


def pairs(results: Results, group: Sequence[Audit]) -> Table:
    """List the leaks and the copies across classes. It is meant for a spreadsheet, since it may be very long."""
    found = dict.fromkeys(pair for audit in group for pair in results.pairs(audit.classifier.id))
    rows = [[Entry(text) for text in (relation, *first, *second)] for first, second, relation in found]
    return Table(name="leaks", header=entries.headings(*_PAIR_COLUMNS), rows=rows)


def _confusion(mistakes: Mistakes, classes: Sequence[str]) -> Table:
    leaked = "Leaked images are left out." if mistakes.on_leaked else ""
    present = sorted({label for *labels, _ in mistakes.confusion for label in labels})
    if len(present) > _CLASSES_IN_THE_MATRIX:
        wrong = sorted((row for row in mistakes.confusion if row[0] != row[1]), key=lambda row: -row[2])
        return Table(
            name="confusion",
            header=entries.headings("True class", "The model says", "Images"),
            rows=[
                [Entry(classes[label]), Entry(classes[predicted]), entries.count(images)]
                for label, predicted, images in wrong[:_MOST_CONFUSIONS]
            ],
            caption=paragraph("The commonest mistakes. The JSON file has the whole confusion matrix.", leaked),
        )
    rows = []
    for label, given in mistakes.answers.items():
        counts = [Entry(f"{given[each]:,}", value=given[each], shade=given[each] / given.total()) for each in present]
        rows.append([Entry(classes[label]), *counts])
    return Table(
        name="confusion",
        header=[Entry("True class"), *(Entry(classes[label], "the model's answer") for label in present)],
        rows=rows,
        caption=paragraph("The confusion matrix: each row shows what the model calls one class's images.", leaked),
    )


def _slice_row(part: Slice, number: int) -> list[Entry]:
    return [
        Entry(part.column),
        Entry(part.value or f"Value {number}"),
        entries.tally(part.accuracy),
        Entry("Clearly worse" if part.is_worse else "", alarm=part.is_worse),
    ]


def _slices(mistakes: Mistakes) -> list[Block]:
    rows = []
    for _, of_column in groupby(mistakes.slices, key=lambda part: part.column):
        numbered = enumerate(of_column, 1)
        rows += [_slice_row(part, number) for number, part in numbered if part.is_worse or number <= _SLICES_A_COLUMN]
    if not rows:
        return []
    caption = "The accuracy by each further column of the labels file. The least accurate come first."
    if len(rows) < len(mistakes.slices):
        caption += f" {len(mistakes.slices) - len(rows):,} more are in the JSON file."
    header = entries.headings("Column", "Value", "Right", "Against the rest")
    return [Table(name="slices", header=header, rows=rows, caption=caption)]


def mistakes(results: Results, audit: Audit) -> list[Block]:
    found = audit.checks.mistakes
    if found is None or not found.confusion:
        return []
    blocks: list[Block] = [_confusion(found, audit.classifier.classes), *_slices(found)]
    if found.worst:
        worst = pictures(results, audit, WORST_MISTAKES, slice(None), "mistakes", note=about_maps(found))
        blocks += [Text(worst_mistakes(audit, len(found.worst))), worst]
    return [Section("Its mistakes", blocks)]
