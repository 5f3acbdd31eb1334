"""Finding near copies: images that were resized, recompressed, flipped, turned by right angles or slightly cropped."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from xaicore.checks.copies import alignment, candidates, sketch
from xaicore.data.survey import each
from xaicore.progress import Progress

_PAIRS_AT_ONCE = 64
_LEAST_CROWD = 12
_CROWD_OF_A_CLASS = 0.25
_ONE_CLASS = 0.9


class NearCopies(NamedTuple):
    families: np.ndarray
    """A number for each image. Copies of each other have the same."""
    in_a_crowd: np.ndarray
    """For each image, whether so many others look like it that its near copies cannot be told from those."""


def families_of(pairs: np.ndarray, images: int) -> np.ndarray:
    """Give a number to each of so many images, which is the same for those that N×2 pairs join."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(images, images))
    _, families = connected_components(graph, directed=False)
    return families


def _crowds(families: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Mark the large families that span classes, or fill much of one. They show one scene, as a fixed camera does."""
    class_sizes = Counter(labels)
    crowds = []
    for family in np.flatnonzero(np.bincount(families) >= _LEAST_CROWD):
        members = Counter(labels[image] for image in np.flatnonzero(families == family).tolist())
        [(commonest, count)] = members.most_common(1)
        if count < _ONE_CLASS * members.total() or count >= _CROWD_OF_A_CLASS * class_sizes[commonest]:
            crowds.append(family)
    return np.isin(families, crowds)


def find(squares: np.ndarray, noises: np.ndarray, labels: Sequence[str], progress: Progress) -> NearCopies:
    """Search the sketches of distinct images."""
    proposed = candidates.among(squares, progress)

    def judged(start: int) -> alignment.Likeness:
        images, orientations, shifts = (field[start : start + _PAIRS_AT_ONCE] for field in proposed)
        first, second = (sketch.oriented(squares[images[:, side]], orientations[:, side]) for side in (0, 1))
        return alignment.likeness(first, second, shifts, noises[images].max(axis=1))

    pairs = proposed.images
    are_copies, are_alike = np.zeros((2, len(pairs)), bool)
    starts = range(0, len(pairs), _PAIRS_AT_ONCE)
    for start, likeness in zip(starts, each(judged, starts), strict=True):
        progress("Comparing images that look alike", start, len(pairs))
        are_copies[start : start + _PAIRS_AT_ONCE], are_alike[start : start + _PAIRS_AT_ONCE] = likeness
    in_a_crowd = _crowds(families_of(pairs[are_alike], len(squares)), labels)
    are_copies &= ~in_a_crowd[pairs[:, 0]]
    return NearCopies(families_of(pairs[are_copies], len(squares)), in_a_crowd)
