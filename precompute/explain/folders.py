"""The folder that each explained image gets."""

import json
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from precompute.explain.inputs import Photo
from xaicore.errors import UserError
from xaicore.findings.explanation import Explained
from xaicore.identity.names import composed
from xaicore.identity.seeds import digest, identity
from xaicore.models.model import Model
from xaicore.sending import explanation


def earlier_result(folder: Path) -> dict[str, Any]:
    try:
        fields = json.loads((folder / "result.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}


class Placed(NamedTuple):
    photo: Photo
    explained: Explained
    folder: Path
    source: str
    """An id of this image under this model."""


class Saved(NamedTuple):
    file: Path
    folder: Path
    sentence: str
    refusals: list[str]


@dataclass(frozen=True)
class Folders:
    out: Path
    model: Model
    unusual: tuple[object, ...]
    """The options that change what the maps mean, such as another class. They get folders of their own."""
    _taken: set[str] = field(default_factory=lambda: {"index.html", "index.csv"})
    """The names that this call has used, in lower case, since some file systems do not tell cases apart."""

    def place(self, photo: Photo, explained: Explained) -> Placed:
        """Choose a new folder, or the one that holds this same image under this same model."""
        model = self.model
        accuracy = model.heads[0].accuracy
        of_model = (model.name, model.weights, model.preprocessor.mean, model.classes, accuracy)
        source = identity(digest(photo.framed), *of_model, *self.unusual)
        stem = photo.file.path.stem if photo.file.path.stem.strip(". ") else "image"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        free = (self.out / name for name in names if name.casefold() not in self._taken)
        folder = next(each for each in free if not each.exists() or earlier_result(each).get("source") == source)
        self._taken.add(folder.name.casefold())
        return Placed(photo, explained, folder, source)

    def save(self, placed: Placed) -> Saved:
        """Draw and write the files. Several threads may do so at once."""
        photo, explained, folder, source = placed
        summary = explanation.summary(explained)
        summary["methods"] = earlier_result(folder).get("methods", {}) | summary["methods"]
        summary |= {
            "image": photo.file.path.name,
            "path": composed(photo.file.path.as_posix()),
            "label": photo.label or None,
            "right": photo.label == summary["class"] if photo.label in self.model.classes else None,
            "shown": explanation.most_trusted(explained),
            "notes": explained.notes,
            "source": source,
        }
        files = {
            **explanation.maps(explained),
            **explanation.over_the_original(explained, photo.original),
            "explanation.html": explanation.as_html(explained),
            "explanation.png": explanation.as_png(explained),
            "result.json": explanation.as_json(summary),
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / name).write_bytes(content)
        except OSError as error:
            raise UserError(f"Cannot write {folder}: {error.strerror}.") from error
        return Saved(photo.file.path, folder, explained.sentence(), list(explained.current.refusals.values()))
