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
"""This is the lime package's default for images."""
_FIRST_SAMPLES = 32
"""The first map that someone waits for rests on so many samples. Each later one has twice as many as the last."""


def _draw(segments: int, samples: int, seed: int) -> np.ndarray:
    """Return samples×segments values, 1 where a segment stays and else 0. The first row is the whole image."""
    random_state = np.random.RandomState(seed)
    random_state.randint(0, 1000)  # the package spends its first draw on its segmenter's seed
    rows = random_state.randint(0, 2, samples * segments).reshape(samples, segments)
    rows[0] = 1
    return rows


def _kernel(distances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.exp(-(distances**2) / _KERNEL_WIDTH**2))


def fit(rows: np.ndarray, outputs: np.ndarray) -> LimeFit:
    """Fit one weight for each segment to the samples×segments ``rows`` and the model's output for each row."""
    segments = rows.shape[1]
    weights = np.zeros(segments)
    if np.ptp(outputs) == 0:  # the fit would give rounding noise
        return LimeFit(weights, 0.0)
    distances = 1 - np.sqrt(rows.mean(axis=1))  # the cosine distance from the whole image
    _, segment_weights, r_squared, _ = LimeBase(_kernel).explain_instance_with_data(
        rows, outputs[:, None], distances, label=0, num_features=segments, feature_selection="none"
    )
    for segment, weight in segment_weights:
        weights[segment] = weight
    return LimeFit(weights, float(r_squared))


def sample(
    output: TargetOutput, segments: Shared, samples: int, seed: int, fill: Fill = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Draw the samples and ask the model. Yield the rows so far with their logits, in steps if someone watches."""
    segment_count = int(segments.values.max()) + 1
    rows = _draw(segment_count, samples, seed)
    logits: list[np.ndarray] = []
    done = 0
    while done < samples:
        end = max(_FIRST_SAMPLES, 2 * done) if output.watched else samples
        copies = Segments(rows[done:end] == 1, basis=segments, fill=fill)
        logits.append(output.logits(copies))
        done = min(end, samples)
        yield rows[:done], np.concatenate(logits)


def explain(output: TargetOutput, settings: SuperpixelSettings, seed: int) -> Iterator[Attribution]:
    superpixels = output.superpixels(settings.segments)
    areas = np.bincount(superpixels.values.ravel())
    for rows, logits in sample(output, superpixels, settings.samples, seed):
        weights = fit(rows, logits[:, output.column]).weights
        per_pixel = weights / areas
        yield Attribution(per_pixel[superpixels.values])
