"""A held-out image as a model sees it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    label: int
    key: str
    """The key of the image's random draws."""
    pixels: np.ndarray | None
    """Framed H×W×C pixels, or None if a results file left them out."""
    region: np.ndarray | None = None
    """H×W bool, where the dataset gives a mask or a box."""
