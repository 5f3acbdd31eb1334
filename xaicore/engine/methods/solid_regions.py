"""Tidying a mask into a region that a person can take in: a few solid pieces."""

import numpy as np
from scipy import ndimage

_MOST_PIECES = 3
_THINNEST = 1 / 16
"""The least width of any part of a piece, as a share of the image's shorter side."""


def solid(mask: np.ndarray) -> np.ndarray:
    """Return the largest few pieces of an H×W bool mask, without specks, threads or holes."""
    least_width = max(2, round(min(mask.shape) * _THINNEST))
    opened = ndimage.grey_opening(mask, least_width, mode="constant")
    labels, _ = ndimage.label(opened)
    areas = np.bincount(labels.ravel())[1:]  # label 0 is the background
    largest = np.argsort(-areas, kind="stable")[:_MOST_PIECES] + 1
    return _without_holes(np.isin(labels, largest))


def _without_holes(mask: np.ndarray) -> np.ndarray:
    # The frame joins all background that touches the border into one piece, which gets the label 1.
    framed_background = np.pad(~mask, 1, constant_values=True)
    labels, _ = ndimage.label(framed_background)
    return labels[1:-1, 1:-1] != 1
