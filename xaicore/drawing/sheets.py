"""A map with its title and a legend on matplotlib's axes, for notebooks."""

import io
import warnings
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from xaicore.data.smoothing import smoothed
from xaicore.drawing import pictures


def show(axes: Axes, picture: np.ndarray, title: str) -> None:
    axes.imshow(picture)
    axes.set_title(title, parse_math=False, fontsize=11, wrap=True)
    axes.set_axis_off()


def legend(axes: Axes) -> None:
    """Put the heatmap's colour bar under the axes."""
    colours = np.array([pictures.AGAINST, pictures.NEUTRAL, pictures.FOR]) / 255
    scale = ScalarMappable(Normalize(-1, 1), LinearSegmentedColormap.from_list("evidence", colours))
    bar = axes.figure.colorbar(scale, ax=axes, location="bottom", shrink=0.7, pad=0.03)
    bar.set_ticks([-1, 0, 1], labels=["speaks against", "neither", "speaks for"])


def overlay(axes: Axes, values: np.ndarray, under: np.ndarray | None, title: str, region: np.ndarray | None) -> None:
    """Draw an H×W map, smoothed, over a picture, with a legend and the outline of any region."""
    drawn = pictures.heatmap(smoothed(values), under)
    if region is not None:
        drawn = pictures.outlined(drawn, region, colour=pictures.INK)
    show(axes, drawn, title)
    legend(axes)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a letter that the font lacks shows as a box
        figure.savefig(buffer, format="png", dpi=100, facecolor="white")
    return buffer.getvalue()


def png_of(draw: Callable[[Axes], None]) -> bytes:
    """Return a PNG of what ``draw`` puts on one pair of axes."""
    figure = Figure((4, 4.6), layout="constrained")
    draw(figure.subplots())
    return png(figure)
