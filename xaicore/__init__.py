"""XAI Bench's library: ``explain`` an image with any torch classifier, and ``score`` the explanation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from xaicore.errors import UserError
from xaicore.records import Explanation, Score

if TYPE_CHECKING:
    from xaicore.engine.api import explain, score

__all__ = ["Explanation", "Score", "UserError", "explain", "score"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that browsing results does not import torch.
    if name in ("explain", "score"):
        return getattr(import_module("xaicore.engine.api"), name)
    raise AttributeError(f"module 'xaicore' has no attribute {name!r}")
