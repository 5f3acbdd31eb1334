"""The checks of the data and the mistakes, as rows of the table ``checks``."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from xaicore.records.checks import Example, Examples, Leaks, Mistakes, Pair, Sources
from xaicore.records.repairs import Repair
from xaicore.store import codec
from xaicore.store.schema import Row

_TYPES = {
    "leaks": Leaks,
    "sources": Sources,
    "mistakes": Mistakes,
    "repair": Repair,
    "accepted": list[str],
    "pairs": Sequence[Pair],
}


@cache
def _adapter(kind: str) -> TypeAdapter:
    return TypeAdapter(_TYPES[kind])


def _with_values(mistakes: Mistakes, values: Sequence[str]) -> Mistakes:
    slices = [replace(each, value=value) for each, value in zip(mistakes.slices, values, strict=True)]
    return replace(mistakes, slices=slices)


def pack(kind: str, record: Any, examples: Examples, pairs: Sequence[Pair]) -> Row:
    """Return the columns. Whatever may leave only with the images is kept out of ``figures``."""
    values = None
    if isinstance(record, Mistakes):
        values = json.dumps([each.value for each in record.slices])
        record = _with_values(record, [""] * len(record.slices))
    shown = [(key, example) for key, some in examples.items() for example in some]
    pictures = {str(index): example.pixels for index, (_, example) in enumerate(shown)}
    return {
        "figures": _adapter(kind).dump_json(record).decode(),
        "slice_values": values,
        "pairs": json.dumps(pairs) if pairs else None,
        "captions": json.dumps([(key, example.title, example.lines) for key, example in shown]),
        "pictures": codec.pack_named(pictures) if pictures else None,
    }


def unpack(kind: str, figures: str, slice_values: str | None) -> Any:
    record = _adapter(kind).validate_json(figures)
    return _with_values(record, json.loads(slice_values)) if slice_values else record


def unpack_examples(captions: str, pictures: bytes) -> Examples:
    examples: Examples = {}
    for (key, title, lines), pixels in zip(json.loads(captions), codec.unpack_named(pictures).values(), strict=True):
        examples.setdefault(key, []).append(Example(pixels, title, lines))
    return examples


def unpack_pairs(pairs: str) -> list[Pair]:
    return _adapter("pairs").validate_python(json.loads(pairs))
