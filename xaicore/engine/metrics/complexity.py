"""Sparseness (Chalasani et al. 2020), by Quantus: the Gini index of the absolute map."""

import numpy as np

from xaicore.catalog import Options
from xaicore.engine.metrics.case import Case
from xaicore.engine.metrics.library import quantus
from xaicore.records import Score


def score(case: Case, settings: Options) -> Score:
    # Quantus adds 1e-7 to every pixel, which would swamp a map in logits a pixel.
    sizes = np.abs(case.map)[None] / np.abs(case.map).max() * 1e9
    return Score(float(quantus.Sparseness(disable_warnings=True).evaluate_batch(x_batch=sizes, a_batch=sizes)[0]))
