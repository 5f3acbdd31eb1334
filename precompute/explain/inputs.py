"""The images that ``xaibench explain`` is given, and their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaicore import drawing
from xaicore.data import folders
from xaicore.errors import UserError
from xaicore.identity.names import composed
from xaicore.models.model import Model
from xaicore.sizes import size_of


@cache
def _spellings(classes: tuple[str, ...]) -> dict[str, str]:
    """Key the classes in lower case. One such as "tabby, tabby cat" is also known by its first part."""
    return {name.partition(",")[0].casefold(): name for name in classes} | {name.casefold(): name for name in classes}


class File(NamedTuple):
    path: Path
    folders: tuple[str, ...]
    """Those that may name its class, the nearest first."""
    is_in_a_subfolder: bool = False

    def label(self, classes: tuple[str, ...]) -> str:
        """Return the model's class that a folder is named after. Else a subfolder's name, which says what it can."""
        spellings = _spellings(classes)
        names = [composed(name) for name in self.folders]
        known = [spellings[name.casefold()] for name in names if name.casefold() in spellings]
        if known:
            return known[0]
        return names[0] if self.is_in_a_subfolder else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Photo:
    file: File
    label: str
    framed: np.ndarray
    notes: list[str]
    original: np.ndarray
    """The whole image in grey, as H×W uint8 at its own resolution."""


def _in_folder(folder: Path) -> list[File]:
    """What an earlier call wrote is left out, since its results may lie inside the folder."""
    files = []
    for path in folders.images_without_masks(folder):
        if not all(path.with_name(name).is_file() for name in ("explanation.html", "result.json")):
            inner = path.relative_to(folder).parts[:-1]
            files.append(File(path, (*reversed(inner), folder.resolve().name), is_in_a_subfolder=bool(inner)))
    if not files:
        raise UserError(f"{folder} holds no JPEG, PNG, WebP or TIFF image.")
    return files


def listed(given: Sequence[Path]) -> list[File]:
    files: dict[Path, File] = {}
    for path in given:
        for file in _in_folder(path) if path.is_dir() else [File(path, (path.absolute().parent.name,))]:
            files.setdefault(file.path.absolute(), file)
    return list(files.values())


def read(model: Model, file: File) -> Photo | UserError:
    preprocessor = model.preprocessor
    try:
        raster, framed, notes = preprocessor.read_whole(file.path)
    except UserError as error:
        return error
    whole = preprocessor.framing.whole(raster, max(size_of(raster.values)))
    original = drawing.grey(drawing.picture(whole, preprocessor.display))
    return Photo(file=file, label=file.label(model.classes), framed=framed, notes=notes, original=original)
