"""Records as the text and blobs of a results file. Decoding runs nothing that the file holds."""

import io
import json
import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from xaicore.records import Classifier, Composite, LimeFit, LimeRun
from xaicore.records.audits import CueResult, cue_result, figures
from xaicore.store.schema import Row

PICTURES = ("crops", "tests", "maps")
"""The keys of a cue's pictures, which are also columns of ``audit_cues``."""
_LARGEST_ARRAY = 1 << 30
"""In bytes. A small blob in someone else's file could otherwise unpack to fill the memory."""
# A drive, home, .. or a slash that starts a word, then folders. A web address has :// and is left alone.
_PATH = re.compile(
    r"(?:file://|(?<![\w/.])(?!(?<=:)//))(?:[A-Za-z]:|~[\w.-]*|\.\.)?[\\/]+"
    r"""(?:[^\s\\/"](?:[^\\/'"\n]|\b'\b)*[\\/]+)+"""
)


def without_folders(text: str) -> str:
    """Cut each full path down to its file name."""
    return _PATH.sub("", text)


def pack(values: np.ndarray | None) -> bytes | None:
    """Turn an array into a zlib-compressed ``.npy`` blob."""
    if values is None:
        return None
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(values), allow_pickle=False)
    return zlib.compress(buffer.getvalue())


def unpack(blob: bytes | None) -> Any:
    if blob is None:
        return None
    npy = zlib.decompressobj().decompress(blob, _LARGEST_ARRAY)
    return np.load(io.BytesIO(npy), allow_pickle=False)


def pack_named(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Turn named arrays into a zlib-compressed series of ``.npy`` files, of which the first holds the names."""
    buffer = io.BytesIO()
    for values in (np.array(list(arrays)), *arrays.values()):
        np.save(buffer, values, allow_pickle=False)
    return zlib.compress(buffer.getvalue(), level=1)


def unpack_named(blob: bytes) -> dict[str, np.ndarray]:
    buffer = io.BytesIO(zlib.decompressobj().decompress(blob, _LARGEST_ARRAY))
    names = np.load(buffer, allow_pickle=False).tolist()
    return {name: np.load(buffer, allow_pickle=False) for name in names}


def pack_map(values: np.ndarray | None, coarse: bool = False) -> Row:
    """Return the columns ``map`` and ``scale``, whose product is the map in 16 bits, or in 8 if ``coarse``.

    The rounding changes no score, since scores are never computed from a stored map.
    """
    if values is None:
        return {"map": None, "scale": None}
    peak = float(np.abs(values).max()) or 1.0
    if coarse:
        scale = peak / np.iinfo(np.int8).max
        stored = np.rint(values / scale).astype(np.int8)
    else:
        scale = peak
        stored = (values / scale).astype(np.float16)
    return {"map": pack(stored), "scale": scale}


def unpack_map(blob: bytes | None, scale: float | None) -> np.ndarray | None:
    if blob is None:
        return None
    return unpack(blob).astype(np.float64) * scale


def classifier(spec: str) -> Classifier:
    return Classifier.from_stored(json.loads(spec))


def pack_composite(composite: Composite | None) -> Row:
    if composite is None:
        return {"spec": None, "pixels": None, "pieces": None}
    spec = {key: value for key, value in vars(composite).items() if key not in ("pixels", "pieces")}
    return {"spec": json.dumps(spec), "pixels": pack(composite.pixels), "pieces": pack(composite.pieces)}


def unpack_composite(spec: str | None, pixels: bytes | None, pieces: bytes | None) -> Composite | None:
    if spec is None:
        return None
    fields = json.loads(spec)
    for key, value in fields.items():
        if isinstance(value, list):  # JSON has no tuples
            fields[key] = tuple(value)
    return Composite(**fields, pixels=unpack(pixels), pieces=unpack(pieces))


def pack_cue(cue: CueResult) -> Row:
    """Return a cue's columns. ``figures`` holds all its numbers, and a few are repeated for the ``cues`` view."""
    return {
        "cue": cue.name,
        "images_with": null_if_nan(cue.images_with),
        "flips": null_if_nan(cue.flips.share),
        "found_with": null_if_nan(cue.found_with.share),
        "found_without": null_if_nan(cue.found_without.share),
        "suspect": cue.level == "fault",
        "figures": json.dumps(figures(cue)),
        "images": json.dumps(cue.images),
        **{name: pack(cue.pictures.get(name)) for name in PICTURES},
    }


def unpack_cue(figures_json: str, images_json: str | None, *blobs: bytes | None) -> CueResult:
    """Read a cue. The blobs are in the order of ``PICTURES``."""
    pictures = {name: unpack(blob) for name, blob in zip(PICTURES, blobs, strict=True) if blob}
    return cue_result(json.loads(figures_json), images=json.loads(images_json or "[]"), pictures=pictures)


def pack_lime(run: LimeRun) -> Row:
    fits = {label: [fit.weights.tolist(), fit.fit] for label, fit in run.fits.items()}
    return {
        "image": run.image,
        "segments": pack(run.segments.astype(np.uint16)),
        "probabilities": pack(run.probabilities),
        "fits": json.dumps(fits),
    }


def unpack_lime(image: str, segments: bytes, probabilities: bytes, fits_json: str) -> LimeRun:
    fits = {int(label): LimeFit(np.array(weights), fit) for label, (weights, fit) in json.loads(fits_json).items()}
    return LimeRun(image=image, segments=unpack(segments), probabilities=unpack(probabilities), fits=fits)


def null_if_nan(number: float | None) -> float | None:
    """Prepare a number for a column. DuckDB sorts NaN above every number, so NULL is stored in its place."""
    if number is None or np.isnan(number):
        return None
    return number
