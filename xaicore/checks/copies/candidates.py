"""Pairs of images that may be copies, found without comparing every image with every other.

Each image is described by the patches around its strongest blobs, since a crop moves those but hardly changes them.
FAISS then finds each patch's nearest neighbours.
"""

import math
from typing import Any, NamedTuple

import faiss
import numpy as np
from scipy import ndimage

from xaicore.checks.copies import sketch
from xaicore.checks.copies.sketch import SIDE
from xaicore.progress import Progress

_PATCHES = 10
_SAMPLES = np.arange(-9, 10, 3)
"""The rows and columns of a patch, from its middle."""
_MARGIN = _SAMPLES.max()
_WEIGHT_OF_PLACE = 0.02
"""A slight crop moves a patch by a few pixels. Each pixel adds this to the distance between two patches."""
_NEIGHBOURS = 8
_LEAST_SIMILARITY = 0.75
_PARTNERS = 4
"""The most images that are proposed for one. Copies of a copy are joined later, so a few are enough."""
_LISTS_SEARCHED = 12
_LEAST_FOR_AN_INDEX = 20_000
"""Fewer patches are simply all compared."""
_AT_ONCE = 1024
_ACTIVITY = "Looking for copies"


class Candidates(NamedTuple):
    """Each field has a row for each pair."""

    images: np.ndarray
    """N×2 indices."""
    orientations: np.ndarray
    """N×2: those in which the two images agree."""
    shifts: np.ndarray
    """N×2: how much further down and across the shared patch lies in the second image, once both are oriented."""


class _Patches(NamedTuple):
    """Each field has a row for each patch, and those of one image follow each other."""

    descriptors: np.ndarray
    orientations: np.ndarray
    places: np.ndarray
    """The row and the column in the oriented image, from its middle."""


def _blobs(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and the columns of each image's strongest blobs, as images × patches."""
    strength = np.abs(sketch.detail(sketches, 1.5, 3))
    is_peak = strength == ndimage.maximum_filter(strength, (1, 5, 5))
    inner = np.s_[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    peaks = (strength * is_peak)[inner].reshape(len(sketches), -1)
    strongest = np.argpartition(-peaks, _PATCHES, axis=1)[:, :_PATCHES]
    rows, columns = np.divmod(strongest, SIDE - 2 * _MARGIN)
    return rows + _MARGIN, columns + _MARGIN


def _patches(sketches: np.ndarray) -> _Patches:
    rows, columns = (each.ravel() for each in _blobs(sketches))
    images = np.arange(len(sketches)).repeat(_PATCHES)
    details = sketch.detail(sketches, 1.2, 4)
    values = details[images[:, None, None], rows[:, None, None] + _SAMPLES[:, None], columns[:, None, None] + _SAMPLES]

    # A patch is turned so that it lies in a fixed eighth of the image, which makes it the same in a flipped copy.
    places = np.stack([rows, columns], axis=1) - (SIDE - 1) / 2
    is_transposed = np.abs(places[:, 0]) < np.abs(places[:, 1])
    orientations = (places[:, 0] < 0) + 2 * (places[:, 1] < 0) + 4 * is_transposed
    places = -np.sort(-np.abs(places), axis=1)
    values = sketch.oriented(values, orientations).reshape(len(values), -1)

    values -= values.mean(axis=1, keepdims=True)
    values /= values.std(axis=1, keepdims=True) + 1e-6
    values = np.tanh(values)  # or the blob itself, which all patches have, would outweigh what lies around it
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-6
    descriptors = np.hstack([values, _WEIGHT_OF_PLACE * places]).astype(np.float32)
    return _Patches(descriptors, orientations, places)


def _index(descriptors: np.ndarray) -> faiss.Index:
    count, length = descriptors.shape
    index: Any
    if count < _LEAST_FOR_AN_INDEX:
        index = faiss.IndexFlatL2(length)
    else:
        index = faiss.index_factory(length, f"IVF{round(2 * math.sqrt(count))},Flat")
        index.cp.max_points_per_centroid = 40
        index.cp.min_points_per_centroid = 1
        index.nprobe = _LISTS_SEARCHED
        index.train(descriptors)
    index.add(descriptors)
    return index


def _best_of(found: _Patches, own: np.ndarray, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the two patches of each pair to propose, given the neighbours of the ``own`` patches."""
    matches = np.stack([own.repeat(_NEIGHBOURS), neighbours.ravel()], axis=1)
    votes = 1 - distances.ravel() / 2 - _LEAST_SIMILARITY
    images = matches // _PATCHES
    usable = (votes > 0) & (images[:, 0] != images[:, 1]) & (matches[:, 1] >= 0)
    best_first = np.flatnonzero(usable)[np.argsort(-votes[usable], kind="stable")]

    # The patches that two images share add up their votes, and the best of them speaks for the pair.
    keys = images[best_first] @ (len(found.places), 1)
    _, firsts, pair_of = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(pair_of, votes[best_first])
    pairs = matches[best_first[firsts]]
    pairs = pairs[np.lexsort((-totals, pairs[:, 0] // _PATCHES))]
    owners = pairs[:, 0] // _PATCHES
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return pairs[ranks < _PARTNERS]


def among(sketches: np.ndarray, progress: Progress) -> Candidates:
    """Propose a few partners for each of N×SIDE×SIDE sketches."""
    starts = range(0, len(sketches), _AT_ONCE)
    parts = []
    for start in starts:
        progress(_ACTIVITY, start, 3 * len(sketches))
        parts.append(_patches(sketches[start : start + _AT_ONCE]))
    found = _Patches(*map(np.concatenate, zip(*parts, strict=True)))
    index = _index(found.descriptors)

    proposed = []
    for start in starts:
        progress(_ACTIVITY, len(sketches) + 2 * start, 3 * len(sketches))
        own = np.arange(start * _PATCHES, min(start + _AT_ONCE, len(sketches)) * _PATCHES)
        distances, neighbours = index.search(found.descriptors[own], _NEIGHBOURS)
        proposed.append(_best_of(found, own, neighbours, distances))
    pairs = np.sort(np.concatenate(proposed), axis=1)
    _, distinct = np.unique(pairs // _PATCHES, axis=0, return_index=True)
    pairs = pairs[distinct]
    shifts = found.places[pairs[:, 1]] - found.places[pairs[:, 0]]
    return Candidates(pairs // _PATCHES, found.orientations[pairs], shifts)
