"""Pictures with their words and a legend, by matplotlib."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from xaicore.data.smoothing import smoothed
from xaicore.drawing import pictures

_PANEL_INCHES = 2.6


def show(axes: Axes, picture: np.ndarray, title: str) -> None:
    axes.imshow(picture)
    axes.set_title(title, parse_math=False, fontsize=11, wrap=True)
    axes.set_axis_off()


def legend(axes: Axes | list[Axes], **placing: float) -> None:
    """Put the heatmap's colour bar under the axes. ``placing`` goes to matplotlib's ``colorbar``."""
    colours = np.array([pictures.AGAINST, pictures.NEUTRAL, pictures.FOR]) / 255
    scale = ScalarMappable(Normalize(-1, 1), LinearSegmentedColormap.from_list("evidence", colours))
    first_axes = axes[0] if isinstance(axes, list) else axes
    placing = {"shrink": 0.7, "pad": 0.03} | placing
    bar = first_axes.figure.colorbar(scale, ax=axes, location="bottom", **placing)  # type: ignore[arg-type]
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


def labelled(headline: str, panels: Sequence[tuple[np.ndarray, str, str]], notes: Sequence[str]) -> bytes:
    """Return a PNG of a headline, a grid of (picture, title, caption) panels with the legend, and notes."""
    columns = min(5, max(3, len(panels)))
    rows = math.ceil(len(panels) / columns)
    headline_lines = textwrap.wrap(headline, 23 * columns)
    note_lines = [line for note in notes for line in textwrap.wrap(note, 32 * columns)]

    # The heights are in inches.
    headline_height = 0.27 * len(headline_lines) + 0.15
    grid_height = rows * (_PANEL_INCHES + 0.7) + 0.6
    notes_height = 0.2 * len(note_lines) + 0.15
    heights = [headline_height, grid_height, notes_height]
    figure = Figure((_PANEL_INCHES * columns, sum(heights)), layout="constrained")
    top, middle, bottom = figure.subfigures(3, height_ratios=heights)  # type: ignore[misc]
    top.text(0.01, 0.9, "\n".join(headline_lines), fontsize=14, va="top", parse_math=False)
    bottom.text(0.01, 0.9, "\n".join(note_lines), fontsize=10, va="top", parse_math=False)

    grid = list(middle.subplots(rows, columns, squeeze=False).flat)
    for axes in grid:
        axes.set_axis_off()
    for axes, (picture, title, caption) in zip(grid, panels, strict=False):
        show(axes, picture, title)
        wrapped = textwrap.fill(caption, 36)
        axes.text(0, -0.03, wrapped, transform=axes.transAxes, va="top", fontsize=9, parse_math=False)
    legend(grid, shrink=0.35, aspect=30)
    return png(figure)


def png_of(draw: Callable[[Axes], None]) -> bytes:
    """Return a PNG of what ``draw`` puts on one pair of axes."""
    figure = Figure((4, 4.6), layout="constrained")
    draw(figure.subplots())
    return png(figure)
