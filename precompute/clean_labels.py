"""A labels file for a dataset, without the test images that leak."""

import csv
import io
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from precompute.share import write_whole
from xaicore.data.source import Item, Source


def _from(folder: Path, file: Path | str) -> str:
    with suppress(ValueError):  # on Windows it may lie on another drive
        file = os.path.relpath(file, folder)
    return f"./{Path(file).as_posix()}" if not Path(file).is_absolute() else str(file)


def _row(item: Item, folder: Path) -> dict[str, str]:
    assert item.file
    region = {name: _from(folder, cell) if name == "mask" else cell for name, cell in item.region_cells}
    return {
        "path": _from(folder, item.file),
        "label": item.label,
        "split": item.split or "",
        **region,
        **dict(item.columns),
    }


def write(source: Source, leaked: Collection[str], beside: Path) -> Path | None:
    """Write it beside that checkpoint, under a free name. Its cells are the user's own, and stay as they are."""
    if not all(item.file for item in source.items):
        return None
    folder = beside.parent.resolve()
    still_in_training = {
        item.name: item for item in source.listed_again if item.name in leaked and item.split == "train"
    }
    kept = [*(item for item in source.items if item.name not in leaked), *still_in_training.values()]
    rows = [_row(item, folder) for item in kept]
    if not any(item.name not in leaked and item.split != "train" for item in source.items):
        return None
    text = io.StringIO()
    table = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    table.writeheader()
    table.writerows(rows)
    content = text.getvalue().encode("utf-8-sig", errors="replace")
    names = (f"{source.name}-without-leaks{'' if number == 1 else f'-{number}'}.csv" for number in count(1))
    file = next(file for file in map(beside.with_name, names) if not file.exists() or file.read_bytes() == content)
    write_whole(file, content)
    return file
