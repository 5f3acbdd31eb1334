"""The usual entries of a table. Each writes its text from its value, so that the two cannot disagree."""

import math
from dataclasses import replace
from typing import Any

from xaicore import catalog, words
from xaicore.content import Entry
from xaicore.stats.accuracy import Tally
from xaicore.stats.ranking import Ranking


def headings(*texts: str) -> list[Entry]:
    return [Entry(text) for text in texts]


def _known(value: float | None) -> float:
    return math.nan if value is None else float(value)


def number(value: float | None, digits: int = 3, **fields: Any) -> Entry:
    return Entry(words.number(value, digits), value=_known(value), **fields)


def share(value: float | None, digits: int = 0, **fields: Any) -> Entry:
    return Entry(words.percent(value, digits), value=_known(value), **fields)


def count(value: int) -> Entry:
    return Entry(f"{value:,}", value=value)


def tally(counted: Tally, aside: str = "") -> Entry:
    low, high = counted.interval
    note = f"{counted.hits:,} of {counted.images:,}; likely {low * 100:.0f} to {high:.0%}"
    more = {"Images": counted.images, "95% from": low, "95% to": high}
    return share(counted.share, note=f"{note}; {aside}" if aside else note, more=more)


def with_interval(entry: Entry, interval: tuple[float, float], digits: int = 3) -> Entry:
    low, high = interval
    note = f"{words.number(low, digits)} to {words.number(high, digits)}"
    return replace(entry, note=note, more={**entry.more, "95% from": low, "95% to": high})


def shade_of_rank(place: float, methods: int) -> float:
    return (methods - place) / max(1, methods - 1)


def rank(place: float | None, methods: int, digits: int, link: str = "") -> Entry:
    if place is None or math.isnan(place):
        return number(None)
    return number(place, digits, shade=shade_of_rank(place, methods), link=link)


def method(name: str, note: str = "") -> Entry:
    return Entry(catalog.label(name), note, identifier=name, colour=catalog.method(name).colour)


def leaders(ranking: Ranking, note: str = "") -> Entry:
    if len(ranking.leaders) == 1:
        return method(ranking.leader, note)
    return Entry(words.methods(ranking.leaders), note)
