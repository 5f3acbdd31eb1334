"""Small helpers for sentences."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xaicore import catalog

MISSING = "–"


class Statement(NamedTuple):
    headline: str
    sentences: list[str]


def joined(names: Iterable[str], word: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def quoted(classes: Sequence[str], most: int) -> str:
    """Name the first classes, and count the rest."""
    named = [f"“{name}”" for name in classes[:most]]
    if len(classes) > most:
        named.append(plural(len(classes) - most, "more class", "more classes"))
    return joined(named)


def paragraph(*sentences: str | None) -> str:
    """Join the sentences that are not empty."""
    return " ".join(sentence for sentence in sentences if sentence)


def plural(count: int, noun: str, several: str = "") -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {several or noun + 's'}"


def methods(names: Iterable[str], word: str = "and") -> str:
    return joined(map(catalog.label, names), word)


def they(names: Sequence[str], one: str, several: str) -> str:
    """Name the methods, followed by the verb that suits their number."""
    verb = several if len(names) > 1 else one
    return f"{methods(names)} {verb}"


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return MISSING
    return f"{value:z.{digits}f}".replace("-", "−")


def percent(share: float | None, digits: int = 0) -> str:
    if share is None or math.isnan(share):
        return MISSING
    return f"{share:.{digits}%}"


def area(share: float) -> str:
    """Write a share of an image with enough digits that a small region is not 0%."""
    if share < 0.001:
        return percent(share, digits=3)
    if share < 0.03:
        return percent(share, digits=1)
    return percent(share)
