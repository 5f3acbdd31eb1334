"""Where the object of an image lies: by the dataset's mask, against a plain surround, or else in the middle."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from xaicore.audit.pictures import Picture, blurred, distance_from_middle, side_of
from xaicore.sizes import Size, size_of

_MIDDLE_RADIUS = 0.4
_DIFFERENT = 0.07
"""A smoothed pixel differs from the surround if any band does by this share of full brightness."""
_SHARE_OF_IMAGES = 0.6


def _corners(image: np.ndarray) -> np.ndarray:
    """Return the 4×N×C pixels of the corners."""
    height, width = (max(1, side // 10) for side in size_of(image))
    parts = [image[:height, :width], image[:height, -width:], image[-height:, :width], image[-height:, -width:]]
    return np.stack(parts).reshape(4, height * width, -1)


def surround_colour(image: np.ndarray) -> np.ndarray:
    return np.median(_corners(image), axis=(0, 1))


def on_plain_surround(image: np.ndarray) -> np.ndarray | None:
    """Return the H×W mask of what stands out from a plain surround, or None if the image has no such surround."""
    smooth = blurred(image, side_of(image) / 64)
    differs = np.abs(smooth - surround_colour(smooth)).max(axis=2, keepdims=True) > _DIFFERENT
    plain_corners = (_corners(differs).mean(axis=(1, 2)) < 0.1).sum()
    if plain_corners < 3 or differs.mean() < 0.02:
        return None
    labels, _ = ndimage.label(differs[..., 0])
    areas = np.bincount(labels.ravel())[1:]
    if areas.max() < 0.7 * areas.sum():  # several things lie about
        return None
    return ndimage.binary_fill_holes(labels == areas.argmax() + 1)


def show_one_object(pictures: Sequence[Picture]) -> bool:
    """Say whether most of the images show one object on a plain surround."""
    return bool(np.mean([on_plain_surround(picture.pixels) is not None for picture in pictures]) >= _SHARE_OF_IMAGES)


def are_like_scans(pictures: Sequence[Picture]) -> bool:
    """Say whether most of the images show one object in the middle of a plain surround."""
    masks = [on_plain_surround(picture.pixels) for picture in pictures]
    centred = [mask is not None and mask[mask.shape[0] // 2, mask.shape[1] // 2] for mask in masks]
    return bool(np.mean(centred) >= _SHARE_OF_IMAGES)


def middle(size: Size) -> np.ndarray:
    return distance_from_middle(size) < _MIDDLE_RADIUS


def object_or_middle(picture: Picture) -> np.ndarray:
    """Return the H×W mask of the object that the dataset marks, or without one of the middle."""
    if picture.region is not None and picture.is_marked:
        return picture.region
    return middle(size_of(picture.pixels))
