"""A finding, and the blocks that it is put together from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from xaicore.content.pictures import Beside, Figures, FromImages, Legend, Strip
from xaicore.content.tables import Link, Table

Tone = Literal["advice", "caution", "alarm", "aside", "list"]
TextKind = Literal["text", "note", "warning", "error"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """An answer with its grounds. It is read in this order: headline, first sentence, evidence, the rest."""

    subject: str = ""
    """What it is about. Plain text opens with this, since it has no page around it."""
    headline: str
    sentences: Sequence[str] = ()
    tone: Tone = "advice"
    evidence: Sequence["Block"] = ()
    details: Sequence["Block"] = ()


@dataclass(frozen=True)
class Text:
    text: str
    kind: TextKind = "text"
    link: Link | None = None
    """The words of the text that lead somewhere."""


@dataclass(frozen=True)
class Commands:
    introduction: str
    lines: Sequence[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    name: str
    """It names the downloaded picture."""
    title: str
    """It is shown where the chart has no page around it."""
    note: str = ""
    draw: Callable[[], Any]
    """It returns an Altair chart, and is called only when the chart is shown."""
    stretches: bool = True


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    blocks: Sequence["Block"]
    _: KW_ONLY
    level: Literal[1, 2, 3] = 3
    anchor: str = ""
    folded: bool = False
    """A page shows only the title until it is clicked."""


@dataclass(frozen=True, eq=False)
class Columns:
    columns: Sequence[Sequence["Block"]]
    _: KW_ONLY
    widths: Sequence[float] = (1, 1)
    gap: Literal["small", "medium", "large"] = "small"


@dataclass(frozen=True)
class Controls:
    """A place where a page may put its controls. Files and the terminal pass over it."""

    name: str


Block = (
    Finding
    | Text
    | Commands
    | Table
    | Chart
    | FromImages
    | Figures
    | Beside
    | Strip
    | Legend
    | Section
    | Columns
    | Controls
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Document:
    """A file that stands alone."""

    title: str
    opening: Sequence[Block] = ()
    chapters: Sequence[Sequence[Block]]
    """In print, each starts a new page."""
    closing: Sequence[Block] = ()
    shows_files: bool = False
    """Its figures are files in its folder, so it does not stand alone after all."""


def leaves(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield what findings, sections and columns hold, in reading order. Nothing is drawn for it."""
    for block in blocks:
        match block:
            case Finding():
                yield from leaves([*block.evidence, *block.details])
            case Section():
                yield from leaves(block.blocks)
            case Columns():
                for column in block.columns:
                    yield from leaves(column)
            case _:
                yield block
