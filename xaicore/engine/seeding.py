"""Captum, Quantus and people's own methods draw from the global generators."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch

_LOCK = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, keep other visitors' threads off them, and restore them after."""
    own = None if device.type == "cpu" else torch.get_device_module(device.type)
    with _LOCK:
        before = random.getstate(), np.random.get_state(), torch.get_rng_state(), own and own.get_rng_state(device)
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if own:
            with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
                own.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
            torch.set_rng_state(before[2])
            if own:
                own.set_rng_state(before[3], device)
