"""A finding as one labelled picture, with its tables as lines of text below."""

from collections.abc import Iterable, Iterator

from xaicore.content.blocks import Block, Finding, Text, leaves
from xaicore.content.pictures import Figures, FromImages
from xaicore.content.tables import Table
from xaicore.drawing import labelled


def _drawn(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in leaves(blocks):
        if isinstance(block, FromImages):
            yield from _drawn(block.make())
        else:
            yield block


def _line(table: Table) -> str:
    subject, *headings = table.headings
    rows = [f"{first.text} {' → '.join(entry.in_full for entry in others)}" for first, *others in table.rows]
    return f"{subject} ({' → '.join(headings).lower()}): {'; '.join(rows)}. {table.caption}".strip()


def render(finding: Finding) -> bytes:
    panels = []
    notes = list(finding.sentences)
    for block in _drawn([finding]):
        match block:
            case Figures():
                for figure in block.figures:
                    if figure.pixels is not None:
                        panels.append((figure.pixels, figure.title, " ".join(figure.lines)))
            case Table():
                notes.append(_line(block))
            case Text():
                notes.append(block.text)
    return labelled.sheet(finding.headline, panels, notes)
