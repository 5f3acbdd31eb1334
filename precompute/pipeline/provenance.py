"""What computed a study. No name or path of the machine is recorded."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

import torch

_PACKAGES = ("xaibench", "torch", "timm", "captum", "quantus", "lime", "scikit-image", "numpy")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def describe(device: torch.device) -> dict[str, str]:
    """Return the date, the kind of processor and the versions."""
    if device.type == "cuda":
        processor = torch.cuda.get_device_name(device)
    else:
        processor = f"{platform.machine()} CPU" if device.type == "cpu" else device.type
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "device": processor,
        "system": platform.system(),
        "python": platform.python_version(),
        **_versions(),
    }
