"""A map at the resolution at which an eye reads it. The two tests score it so, and the pages show it so."""

import numpy as np
from scipy import fft

WIDTH = 1 / 16
"""The Gaussian's deviation, as a share of the side."""


def smoothed(values: np.ndarray) -> np.ndarray:
    """Blur an H×W map with a Gaussian. The map is mirrored at its edges, so its sum is kept."""
    # The time of a cosine transform, unlike that of a convolution, does not grow with the Gaussian's width.
    height, width = values.shape
    gains = np.outer(_gains(height), _gains(width))
    return fft.idctn(fft.dctn(values.astype(np.float64)) * gains)


def _gains(side: int) -> np.ndarray:
    """Return the factor by which the Gaussian scales each frequency along one side."""
    return np.exp(-0.5 * (np.pi * WIDTH * np.arange(side)) ** 2)
