"""XAI Bench's library: ``load`` a classifier, ``explain`` an image with it, and ``score`` the explanation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from xaicore.errors import UserError

if TYPE_CHECKING:
    from xaicore.api import Explanation, Model, Score, cue_transform, explain, load, score

__all__ = ["Explanation", "Model", "Score", "UserError", "cue_transform", "explain", "load", "score"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that browsing results does not import torch.
    if name in __all__:
        return getattr(import_module("xaicore.api"), name)
    raise AttributeError(f"module 'xaicore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
