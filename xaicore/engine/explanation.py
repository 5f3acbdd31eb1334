"""What ``xaicore.explain`` returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from xaicore import catalog
from xaicore.records import Attribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _no_picture() -> None:
    return None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Explanation(Attribution):
    """An attribution, with all that it takes to score it, show it or make it again."""

    method: str
    target: int
    model_calls: int
    seconds: float
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    label: str = ""
    """The class's name."""
    probability: float = float("nan")
    multi_label: bool = False
    picture: Callable[[], np.ndarray | None] = _no_picture
    """It returns the image as the model saw it, for drawing."""
    baselines: Sequence[Any] = ()

    @property
    def layer(self) -> str | None:
        """The layer that a CAM was told to read."""
        return self.settings.get("layer")

    @property
    def _class_and_probability(self) -> str:
        return f"{self.label or self.target} ({self.probability:.0%})"

    def __repr__(self) -> str:
        return f"<Explanation of {self._class_and_probability} by {self.method}>"

    def _draw(self, axes: "Axes") -> None:
        from xaicore.drawing import sheets

        title = f"{catalog.label(self.method)}: {self._class_and_probability}"
        sheets.overlay(axes, self.map, self.picture(), title, self.mask)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the map over the image, with a legend, on a new matplotlib figure or on ``ax``."""
        from matplotlib import pyplot

        axes = ax
        if axes is None:
            _, axes = pyplot.subplots(figsize=(4, 4.6), layout="constrained")
        self._draw(axes)
        figure: Any = axes.figure
        # A notebook would show the figure twice: once as the value returned, and once for being left open.
        if ax is None and "inline" in pyplot.get_backend():
            pyplot.close(figure)
        return figure

    def _repr_png_(self) -> bytes:
        from xaicore.drawing import sheets

        return sheets.png_of(self._draw)
