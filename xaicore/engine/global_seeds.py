"""Seeding the global random generators, from which Captum, Quantus and users' own methods draw."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


class _States(NamedTuple):
    python: Any
    numpy: Any
    torch_cpu: Tensor
    accelerator: Tensor | None


@dataclass
class _Outside:
    """The states that the generators have for all code outside a ``seeded`` block."""

    device: torch.device
    states: _States


_LOCK = threading.RLock()
_OUTSIDE: ContextVar[_Outside | None] = ContextVar("outside", default=None)
"""It belongs to the outermost ``seeded`` block of the current job, and is None outside any."""


def _get_states(device: torch.device) -> _States:
    accelerator = None
    if device.type != "cpu":
        accelerator = torch.get_device_module(device.type).get_rng_state(device)
    return _States(
        python=random.getstate(),
        numpy=np.random.get_state(),
        torch_cpu=torch.get_rng_state(),
        accelerator=accelerator,
    )


def _set_states(device: torch.device, states: _States) -> None:
    random.setstate(states.python)
    np.random.set_state(states.numpy)
    torch.set_rng_state(states.torch_cpu)
    if device.type != "cpu":
        torch.get_device_module(device.type).set_rng_state(states.accelerator, device)


def _seed_all(seed: int, device: torch.device) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type != "cpu":
        torch.get_device_module(device.type).manual_seed(seed)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, keep other visitors' threads off them, and restore them afterwards."""
    with _LOCK:
        outside = _Outside(device, _get_states(device))
        outermost = _OUTSIDE.get() or outside
        token = _OUTSIDE.set(outermost)
        _seed_all(seed, device)
        try:
            yield
        finally:
            _set_states(device, outside.states)
            _OUTSIDE.reset(token)


@contextmanager
def set_aside() -> Iterator[None]:
    """Put a seeded job's states aside while it waits, so that other jobs find the generators as if it were absent."""
    outside = _OUTSIDE.get()
    if outside is None:
        yield
        return
    own_states = _get_states(outside.device)
    _set_states(outside.device, outside.states)
    try:
        yield
    finally:
        outside.states = _get_states(outside.device)  # other jobs may have drawn meanwhile
        _set_states(outside.device, own_states)
