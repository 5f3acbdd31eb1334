"""``precompute.check``, ``repair``, ``audit`` and ``run``, each of a ``precompute.Study(data=..., model=...)``."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from xaicore.config import Study

if TYPE_CHECKING:
    from precompute.commands import audit, check, repair, run

__all__ = ["Study", "audit", "check", "repair", "run"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that opening the dashboard does not import torch.
    if name in __all__:
        return getattr(import_module("precompute.commands"), name)
    raise AttributeError(f"module 'precompute' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
