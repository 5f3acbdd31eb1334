"""Cues that are parts of images: the regions that answers lean on, grouped by likeness or place, and fixed parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.cluster import hierarchy

from xaicore.audit.cues import Cue, Picture, Piece, everywhere, place_of, plane, side_of, strongest
from xaicore.audit.examiner import Examiner
from xaicore.data.pasting import overlay
from xaicore.sizes import size_of

AREA = 0.1
"""Of a region, as a share of the image."""
OUTSIDE = "it lies outside the objects that the dataset marks"
_GROUPS, _LEAST, _STEPS = 2, 3, 3


def _descriptions(examiner: Examiner, pieces: Sequence[Piece]) -> np.ndarray:
    """Rows of length 1: what the model makes of each piece alone in the middle of a blank image, and its colours."""

    def alone(piece: Piece) -> np.ndarray:
        inside = zip(size_of(piece.mask), np.nonzero(piece.mask), strict=False)
        shift = [side // 2 - round(places.mean()) for side, places in inside]
        return np.roll(overlay(piece.donor.pixels, examiner.blank, ~piece.mask), shift, (0, 1))

    features = examiner.features(map(alone, pieces)) - examiner.blank_features
    inside = [examiner.model.preprocessor.normalise(donor.pixels[mask[..., 0]][None])[:, 0] for donor, mask in pieces]
    colours = np.array([[*values.mean(axis=1), *values.std(axis=1)] for values in inside])
    first, second = (
        part / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-9) for part in (features, colours)
    )
    return np.nan_to_num(np.concatenate([0.8 * first, 0.6 * second], axis=1))


def _outside_masks(pieces: Sequence[Piece]) -> str:
    marked = [piece for piece in pieces if piece.donor.region is not None and piece.donor.region.any()]
    apart = [not piece.donor.region[piece.mask.any(axis=2)].any() for piece in marked]  # type: ignore[index]
    return OUTSIDE * bool(len(apart) >= _LEAST and np.mean(apart) >= 0.8)


def _locator(examiner: Examiner, centres: np.ndarray, limits: list[float]) -> Callable[[int], Callable]:
    """Other images have no maps, so a group is sought among a few squares of each."""
    seen: dict[Picture, tuple[list[Piece], np.ndarray]] = {}

    def likeness(picture: Picture) -> tuple[list[Piece], np.ndarray]:
        if picture not in seen:
            size, pieces = size_of(picture.pixels), []
            part = size.scaled(AREA**0.5)
            starts = (
                np.linspace(side / 12, side - length - side / 12, _STEPS).astype(int)
                for side, length in zip(size, part, strict=True)
            )
            for top, left in product(*starts):
                pieces.append(Piece(picture, np.zeros((*size, 1), bool)))
                pieces[-1].mask[top : top + part.height, left : left + part.width] = True
            seen[picture] = pieces, _descriptions(examiner, pieces) @ centres.T
        return seen[picture]

    def for_group(group: int) -> Callable[[Sequence[Picture]], list[np.ndarray | None]]:
        return lambda pictures: [
            pieces[alike[:, group].argmax()].mask if alike[:, group].max() >= limits[group] else None
            for pieces, alike in map(likeness, pictures)
        ]

    return for_group


def alike(examiner: Examiner, pieces: Sequence[Piece]) -> Iterator[Cue]:
    """The largest groups of regions that look alike, wherever they lie."""
    if len(pieces) < _LEAST:
        return
    rows = _descriptions(examiner, pieces)
    labels = hierarchy.fcluster(
        hierarchy.linkage(rows, "ward"), max(1, min(_GROUPS + 1, len(pieces) // _LEAST)), "maxclust"
    )
    groups = sorted((np.flatnonzero(labels == label) for label in set(labels)), key=len, reverse=True)
    groups = [members for members in groups if len(members) >= _LEAST][:_GROUPS]
    centres = np.array([rows[members].mean(axis=0) for members in groups])
    # A member is judged against the others alone, as a stranger would be.
    limits = [min((rows[at] @ rows[members[members != at]].mean(axis=0)) for at in members) for members in groups]
    locator = _locator(examiner, centres, limits)
    for number, members in enumerate(groups):
        some = [pieces[at] for at in members.tolist()]
        yield Cue("regions", f"similar regions, group {number + 1}", some, locator(number), _outside_masks(some))


def at_one_place(own: Sequence[Picture], pieces: Sequence[Piece]) -> Iterator[Cue]:
    """Where most regions lie, if most do lie at one place."""
    if len(pieces) < _LEAST + 1:
        return
    cover = np.mean([piece.mask[..., 0] for piece in pieces], axis=0)
    mask = strongest(replace(own[0], heat=cover), AREA).mask
    there = [Piece(piece.donor, mask) for piece in pieces if piece.mask[mask].mean() > 0.5]
    if len(there) >= max(_LEAST, 0.4 * len(pieces)):
        margin = max(1, side_of(mask) // 16)
        at_edge = mask.sum() > mask[margin:-margin, margin:-margin].sum()
        artefact = "it keeps to one place at the edge" if at_edge else _outside_masks(there)
        yield Cue("place", f"region {place_of(mask)}", there, everywhere(mask), artefact)


def thing(picture: Picture) -> np.ndarray:
    """H×W: its object, or without a mask its middle."""
    size = size_of(picture.pixels)
    has_mask = picture.region is not None and picture.region.any()
    return picture.region if has_mask else np.hypot(*(np.indices(size) + 0.5) / np.reshape(size, (2, 1, 1)) - 0.5) < 0.4  # type: ignore[return-value]


def is_the_object(cue: Cue, centred: bool) -> bool:
    """A road sign recurs unchanged too. Where the dataset says where its objects are, that is no artefact."""
    known = [piece for piece in cue.pieces if centred or (piece.donor.region is not None and piece.donor.region.any())]
    return bool(known) and bool(np.mean([thing(donor)[plane(mask)].mean() for donor, mask in known]) > 0.8)


def parts(own: Sequence[Picture], centred: bool, band: int | None, band_names: Sequence[str]) -> Iterator[Cue]:
    """The border, the background and a band. ``centred``: the dataset says that its objects lie in the middle."""
    *size, bands = own[0].pixels.shape
    border, width = np.ones((*size, 1), bool), max(1, side_of(own[0].pixels) // 16)
    border[width:-width, width:-width] = False
    yield Cue(
        "border", "border", [Piece(picture, border) for picture in own], everywhere(border), "it keeps to the edge"
    )
    marked = any(picture.region is not None and picture.region.any() for picture in own)

    def locate(pictures: Sequence[Picture]) -> list[np.ndarray | None]:
        return [None if thing(picture).all() else ~thing(picture)[..., None] for picture in pictures]

    pieces = [Piece(picture, ~thing(picture)[..., None]) for picture in own if not thing(picture).all()]
    if pieces:
        name = "background" if marked or centred else "surroundings of the middle"
        yield Cue("background", name, pieces, locate, OUTSIDE * (marked or centred), spare=thing)
    if band is not None:
        mask = np.broadcast_to(np.arange(bands) == band, (*size, bands))
        yield Cue("band", f"whole of {band_names[band]}", [Piece(picture, mask) for picture in own], everywhere(mask))
