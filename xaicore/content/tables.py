"""A table whose entries hold both what is shown and the value behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from xaicore.content.pictures import FromImages

Value = str | float | bool


class Link(NamedTuple):
    text: str
    address: str


class Badge(NamedTuple):
    text: str
    alarm: bool = False


@dataclass(frozen=True)
class Entry:
    text: str
    note: str = ""
    """The small print below the text."""
    _: KW_ONLY
    value: Value | None = None
    """What a spreadsheet gets, with NaN for a missing number. Without one, it gets the text and the note."""
    more: Mapping[str, Value] = field(default_factory=dict)
    """The values in the note or the badge, by the heading of the further column that a spreadsheet gives each."""
    identifier: str = ""
    """The name that commands take for it. The terminal shows this in place of the text."""
    shade: float = 0.0
    """How good the value is, from 0 to 1."""
    colour: str = ""
    alarm: bool = False
    link: str = ""
    badge: Badge | None = None
    pictures: FromImages | None = None
    further_links: Sequence[Link] = ()

    @property
    def in_full(self) -> str:
        asides = [self.badge.text if self.badge else "", self.note]
        aside = "; ".join(filter(None, asides))
        return f"{self.text} ({aside})" if aside else self.text


class Stacking(NamedTuple):
    """The headings under which a spreadsheet lists a column's name and an entry's value, one entry a row."""

    column: str
    value: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    name: str
    """It names the CSV file."""
    header: Sequence[Entry]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    prose: bool = False
    """On a phone, each row becomes a paragraph."""
    stacking: Stacking | None = None

    @property
    def headings(self) -> list[str]:
        """A name for each column. It has its note only where the text alone would be that of another column."""
        texts = [heading.text for heading in self.header]
        return [heading.in_full if texts.count(heading.text) > 1 else heading.text for heading in self.header]
