"""What computed a study. No name or path of the machine is recorded."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

import torch

_PACKAGES = ("xaibench", "torch", "timm", "captum", "quantus", "lime", "scikit-image", "numpy")


def describe(device: torch.device) -> dict[str, str]:
    processor = f"{platform.machine()} CPU" if device.type == "cpu" else device.type
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else processor,
        "system": platform.system(),
        "python": platform.python_version(),
        **{name: version(name) for name in _PACKAGES},
    }
