"""Which device runs the model, and what that device can do."""

import platform
from collections.abc import Sequence
from functools import cache

import torch
from filelock import FileLock, Timeout

from xaicore.config import cache_folder
from xaicore.engine.process_settings import exact, expect_images, tune_process
from xaicore.errors import UserError, brief

__all__ = ["batch_size", "claim", "exact", "expect_images", "has_half", "is_out_of_memory", "pick", "tune_process"]

_BYTES_PER_PIXEL = 1500
"""What a forward pass of the larger backbones holds at its peak."""
_BYTES_PER_VALUE = 40
"""What each band of a pixel adds, for the input and for filling its hidden parts."""
_CPU_BATCH_BYTES = 640 << 20
"""Larger batches only fall out of the processor's cache."""
_SMALLEST_BATCH = 2
_LARGEST_CPU_BATCH = 64
_LARGEST_CUDA_BATCH = 512
_FIRST_CUDA_CAPABILITY_WITH_HALF = 7
_OUT_OF_MEMORY_WORDS = ("out of memory", "can't allocate memory", "not enough memory")
"""MPS and the CPU raise a plain RuntimeError, so only its words tell. The last are those of Windows."""


def _fastest_listed() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def _checked(name: str) -> torch.device:
    device = torch.device(name.lower())
    # A card that this build of torch has no code for is listed, and fails only when it computes.
    (torch.ones(1, device=device) + 1).item()
    return device


def pick(name: str = "auto") -> torch.device:
    """Return the named device once it has proved to work. ``auto`` takes the fastest, and falls back on the CPU."""
    wanted = _fastest_listed() if name == "auto" else name
    try:
        return _checked(wanted)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = brief(error)
        if name != "auto":
            raise UserError(f"The device '{name}' cannot be used here ({cause}). Try --device cpu.") from error
        print(f"This build of torch cannot use the graphics card ({cause}), so the CPU does the work.", flush=True)
        return torch.device("cpu")


@cache
def claim(name: str) -> tuple[torch.device, object]:
    """Return a worker's device, and the lock that holds its claim, if any.

    Of several GPUs, the worker gets one that the fewest other workers on this machine have.
    """
    device = pick(name)
    if device.type != "cuda" or device.index is not None or torch.cuda.device_count() < 2:
        return device, None
    folder = cache_folder() / "gpus"
    folder.mkdir(parents=True, exist_ok=True)
    slot = 0
    while True:
        lock = FileLock(folder / f"{platform.node()}-{slot}.lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            slot += 1
        else:
            return torch.device("cuda", slot % torch.cuda.device_count()), lock


def batch_size(device: torch.device, shape: Sequence[int]) -> int:
    """Guess how many C×H×W images fit in one pass. ``Backbone.in_batches`` halves that if memory runs out."""
    bands, height, width = shape
    image_bytes = height * width * (_BYTES_PER_PIXEL + _BYTES_PER_VALUE * bands)
    if device.type == "cuda":
        free_bytes, _ = torch.cuda.mem_get_info(device)
        return max(_SMALLEST_BATCH, min(_LARGEST_CUDA_BATCH, free_bytes // (2 * image_bytes)))
    on_cpu = max(_SMALLEST_BATCH, min(_LARGEST_CPU_BATCH, _CPU_BATCH_BYTES // image_bytes))
    return 2 * on_cpu if device.type == "mps" else on_cpu


def has_half(device: torch.device) -> bool:
    """Say whether 16-bit passes are faster than full ones. Elsewhere they are emulated, and many times slower."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return major >= _FIRST_CUDA_CAPABILITY_WITH_HALF
    return device.type == "mps" or torch.cpu._is_avx512_bf16_supported()


def is_out_of_memory(error: RuntimeError) -> bool:
    return any(words in str(error) for words in _OUT_OF_MEMORY_WORDS)
