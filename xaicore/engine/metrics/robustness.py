"""Max-Sensitivity (Yeh et al. 2019), with Quantus's noise and norms.

Quantus's own loop would draw the noise anew for each method and seed, and explain one noisy copy at a time.
"""

from functools import partial
from typing import Any

import numpy as np

from xaicore.catalog.metrics import RobustnessSettings
from xaicore.engine import jobs
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.global_seeds import seeded
from xaicore.engine.metrics.library import quantus
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.identity.seeds import seed_for
from xaicore.records import Score


def _noisy_copies(image: ForwardCache, metric: Any, draws: int, key: str | int) -> list[ForwardCache]:
    values = image.array.reshape(1, -1)
    every_index = np.arange(values.size)[None]
    copies = []
    with seeded(seed_for(key, "robustness"), image.x.device):
        for _ in range(draws):
            noisy = metric.perturb_func(arr=values, indices=every_index)
            copies.append(ForwardCache(image.x.new_tensor(noisy).view_as(image.x), image.watch))
    return copies


def score(tested: MapUnderTest, settings: RobustnessSettings) -> Score:
    if not tested.map.any():
        return Score(None, "The map is zero everywhere, so a change cannot be set against its size.")
    metric: Any = quantus.MaxSensitivity(lower_bound=settings.noise, disable_warnings=True)
    image = tested.output.image
    make_copies = partial(_noisy_copies, image, metric, settings.draws, tested.key)
    copies = image.once(("noisy", tested.key, settings), make_copies)
    original = tested.map.reshape(1, -1)

    def change(draw: int) -> float:
        repeat = draw + 1  # repeat 0 made the original map
        perturbed = tested.with_noise(copies[draw], repeat).reshape(1, -1)
        difference = metric.similarity_func(a=original, b=perturbed)
        return metric.norm_numerator(a=difference)[0]

    largest_change = max(jobs.each(change, range(settings.draws)))
    return Score(float(largest_change / metric.norm_denominator(a=original)[0]))
