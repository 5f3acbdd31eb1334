"""Images listed in a CSV file of paths and labels."""

import csv
import io
import os
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from xaicore.data.folders import SPLITS
from xaicore.data.masks import draw_box, with_mask
from xaicore.data.source import Item, Source, file_item
from xaicore.errors import UserError
from xaicore.identity.names import composed, on_disk

_BOX = ("xmin", "ymin", "xmax", "ymax")
_HEADERS = {
    **dict.fromkeys(("path", "file", "filename", "filepath", "image", "imagepath"), "path"),
    **dict.fromkeys(("label", "class", "classname", "category"), "label"),
    **dict.fromkeys(("mask", "maskpath"), "mask"),
    **{name: name for name in ("split", *_BOX)},
}
"""The column that each header stands for, once it is in lower case and has only its letters and digits."""
_FURTHER = "further "
"""Any other column is known by this and its header."""
_GROUP_HEADERS = ("group", "groupid", "patient", "patientid", "subjectid")
_NO_GROUP = ("", "-", "?", "na", "n/a", "nan", "none", "null", "unknown")
_SEPARATORS = ",;\t|"
_LARGEST_COORDINATE = 1e6


def list_table(path: Path, name: str) -> Source:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    rows = _rows(text, path)
    if not rows:
        raise UserError(f"{path} lists no images.")

    finder = _Finder(path.parent)
    by_file: dict[str, Item] = {}
    first_spelling: dict[str, str] = {}  # Cat and cat are one class
    left_out = []
    listed_again = []
    for line, row in rows:
        where = f"{path.name}, line {line}"
        item = _item(row, where, finder)
        item = replace(item, label=first_spelling.setdefault(item.label.casefold(), item.label))
        earlier = by_file.get(item.name)
        if earlier is not None:
            if earlier.label != item.label or earlier.region_stamp != item.region_stamp:
                raise UserError(f"{where}: {row['path']} was listed before with another label or region.")
            left_out.append((row["path"], "listed twice"))
            listed_again.append(earlier if item.split == "test" else item)
        if earlier is None or item.split == "test":
            by_file[item.name] = item
    items = _with_relative_names([*by_file.values(), *listed_again])
    return Source(
        name,
        items[: len(by_file)],
        left_out=left_out,
        listed_again=items[len(by_file) :],
        region=_kind_of_region([row for _, row in rows]),
    )


def _item(row: dict[str, str], where: str, finder: "_Finder") -> Item:
    """Read one row. The item is named by its file's full path."""
    if not row.get("path") or not row.get("label"):
        raise UserError(f"{where}: the path or the label is empty.")
    split = SPLITS.get(row.get("split", "").lower())
    if row.get("split") and split is None:
        raise UserError(f"{where}: the split is '{row['split']}'. Use train, val or test.")
    file = finder.find(row["path"], where)
    item = _with_further_columns(file_item(file, str(file), composed(row["label"]), split), row)
    if row.get("mask"):
        return with_mask(item, finder.find(row["mask"], where))
    if _has_box(row):
        box = _box(row, where)
        cells = tuple((name, row[name]) for name in _BOX)
        return replace(item, region=partial(draw_box, box, row["path"]), region_stamp=str(box), region_cells=cells)
    return item


def _with_further_columns(item: Item, row: dict[str, str]) -> Item:
    columns = [(key.removeprefix(_FURTHER), composed(cell)) for key, cell in row.items() if key.startswith(_FURTHER)]
    groups = [
        (header, cell.casefold())
        for header, cell in columns
        if _plain(header) in _GROUP_HEADERS and cell.casefold() not in _NO_GROUP
    ]
    return replace(item, columns=tuple(columns), groups=tuple(groups))


def _has_box(row: dict[str, str]) -> bool:
    return any(row.get(key) for key in _BOX)


def _kind_of_region(rows: list[dict[str, str]]) -> str:
    if any(row.get("mask") for row in rows):
        return "masks"
    if any(_has_box(row) for row in rows):
        return "boxes"
    return "otsu"


def _with_relative_names(items: list[Item]) -> list[Item]:
    """Cut off the folders that all names share. Names go into results files, so they must not say where images lie."""
    root = os.path.commonpath([Path(item.name).parent for item in items])
    renamed = []
    for item in items:
        relative = Path(item.name).relative_to(root).as_posix()
        renamed.append(replace(item, name=composed(relative)))
    return renamed


def _rows(text: str, path: Path) -> list[tuple[int, dict[str, str]]]:
    """Return the line number and the cells of each row below the header that is not empty.

    The header is the first row that, split at some separator, names a path and a label.
    """
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                columns = [_column(cell) for cell in cells]
                if "path" in columns and "label" in columns:
                    return _body(reader, columns, path)
        except csv.Error as error:
            raise UserError(f"{path.name}, line {reader.line_num}: {error}.") from error
    raise UserError(f"{path} needs a header row with the columns 'path' and 'label'.")


def _plain(header: str) -> str:
    return "".join(filter(str.isalnum, header.lower()))


def _column(header: str) -> str:
    """Return the column that a header stands for, or an empty text if it is blank."""
    return _HEADERS.get(_plain(header)) or (_FURTHER + composed(header.strip()) if header.strip() else "")


def _body(reader: Any, columns: list[str], path: Path) -> list[tuple[int, dict[str, str]]]:
    for column in columns:
        if column in _HEADERS.values() and columns.count(column) > 1:
            raise UserError(f"{path.name} has two columns that could be the {column}. Rename or remove one.")
    rows = []
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(columns) :]):
            raise UserError(f"{path.name}, line {reader.line_num}: more cells than the header has. Quote them.")
        if any(cells):
            rows.append((reader.line_num, dict(zip(columns, cells, strict=False))))
    return rows


def _box(row: dict[str, str], where: str) -> tuple[float, ...]:
    with suppress(KeyError, ValueError):
        box = tuple(float(row[key].replace(",", ".")) for key in _BOX)  # with a decimal point or comma
        if all(abs(value) < _LARGEST_COORDINATE for value in box):  # this also refuses NaN and infinity
            return box
    raise UserError(f"{where}: a box needs a number in each of {', '.join(_BOX)}.")


class _Finder:
    """Finds paths as Windows would: with either slash and in any letter case."""

    def __init__(self, base: Path) -> None:
        self._base = base
        self._listing = cache(self._list)

    @staticmethod
    def _list(folder: Path) -> dict[str, Path]:
        if not folder.is_dir():
            return {}
        return {composed(path.name).casefold(): path for path in folder.iterdir()}

    def _follow(self, parts: list[str]) -> Path | None:
        path = self._base
        for part in parts:
            exact = path / part
            if exact.exists():
                path = exact
            else:
                by_folded_name = self._listing(path)
                path = by_folded_name.get(composed(part).casefold(), exact)
        return Path(os.path.normpath(path)) if path.is_file() else None

    def find(self, written: str, where: str) -> Path:
        text = on_disk(written.replace("\\", "/"))
        direct = self._base / text
        if direct.is_file():
            return Path(os.path.normpath(direct))
        parts = text.split("/")
        # A full path from another machine counts by the longest ending that lies beside the CSV file.
        is_full_path = text.startswith("/") or text[1:2] == ":"
        starts = range(len(parts)) if is_full_path else [0]
        for start in starts:
            found = self._follow(parts[start:])
            if found:
                return found
        raise UserError(f"{where}: there is no file {written}. Paths start from the CSV file's folder.")
