"""The page and the CSV file that list every explained image of a folder, with the mistakes first."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from precompute.explain.folders import earlier_result
from precompute.share import write_whole
from xaicore import catalog
from xaicore.content import Block, Document, Figure, Figures, Legend, Section, Text, html, spreadsheet
from xaicore.sending.explanation import stem_of
from xaicore.words import plural

_TITLE = "Why the model answered so, image by image"
_COLUMNS = ("Source", "Label", "Answer", "Probability", "Right", "Model", "Folder")
_ORDER = (False, None, True)
_SECTIONS = {False: "Wrong answers", None: "Answers with no label to check", True: "Right answers"}


class _Entry(NamedTuple):
    """The fields are the CSV file's columns, and then the method whose map is shown and the class that it explains."""

    source: str
    label: str
    answer: str
    probability: float
    right: bool | None
    model: str
    folder: str
    method: str
    target: str


def _entries(out: Path) -> Iterator[_Entry]:
    """Read what this call and earlier ones have written."""
    for folder in sorted(out.iterdir()):
        result = earlier_result(folder)
        if result.keys() >= {"source", "image", "class", "probability", "model", "methods"}:
            method = result.get("shown") or next(iter(result["methods"]), "")
            yield _Entry(
                source=result.get("path", result["image"]),
                label=result.get("label") or "",
                answer=result["class"],
                probability=result["probability"],
                right=result.get("right"),
                model=result["model"],
                folder=folder.name,
                method=method,
                target=result["methods"].get(method, result)["class"],
            )


def _figure(entry: _Entry) -> Figure:
    folder = quote(os.fsencode(entry.folder))
    picture = f"{stem_of(entry.method)}.png" if entry.method else "input.png"
    lines = [f"Label: {entry.label}" if entry.label else "", entry.source]
    for_class = "" if entry.target == entry.answer else f", for “{entry.target}”"
    return Figure(
        pixels=None,
        file=f"{folder}/{quote(picture)}",
        title=f"Model: {entry.answer} ({entry.probability:.0%})",
        lines=[*lines, f"Map: {catalog.label(entry.method)}{for_class}"] if entry.method else lines,
        link=f"{folder}/explanation.html",
    )


def _by_model(entries: Sequence[_Entry]) -> dict[str, list[_Entry]]:
    """A folder may hold the work of several models, whose answers must not be counted together."""
    models = sorted({entry.model for entry in entries})
    return {model: [entry for entry in entries if entry.model == model] for model in models}


def _mistakes(model: str, entries: Sequence[_Entry]) -> str:
    """An image that was explained in several ways counts once."""
    are_right = {entry.source: entry.right for entry in entries if entry.right is not None}
    if not are_right:
        return f"No image lies in a folder that is named after a class of {model}, so no answer was checked."
    wrong = list(are_right.values()).count(False)
    return f"The model {model} is wrong on {wrong:,} of {plural(len(are_right), 'image')} with a label."


def _summary(entries: Sequence[_Entry]) -> str:
    return " ".join(_mistakes(model, its) for model, its in _by_model(entries).items())


def _page(entries: Sequence[_Entry]) -> bytes:
    by_model = _by_model(entries)
    sections: list[Block] = []
    for right in _ORDER:
        for model, its in by_model.items():
            figures = [_figure(entry) for entry in its if entry.right is right]
            title = _SECTIONS[right] if len(by_model) == 1 else f"{_SECTIONS[right]}: {model}"
            if figures:
                sections.append(Section(title, [Figures(figures, "large")], level=2))
    opening = Text(f"{_summary(entries)} The surest answers come first. Click a picture for its explanation.")
    document = Document(title=_TITLE, opening=[opening, Legend()], chapters=[sections], shows_files=True)
    return html.document(document).encode(errors="replace")


def _file(out: Path, suffix: str, mark: str) -> Path:
    """Return the index's usual name, unless a file of the user's own has that. Ours hold the ``mark``."""
    files = (out / ("index" if number == 1 else f"index-{number}") for number in count(1))
    named = (file.with_suffix(suffix) for file in files)
    return next(file for file in named if not file.exists() or (file.is_file() and mark.encode() in file.read_bytes()))


def write(out: Path) -> str:
    """Write both files, and return a sentence about them."""
    entries = sorted(_entries(out), key=lambda entry: (_ORDER.index(entry.right), -entry.probability))
    page, table = _file(out, ".html", _TITLE), _file(out, ".csv", ",".join(_COLUMNS))
    write_whole(page, _page(entries))
    write_whole(table, spreadsheet.write(_COLUMNS, (entry[: len(_COLUMNS)] for entry in entries)))
    return f"{_summary(entries)} {page} and {table} list them all."
