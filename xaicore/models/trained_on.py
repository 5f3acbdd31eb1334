"""The note beside a repaired checkpoint, which says what it was trained on. Later audits leave those images out."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from xaicore.errors import UserError
from xaicore.models.origins import Origin
from xaicore.records.repairs import Way


class Note(BaseModel):
    repair: str
    """A hash of the original model, the images and the cues, by which the same command knows its own work."""
    way: Way
    digests: list[str]
    """Those of the images' pixels, for this repair and any before it."""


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


def digests(origin: Origin | None) -> frozenset[str]:
    """Return the images that a model is known to have been repaired on."""
    if origin is None:
        return frozenset()
    name = origin.options.checkpoint or origin.source
    note = read(origin.folder / Path(name).expanduser()) if isinstance(name, str) else None
    return frozenset(note.digests if note else ())
