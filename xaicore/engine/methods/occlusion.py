"""Occlusion (Zeiler and Fergus 2014): the logit's drop under a sliding blank window.

The windows and their averaging are Captum's, whose loop builds each mask on the host.
"""

import numpy as np

from xaicore.catalog.methods import OcclusionSettings
from xaicore.engine.masks import Boxes
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def _windows(side: int, settings: OcclusionSettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis: their starts, their ends, and windows×side bool. The last may be cut short."""
    window, stride = (max(1, round(side * share)) for share in (settings.window, settings.stride))
    starts = np.arange(0, side - window + stride, stride)
    return starts, starts + window, (np.arange(side) - starts[:, None]) // window == 0


def explain(output: TargetOutput, settings: OcclusionSettings, seed: int) -> Attribution:
    (top, bottom, rows), (left, right, columns) = (_windows(side, settings) for side in output.shape)
    boxes = np.stack(np.broadcast_arrays(top[:, None], left, bottom[:, None], right), axis=2)
    hidden = output.values(Boxes(boxes.reshape(-1, 4))).reshape(boxes.shape[:2])
    # A window's drop is counted once: it is spread over the window, and a pixel gets the mean of its windows.
    drops = (output.whole()[output.column] - hidden) / np.outer(rows.sum(axis=1), columns.sum(axis=1))
    return Attribution(np.einsum("iy,ix->yx", rows / rows.sum(axis=0), drops @ (columns / columns.sum(axis=0))))
