"""A map at the resolution at which an eye reads it. The two tests score it so, and the pages show it so."""

import numpy as np
from scipy import fft

WIDTH = 1 / 16
"""The Gaussian's deviation, as a share of the side."""


def smoothed(values: np.ndarray) -> np.ndarray:
    """Mirrored at the edges, so the sum is kept. By cosine transform, whose time does not grow with the width."""
    down, across = (np.exp(-0.5 * (np.pi * WIDTH * np.arange(side)) ** 2) for side in values.shape)
    return fft.idctn(fft.dctn(values.astype(np.float64)) * np.outer(down, across))
