"""Sparseness (Chalasani et al. 2020), by Quantus: the Gini index of the absolute map."""

import numpy as np

from xaicore.catalog import TypedSettings
from xaicore.engine.metrics.library import quantus
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.records import Score

_PEAK = 1e9
"""The map is scaled up to this. Quantus adds 1e-7 to every pixel, which would swamp a map in logits per pixel."""


def score(tested: MapUnderTest, settings: TypedSettings) -> Score:
    magnitudes = np.abs(tested.map)
    batch = magnitudes[None] / magnitudes.max() * _PEAK
    (gini_index,) = quantus.Sparseness(disable_warnings=True).evaluate_batch(x_batch=batch, a_batch=batch)
    return Score(float(gini_index))
