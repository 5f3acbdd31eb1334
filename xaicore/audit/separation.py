"""How well a number tells a class's images from the others'."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve


class Split(NamedTuple):
    separation: float
    """Youden's J: the share of the class above the threshold, less that share of the others."""
    threshold: float


def _labels(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.arange(len(own) + len(others)) < len(own)


def best_split(own: np.ndarray, others: np.ndarray) -> Split:
    """Find the threshold above which the class lies. It is midway between two of the values."""
    values = np.concatenate([own, others])
    false_rates, true_rates, thresholds = roc_curve(_labels(own, others), values, drop_intermediate=False)
    best = int(np.argmax(true_rates - false_rates))
    if best == 0:
        return Split(0.0, float(values.max()))
    return Split(float(true_rates[best] - false_rates[best]), float(thresholds[best : best + 2].mean()))


def auc(own: np.ndarray, others: np.ndarray) -> float:
    """Return the chance that an image of the class scores higher than another. It is NaN if either has none."""
    if not len(own) or not len(others):
        return np.nan
    return float(roc_auc_score(_labels(own, others), np.concatenate([own, others])))
