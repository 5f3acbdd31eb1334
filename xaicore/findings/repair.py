"""A model before its repair and after it."""

from xaicore.content import Block, Entry, Section, Table, Text
from xaicore.findings import checks, entries
from xaicore.records.repairs import Change
from xaicore.store.reader import Results
from xaicore.verdict import repairs
from xaicore.verdict.audits import Audit
from xaicore.words import plural

MAPS = "Red shows what drove the model to its answer (LIME)."


def _recalls(audit: Audit, number: int, change: Change) -> Table:
    header = [Entry("Class")]
    header += [Entry(images, when) for when in ("before", "after") for images in ("With the cue", "Without it")]
    rows = []
    for label, counted in change.before.with_cue.items():
        recalls = [side[label].share for effect in (change.before, change.after) for side in effect[1:]]
        name = Entry(audit.classifier.classes[label], plural(counted.images, "image"))
        rows.append([name, *(entries.share(recall, shade=recall) for recall in recalls)])
    caption = "The share of each class that the model gets right. A sound model scores alike with the cue and without."
    return Table(name=f"repair-{number + 1}", header=header, rows=rows, caption=caption)


def in_full(results: Results, audit: Audit) -> list[Block]:
    repair = audit.checks.repair
    if repair is None:
        return []
    blocks: list[Block] = [Text(repairs.method(audit))]
    for number, change in enumerate(repair.changes):
        blocks += [
            Text(repairs.effect(audit, change)),
            _recalls(audit, number, change),
            checks.pictures(results, audit, f"repair {number}", slice(None), "mistakes", note=MAPS),
        ]
    return [Section("Before and after the repair", blocks)]
