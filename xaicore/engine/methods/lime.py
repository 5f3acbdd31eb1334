"""LIME (Ribeiro, Singh and Guestrin 2016).

The draws, the kernel and the fit are those of ``lime_image.LimeImageExplainer``. Only the masking is
ours, since the package takes three bands only and builds each sample in a Python loop.
"""

from collections.abc import Iterator

import numpy as np
from lime.lime_base import LimeBase
from sklearn.metrics import pairwise_distances

from xaicore.catalog import Options
from xaicore.data.regions import superpixels
from xaicore.engine.subject import Subject
from xaicore.records import Attribution, LimeFit

_KERNEL_WIDTH = 0.25
_CHUNK = 256


def draw(segments: int, samples: int, seed: int) -> np.ndarray:
    """samples×segments of 0 and 1: which segments stay. The first row is the whole image."""
    state = np.random.RandomState(seed)
    state.randint(0, 1000)  # the package spends its first draw on its segmenter's seed
    rows = state.randint(0, 2, samples * segments).reshape(samples, segments)
    rows[0] = 1
    return rows


def ask(subject: Subject, labels: np.ndarray, rows: np.ndarray, fill: np.ndarray | None = None) -> np.ndarray:
    chunks = np.split(rows.astype(bool), range(_CHUNK, len(rows), _CHUNK))
    return np.concatenate([subject.logits(np.take(chunk, labels, axis=1), fill) for chunk in chunks])


def fit(rows: np.ndarray, outputs: np.ndarray) -> LimeFit:
    """One weight for each segment, from one output for each row."""
    weights = np.zeros(rows.shape[1])
    if np.ptp(outputs) == 0:  # the fit would give rounding noise
        return LimeFit(weights, 0.0)
    distances = pairwise_distances(rows, rows[:1], metric="cosine").ravel()
    base = LimeBase(lambda distance: np.sqrt(np.exp(-(distance**2) / _KERNEL_WIDTH**2)))
    _, pairs, quality, _ = base.explain_instance_with_data(rows, outputs[:, None], distances, 0, len(weights), "none")
    for segment, weight in pairs:
        weights[segment] = weight
    return LimeFit(weights, float(quality))


def explain(subject: Subject, settings: Options, seed: int) -> Iterator[Attribution]:
    labels = superpixels(subject.image(), "slic", settings["segments"])
    areas = np.bincount(labels.ravel())
    rows = draw(len(areas), settings["samples"], seed)
    logits = np.empty(0)
    while len(logits) < len(rows):
        more = rows[len(logits) : max(32, 2 * len(logits))]
        logits = np.concatenate([logits, ask(subject, labels, more)[:, subject.target]])
        yield Attribution((fit(rows[: len(logits)], logits).weights / areas)[labels])
