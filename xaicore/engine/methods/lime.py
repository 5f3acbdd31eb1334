"""LIME (Ribeiro, Singh and Guestrin 2016).

The draws, the kernel and the fit are those of ``lime_image.LimeImageExplainer``. Only the masking is
ours, since the package takes three bands only and builds each sample in a Python loop.
"""

from collections.abc import Iterator

import numpy as np
from lime.lime_base import LimeBase

from xaicore.catalog.methods import SuperpixelSettings
from xaicore.engine.masks import Fill, Segments, Shared
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution, LimeFit

_KERNEL_WIDTH = 0.25
_FIRST = 32  # samples behind the first map that someone waits for


def draw(segments: int, samples: int, seed: int) -> np.ndarray:
    """samples×segments of 0 and 1: which segments stay. The first row is the whole image."""
    state = np.random.RandomState(seed)
    state.randint(0, 1000)  # the package spends its first draw on its segmenter's seed
    rows = state.randint(0, 2, samples * segments).reshape(samples, segments)
    rows[0] = 1
    return rows


def fit(rows: np.ndarray, outputs: np.ndarray) -> LimeFit:
    """One weight for each segment, from one output for each row."""
    weights = np.zeros(rows.shape[1])
    if np.ptp(outputs) == 0:  # the fit would give rounding noise
        return LimeFit(weights, 0.0)
    distances = 1 - np.sqrt(rows.mean(axis=1))  # the cosine distance from the whole image
    base = LimeBase(lambda distance: np.sqrt(np.exp(-(distance**2) / _KERNEL_WIDTH**2)))
    _, pairs, quality, _ = base.explain_instance_with_data(rows, outputs[:, None], distances, 0, len(weights), "none")
    for segment, weight in pairs:
        weights[segment] = weight
    return LimeFit(weights, float(quality))


def sample(
    output: TargetOutput, segments: Shared, samples: int, seed: int, fill: Fill = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Draw the samples and ask the model. Give the rows so far with their logits, in steps if someone watches."""
    rows = draw(int(segments.values.max()) + 1, samples, seed)
    answered: list[np.ndarray] = []
    done = 0
    while done < len(rows):
        end = max(_FIRST, 2 * done) if output.watched else len(rows)
        answered.append(output.logits(Segments(rows[done:end] == 1, segments, fill)))
        done = min(end, len(rows))
        yield rows[:done], np.concatenate(answered)


def explain(output: TargetOutput, settings: SuperpixelSettings, seed: int) -> Iterator[Attribution]:
    labels = output.superpixels(settings.segments)
    areas = np.bincount(labels.values.ravel())
    for rows, logits in sample(output, labels, settings.samples, seed):
        weights = fit(rows, logits[:, output.column]).weights
        yield Attribution((weights / areas)[labels.values])
