"""The near copies in a dataset. The cache folder keeps the sketches until they are all there, and then the result."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from xaicore.checks import copies
from xaicore.checks.copies import sketch
from xaicore.config import cache_folder
from xaicore.data.dataset import Dataset
from xaicore.data.source import Item
from xaicore.data.survey import each, pinned
from xaicore.identity.seeds import identity
from xaicore.progress import Progress

_REVISION = 1
"""Raise it when other copies would be found."""
_IMAGES_A_PART = 256
_NOT_KEPT = (OSError, ValueError, EOFError, KeyError, BadZipFile)


class Families(NamedTuple):
    by_digest: dict[str, int]
    """Near copies of each other have the same number."""
    crowded: int
    """The number of images whose near copies cannot be told."""


def _keep(file: Path, **arrays: np.ndarray) -> None:
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, allow_pickle=False, **arrays)


def _sketches(items: Sequence[Item], file: Path) -> tuple[np.ndarray, np.ndarray]:
    with suppress(*_NOT_KEPT), np.load(file) as kept:
        return kept["squares"], kept["noises"]
    squares, noises = map(np.array, zip(*each(lambda item: sketch.of(item.load()), items), strict=True))
    _keep(file, squares=squares, noises=noises)
    return squares, noises


def _search(items: Sequence[Item], folder: Path, progress: Progress) -> copies.NearCopies:
    result_file = folder.with_suffix(".npz")
    with suppress(*_NOT_KEPT), np.load(result_file) as kept:
        return copies.NearCopies(**kept)
    squares = np.empty((len(items), sketch.SIDE, sketch.SIDE), np.uint8)
    noises = np.empty(len(items))
    for start in range(0, len(items), _IMAGES_A_PART):
        progress("Reading the images, to look for copies", start, len(items))
        part = slice(start, start + _IMAGES_A_PART)
        squares[part], noises[part] = _sketches(items[part], folder / f"{start}.npz")
    found = copies.find(squares, noises, [item.label for item in items], progress)
    _keep(result_file, **found._asdict())
    shutil.rmtree(folder, ignore_errors=True)
    return found


def families(dataset: Dataset, progress: Progress) -> Families:
    distinct = {dataset.facts[item.name].digest: item for item in dataset.source.items}
    digests = sorted(distinct)
    items = [pinned(distinct[digest], dataset.facts[distinct[digest].name]) for digest in digests]
    key = identity(_REVISION, digests, [item.label for item in items])
    found = _search(items, cache_folder() / "copies" / key, progress)
    return Families(dict(zip(digests, found.families.tolist(), strict=True)), int(found.in_a_crowd.sum()))
