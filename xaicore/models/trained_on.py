"""The note beside a repaired checkpoint, which says what it was trained on. Later audits leave those images out."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from xaicore.config import cache_folder
from xaicore.errors import UserError
from xaicore.models.identity import weights_part
from xaicore.models.model import Model
from xaicore.models.origins import Origin
from xaicore.records.repairs import Used, Way


class Note(BaseModel):
    repair: str
    """A hash of the original model, the images and the cues, by which the same command knows its own work."""
    way: Way
    digests: list[str]
    """Those of the pixels of the images that were trained on, in this repair and any before it."""
    cut_from: list[str]
    """Those of the test images that a cue may have been cut from."""


def file_beside(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.name}.trained-on.json")


def read(checkpoint: Path) -> Note | None:
    file = file_beside(checkpoint.expanduser().resolve())
    try:
        return Note.model_validate_json(file.read_bytes()) if file.is_file() else None
    except (OSError, ValidationError) as error:
        raise UserError(f"{file} is damaged, so it is not known which images the model was trained on.") from error


def write(checkpoint: Path, note: Note) -> None:
    try:
        file_beside(checkpoint).write_text(note.model_dump_json(indent=1))
    except OSError as error:
        raise UserError(f"Cannot write {file_beside(checkpoint)}: {error.strerror}.") from error


def _beside_its_file(origin: Origin | None) -> Note | None:
    if origin is None:
        return None
    name = origin.options.checkpoint or origin.source
    return read(origin.folder / Path(name).expanduser()) if isinstance(name, str) else None


def used_for(model: Model) -> Used:
    """Return the images that a model is known to have been repaired with.

    The cache keeps a copy of each note, so that the same weights are also known in a module or a renamed file.
    """
    cached = cache_folder() / "repairs" / weights_part(model.weights)
    note = _beside_its_file(model.origin)
    if note:
        with suppress(OSError, UserError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            write(cached, note)
    note = note or read(cached)
    return Used(frozenset(note.digests), frozenset(note.cut_from)) if note else Used()
