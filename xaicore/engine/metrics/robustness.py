"""Max-Sensitivity (Yeh et al. 2019), by Quantus."""

from itertools import count
from typing import Any

import numpy as np

from xaicore.catalog import Options
from xaicore.draws import seed_for
from xaicore.engine.metrics.case import Case
from xaicore.engine.metrics.library import quantus
from xaicore.engine.seeding import seeded
from xaicore.records import Score


def score(case: Case, settings: Options) -> Score:
    if not case.map.any():
        return Score(None, "The map is zero everywhere, so a change cannot be set against its size.")
    metric: Any = quantus.MaxSensitivity(
        nr_samples=settings["draws"], lower_bound=settings["noise"], normalise=False, disable_warnings=True
    )
    repeats = count(1)
    # In place of Quantus's own, which raises on a valid map that is flat or all negative.
    metric.explain_batch = lambda model, noisy, targets: case.with_noise(noisy[0], next(repeats))[None]
    with seeded(seed_for(case.key, "robustness"), case.subject.x.device):
        values = metric.evaluate_batch(
            model=None, x_batch=case.subject.image()[None], y_batch=np.zeros(1, int), a_batch=case.map[None]
        )
    return Score(float(values[0]))
