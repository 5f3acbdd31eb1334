"""How a stored map is drawn, and its place among figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xaicore import catalog, drawing
from xaicore.content import Figure
from xaicore.data.smoothing import smoothed
from xaicore.records import Classifier


@dataclass(frozen=True, kw_only=True)
class MapStyle:
    bands: Sequence[int] = ()
    """The bands to show. Without any, the classifier's usual ones are."""
    opacity: float = drawing.OPACITY
    smooth: bool = True

    def picture(self, pixels: np.ndarray, classifier: Classifier) -> np.ndarray:
        return drawing.picture(pixels, classifier.preprocessor.display, self.bands)

    def heatmap(self, values: np.ndarray, under: np.ndarray | None) -> np.ndarray:
        return drawing.over(self.colours(values), under)

    def colours(self, values: np.ndarray) -> np.ndarray:
        return drawing.coloured(smoothed(values) if self.smooth else values, self.opacity)


USUAL_STYLE = MapStyle()


def method_figure(method: str, pixels: np.ndarray | None, lines: Sequence[str]) -> Figure:
    return Figure(pixels=pixels, title=catalog.label(method), colour=catalog.method(method).colour, lines=lines)
