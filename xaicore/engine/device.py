"""Where the model runs, and how much of it at a time."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from xaicore.errors import UserError

_BYTES_A_PIXEL = 1500  # what a forward pass of the larger backbones holds at its peak


def pick(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"The device '{name}' cannot be used here. Try --device auto, or cpu.") from error
    return device


def batch_size(device: torch.device, pixels: int) -> int:
    """A first guess. ``Backbone.in_batches`` halves it if memory runs out."""
    if device.type == "cuda":
        return max(2, min(512, torch.cuda.mem_get_info(device)[0] // (2 * _BYTES_A_PIXEL * pixels)))
    # On a CPU, larger batches only fall out of the cache.
    return max(8, min(64, 32 * 96 * 96 // pixels)) * (2 if device.type == "mps" else 1)


def is_out_of_memory(error: RuntimeError) -> bool:
    # MPS and the CPU raise a plain RuntimeError.
    return any(words in str(error) for words in ("out of memory", "can't allocate memory"))


@contextmanager
def exact() -> Iterator[None]:
    """Left alone, CUDA convolves in TF32, which keeps three digits, and scores would differ between devices."""
    cudnn: Any = torch.backends.cudnn
    # Only the newer setting can always be read, and only the older one be set without breaking ``cudnn.flags``.
    rounds, deterministic = cudnn.conv.fp32_precision == "tf32", cudnn.deterministic
    if rounds:
        cudnn.allow_tf32 = False
    cudnn.deterministic = True
    try:
        yield
    finally:
        if rounds:
            cudnn.allow_tf32 = True
        cudnn.deterministic = deterministic


def tune_process() -> None:
    """Process-wide settings, for our own commands. The Python API leaves the caller's process alone."""
    # So that a visitor's thread which leaves ``exact`` changes nothing for another.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    if platform.libc_ver()[0] == "glibc":
        # Keep freed activations in the heap. Mapping them afresh for each layer costs up to a third.
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 30)
