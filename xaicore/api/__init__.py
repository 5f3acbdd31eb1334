"""``xaicore.load``, ``xaicore.explain`` and ``xaicore.score``."""

from xaicore.api.explaining import explain
from xaicore.api.loading import load
from xaicore.api.scoring import score
from xaicore.engine.explanation import Explanation
from xaicore.models.model import Model
from xaicore.records import Score
from xaicore.repair.transform import cue_transform

__all__ = ["Explanation", "Model", "Score", "cue_transform", "explain", "load", "score"]
