"""Importing Quantus in a way that also works on a server without libGL."""

import sys
import types

try:
    import cv2  # noqa: F401
except ImportError:
    # Quantus installs OpenCV's GUI build, which fails without libGL, for perturbations that we never use.
    sys.modules["cv2"] = types.ModuleType("cv2")

import quantus
from quantus.functions.similarity_func import correlation_pearson

__all__ = ["correlation_pearson", "quantus"]
