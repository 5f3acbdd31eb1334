"""Random partitions of an image, drawn on a coarse lattice of its pixels."""

from typing import NamedTuple

import numpy as np

from xaicore.engine.masks import Shared
from xaicore.sizes import Size

LATTICE_SIDE = 56
"""The most points that the lattice has along a side."""
_USUAL_CELLS = range(12, 32)
"""The numbers of cells that a partition may have, unless it is coarse."""
_MOST_SPARE_COARSE_CELLS = 4
"""A coarse partition has one cell for each part, and up to so many more."""


class Lattice(NamedTuple):
    size: Size
    point_of_pixel: Shared
    """H×W: the flat index of the lattice point that each pixel belongs to."""


def lattice_for(image: Size) -> Lattice:
    scale = min(1, LATTICE_SIDE / max(image))
    size = Size(max(2, round(image.height * scale)), max(2, round(image.width * scale)))
    rows = np.arange(image.height) * size.height // image.height
    columns = np.arange(image.width) * size.width // image.width
    return Lattice(size, Shared(rows[:, None] * size.width + columns))


def random_partition(density: np.ndarray, parts: int, coarse: bool, rng: np.random.Generator) -> np.ndarray:
    """Return the part of each lattice point, flattened. A part is a random set of Voronoi cells.

    ``density`` has a positive value for each lattice point. The cells are smaller where it is higher.
    """
    cell_counts = range(parts, parts + _MOST_SPARE_COARSE_CELLS + 1) if coarse else _USUAL_CELLS
    cells = int(rng.integers(cell_counts.start, cell_counts.stop))
    cell_of_point = _voronoi_cells(density, cells, rng)
    part_of_cell = rng.permutation(cells) % parts
    return part_of_cell[cell_of_point].ravel()


def _voronoi_cells(density: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw so many centres from the density, and return the index of the nearest one for each lattice point."""
    centres = rng.choice(density.size, count, p=density.ravel() / density.sum())
    centre_rows, centre_columns = np.unravel_index(centres, density.shape)
    centre_y = centre_rows + rng.uniform(-0.5, 0.5, count)
    centre_x = centre_columns + rng.uniform(-0.5, 0.5, count)
    height, width = density.shape
    y = np.arange(height)[:, None, None]
    x = np.arange(width)[None, :, None]
    squared_distances = np.square(y - centre_y) + np.square(x - centre_x)
    return squared_distances.argmin(axis=2)
