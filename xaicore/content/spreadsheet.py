"""Tables as CSV files that make sense on their own."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from xaicore.content.tables import Entry, Stacking, Table, Value

_FORMULA_SIGNS = ("=", "+", "-", "@")
_ROUNDED_BELOW = 1000
"""Smaller numbers keep four digits. Larger ones are counts, which must stay exact."""

Record = dict[str, Value]


def render(table: Table, facts: Mapping[str, str] | None = None) -> bytes:
    """The ``facts`` say what the table is about, and become its first columns. The caption becomes the last."""
    if table.stacking:
        records = list(_record_for_each_entry(table, table.stacking))
    else:
        records = list(_record_for_each_row(table))
    headings = list(dict.fromkeys(heading for record in records for heading in record)) or table.headings
    rows = ([record.get(heading) for heading in headings] for record in records)
    return write(headings, rows, facts, table.caption)


def _value(entry: Entry) -> Value:
    return entry.in_full if entry.value is None else entry.value


def _record_for_each_row(table: Table) -> Iterator[Record]:
    columns = zip(*table.rows, strict=True)
    columns_with = Counter(name for column in columns for name in {name for entry in column for name in entry.more})
    for row in table.rows:
        record: Record = {}
        for heading, entry in zip(table.headings, row, strict=True):
            record[heading] = _value(entry)
            for name, value in entry.more.items():
                is_ambiguous = columns_with[name] > 1
                record[f"{heading}: {name}" if is_ambiguous else name] = value
        yield record


def _record_for_each_entry(table: Table, stacking: Stacking) -> Iterator[Record]:
    first_heading, *headings = table.headings
    for first, *entries in table.rows:
        for heading, entry in zip(headings, entries, strict=True):
            if entry.value is not None:
                record = {first_heading: _value(first), stacking.column: heading, stacking.value: entry.value}
                yield {**record, **entry.more, **first.more}


def _safe(value: object) -> object:
    """Put an apostrophe before any text that a spreadsheet would run as a formula, and round small numbers."""
    if isinstance(value, str):
        would_run = value.lstrip().startswith(_FORMULA_SIGNS) or value.startswith(("\t", "\r"))
        return f"'{value}" if would_run else value
    if pd.isna(value):
        return ""
    if isinstance(value, float) and abs(value) < _ROUNDED_BELOW:
        return float(f"{value:.4g}")
    return value


def write(
    headings: Sequence[str], rows: Iterable[Sequence[object]], facts: Mapping[str, str] | None = None, caption: str = ""
) -> bytes:
    """Write bare rows, for data that is too long to be a ``Table``."""
    before = dict(facts or {})
    after = {"How to read this": caption} if caption else {}
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(map(_safe, (*before, *headings, *after)))
    for row in rows:
        writer.writerow(map(_safe, (*before.values(), *row, *after.values())))
    return file.getvalue().encode("utf-8-sig", errors="replace")  # Excel needs the byte-order mark
