"""Settings that hold for the whole process: cuDNN's precision, and how the C allocator keeps freed memory."""

import ctypes
import platform
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import torch

# The options of glibc's mallopt, as malloc.h numbers them.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_USUAL_HEAP_BLOCK_BYTES = 1 << 30
_LARGE_IMAGE_BYTES = 8 << 20
_FLOAT32_BYTES = 4
_TUNED = threading.Event()


@contextmanager
def exact() -> Iterator[None]:
    """Make cuDNN deterministic, and have it convolve in full precision.

    Left alone, CUDA convolves in TF32, which keeps three digits, and scores would differ between devices.
    """
    cudnn: Any = torch.backends.cudnn
    # Only the newer setting can always be read, and only the older one be set without breaking ``cudnn.flags``.
    used_tf32 = cudnn.conv.fp32_precision == "tf32"
    was_deterministic = cudnn.deterministic
    if used_tf32:
        cudnn.allow_tf32 = False
    cudnn.deterministic = True
    try:
        yield
    finally:
        if used_tf32:
            cudnn.allow_tf32 = True
        cudnn.deterministic = was_deterministic


def tune_process() -> None:
    """Set the process up for one of our own commands. The Python API leaves the caller's process alone."""
    # So that a visitor's thread which leaves ``exact`` changes nothing for another.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    _TUNED.set()
    _keep_in_heap(_USUAL_HEAP_BLOCK_BYTES)


def expect_images(shape: Sequence[int]) -> None:
    """Keep only small blocks in the heap if C×H×W images are very large. Their copies would leave gigabytes of gaps."""
    if _FLOAT32_BYTES * prod(shape) > _LARGE_IMAGE_BYTES:
        _keep_in_heap(_LARGE_IMAGE_BYTES // 2)


def _keep_in_heap(block_bytes: int) -> None:
    """Have glibc reuse freed blocks up to that size. Mapping activations afresh for each layer costs up to a third."""
    if _TUNED.is_set() and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, block_bytes)
        libc.mallopt(_M_MMAP_THRESHOLD, block_bytes)
