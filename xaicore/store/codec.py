"""Records as the text and blobs of a results file. Decoding runs nothing that the file holds."""

import io
import json
import re
import zlib
from typing import Any

import numpy as np

from xaicore.records import Classifier, Composite, LimeFit, LimeRun
from xaicore.records.audits import CueResult, Rate, figures

_LARGEST_ARRAY = 1 << 30
# A drive, home, .. or a slash that starts a word, then folders. A web address has :// and is left alone.
_PATH = re.compile(
    r"(?:file://|(?<![\w/.])(?!(?<=:)//))(?:[A-Za-z]:|~[\w.-]*|\.\.)?[\\/]+"
    r"""(?:[^\s\\/"](?:[^\\/'"\n]|\b'\b)*[\\/]+)+"""
)


def without_folders(text: str) -> str:
    """Cut each full path down to its file name."""
    return _PATH.sub("", text)


def pack(values: np.ndarray | None) -> bytes | None:
    if values is None:
        return None
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(values), allow_pickle=False)
    return zlib.compress(buffer.getvalue())


def unpack(blob: bytes | None) -> Any:
    if blob is None:
        return None
    return np.load(io.BytesIO(zlib.decompressobj().decompress(blob, _LARGEST_ARRAY)), allow_pickle=False)


def pack_map(values: np.ndarray | None, coarse: bool = False) -> tuple[bytes | None, float | None]:
    """The blob, and what to multiply it by. Scores are never computed from a stored map."""
    if values is None:
        return None, None
    scale = (float(np.abs(values).max()) or 1.0) / (127 if coarse else 1)
    return pack(np.rint(values / scale).astype(np.int8) if coarse else (values / scale).astype(np.float16)), scale


def unpack_map(blob: bytes | None, scale: float | None) -> np.ndarray | None:
    return None if blob is None else unpack(blob).astype(np.float64) * scale


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


def classifier(spec: str) -> Classifier:
    return Classifier.from_stored(json.loads(spec))


def pack_composite(picture: Composite | None) -> tuple[str | None, bytes | None, bytes | None]:
    if picture is None:
        return None, None, None
    spec = {key: value for key, value in vars(picture).items() if key not in ("pixels", "pieces")}
    return json.dumps(spec), pack(picture.pixels), pack(picture.pieces)


def unpack_composite(spec: str | None, pixels: bytes | None, pieces: bytes | None) -> Composite | None:
    if spec is None:
        return None
    return Composite(**_tuples(json.loads(spec)), pixels=unpack(pixels), pieces=unpack(pieces))


PICTURES = ("crops", "tests", "maps")


def pack_cue(cue: CueResult) -> tuple:
    shares = (cue.images_with, cue.flips.share, cue.found_with.share, cue.found_without.share)
    known = (None if share is None or np.isnan(share) else share for share in shares)
    return (
        cue.name,
        *known,
        cue.suspect,
        json.dumps(figures(cue)),
        json.dumps(cue.images),
        *(pack(cue.pictures.get(name)) for name in PICTURES),
    )


def unpack_cue(text: str, images: str | None, *blobs: bytes | None) -> CueResult:
    fields = json.loads(text)
    rates = {name: Rate(*fields[name]) for name, kind in CueResult.__annotations__.items() if kind is Rate}
    pictures = {name: unpack(blob) for name, blob in zip(PICTURES, blobs, strict=True) if blob}
    return CueResult(**fields | rates, images=json.loads(images or "[]"), pictures=pictures)


def pack_lime(run: LimeRun) -> tuple[bytes | None, bytes | None, str]:
    fits = {label: [fit.weights.tolist(), fit.fit] for label, fit in run.fits.items()}
    return pack(run.segments.astype(np.uint16)), pack(run.probabilities), json.dumps(fits)


def unpack_lime(image: str, segments: bytes, probabilities: bytes, fits: str) -> LimeRun:
    found = {int(label): LimeFit(np.array(weights), fit) for label, (weights, fit) in json.loads(fits).items()}
    return LimeRun(image, unpack(segments), unpack(probabilities), found)
