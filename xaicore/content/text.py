"""Blocks as plain text, for the terminal and ``repr``. Pictures and charts are passed over, and never made."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from xaicore.content.blocks import Block, Columns, Commands, Finding, Section, Text
from xaicore.content.tables import Entry, Table

_INDENT = "  "


def render(blocks: Iterable[Block]) -> str:
    return "\n".join(_lines(blocks))


def headline(finding: Finding) -> str:
    return f"{finding.subject}: {finding.headline}" if finding.subject else finding.headline


def statement(finding: Finding) -> list[str]:
    """Return the lines of the headline and the sentences, without any table."""
    return [headline(finding), *_indented(finding.sentences)]


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Finding():
                yield from statement(block)
                yield from _lines([*block.evidence, *block.details])
            case Text():
                yield block.text
            case Commands():
                yield block.introduction
                yield from _indented(block.lines)
            case Table():
                yield from _table(block)
            case Section():
                yield block.title
                yield from _lines(block.blocks)
            case Columns():
                for column in block.columns:
                    yield from _lines(column)


def _entry(entry: Entry) -> str:
    return replace(entry, text=entry.identifier or entry.text).in_full


def _table(table: Table) -> Iterator[str]:
    rows = [table.headings, *([_entry(entry) for entry in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        aligned = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        yield "  ".join(aligned)

    # A heading's note explains the brackets in its column, and would make the column too wide.
    for heading, *entries in zip(table.header, *table.rows, strict=True):
        if heading.note and any(entry.note for entry in entries):
            yield f"{heading.text}: {heading.note}."
    if table.caption:
        yield table.caption
