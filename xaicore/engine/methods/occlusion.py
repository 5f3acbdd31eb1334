"""Occlusion (Zeiler and Fergus 2014): the logit's drop under a sliding blank window.

The windows and their averaging are Captum's, whose loop builds each mask on the host.
"""

from typing import NamedTuple

import numpy as np

from xaicore.catalog.methods import OcclusionSettings
from xaicore.engine.masks import Boxes
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


class _Windows(NamedTuple):
    """The window's positions along one axis of the image. The last may reach past the image's edge."""

    starts: np.ndarray
    stops: np.ndarray
    covers: np.ndarray
    """positions×pixels: whether the window covers that pixel."""


def _windows(side: int, settings: OcclusionSettings) -> _Windows:
    length = max(1, round(side * settings.window))
    stride = max(1, round(side * settings.stride))
    starts = np.arange(0, side - length + stride, stride)
    stops = starts + length
    pixels = np.arange(side)
    covers = (pixels >= starts[:, None]) & (pixels < stops[:, None])
    return _Windows(starts, stops, covers)


def explain(output: TargetOutput, settings: OcclusionSettings, seed: int) -> Attribution:
    rows = _windows(output.shape.height, settings)
    columns = _windows(output.shape.width, settings)
    tops, lefts = np.meshgrid(rows.starts, columns.starts, indexing="ij")
    bottoms, rights = np.meshgrid(rows.stops, columns.stops, indexing="ij")
    boxes = np.stack([tops, lefts, bottoms, rights], axis=-1).reshape(-1, 4)
    occluded = output.values(Boxes(boxes)).reshape(tops.shape)
    drops = output.whole()[output.column] - occluded

    # A window's drop is counted once: it is spread over the window, and a pixel gets the mean of its windows.
    areas = np.outer(rows.covers.sum(axis=1), columns.covers.sum(axis=1))
    row_weights = rows.covers / rows.covers.sum(axis=0)
    column_weights = columns.covers / columns.covers.sum(axis=0)
    averaged_across = (drops / areas) @ column_weights
    return Attribution(np.einsum("iy,ix->yx", row_weights, averaged_across))
