"""Pasted pictures with their maps: the picture of the test on Findings and in the report, and in the Gallery."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from markupsafe import Markup

from xaicore import catalog, drawing
from xaicore.data.smoothing import smoothed
from xaicore.records import Composite, StoredStudy
from xaicore.store.reader import SHIPPED, Results
from xaicore.ui.content import markup, wording
from xaicore.verdict.analysis import Analysis, analyse


@dataclass(frozen=True, eq=False)
class CompositeExhibit:
    study: StoredStudy
    pasted: Composite
    picture: np.ndarray
    pieces: np.ndarray
    maps: dict[tuple[str, int], np.ndarray]
    """By method and piece."""

    @property
    def methods(self) -> list[str]:
        return catalog.in_order({method for method, _ in self.maps})

    def class_of(self, piece: int) -> str:
        return self.study.classifier.classes[self.pasted.classes[piece]]

    def piece(self, piece: int) -> Markup:
        drawn = drawing.outlined(self.picture, self.pieces == piece + 1)
        return markup.figure(drawn, f"Cause of “{self.class_of(piece)}”")

    def heatmap(self, method: str, piece: int, opacity: float = drawing.OPACITY, smooth: bool = True) -> np.ndarray:
        """With the piece that it should be hottest on outlined."""
        values = self.maps[method, piece]
        drawn = drawing.heatmap(smoothed(values) if smooth else values, self.picture, opacity)
        return drawing.outlined(drawn, self.pieces == piece + 1, colour=drawing.INK)

    def outcome(self, method: str, piece: int) -> str:
        """In a word, how much of the map's hottest part lies in the piece."""
        values, own = smoothed(self.maps[method, piece]), self.pieces == piece + 1
        inside = own[values >= np.sort(values, axis=None)[-max(1, own.sum() // 4)]].mean()
        return "Found it" if inside >= 2 / 3 else "Partly found it" if inside >= 1 / 3 else "Missed it"

    def row(
        self, piece: int, methods: Sequence[str], opacity: float = drawing.OPACITY, smooth: bool = True
    ) -> list[Markup]:
        maps = (
            markup.figure(
                self.heatmap(name, piece, opacity, smooth), markup.method_entry(name), [self.outcome(name, piece)]
            )
            for name in methods
        )
        return [self.piece(piece), *maps]


def exhibit(results: Results, study: StoredStudy, image: str, bands: Sequence[int] = ()) -> CompositeExhibit | None:
    pasted, maps = results.composites(study.classifier.id, image).get(image), results.composite_maps(study.id, image)
    if pasted is None or pasted.pixels is None or pasted.pieces is None or not maps:
        return None
    picture = drawing.picture(pasted.pixels, study.classifier.preprocessor.display, bands)
    return CompositeExhibit(study, pasted, picture, pasted.pieces, {(row.method, row.piece): row.map for row in maps})


def _typical(results: Results, analysis: Analysis) -> tuple[CompositeExhibit, list[str]] | None:
    """The best and the worst method, on the picture where both come nearest their mean ``cause``."""
    if (found := analysis.recommendation) is None:
        return None
    order = [name for name in found.statuses if found.pictures(name)]
    pair = list(dict.fromkeys([*(found.to_use or order)[:1], *order[-1:], "edges"]))[:2]
    scores = [analysis.scores.by_image(name, "cause") if name in found.methods else {} for name in pair]
    means = [np.mean(list(each.values()) or 0) for each in scores]
    images = [image for image in results.composites_shown(analysis.study) if all(image in each for each in scores)]
    for image in sorted(images, key=lambda i: sum((each[i] - m) ** 2 for each, m in zip(scores, means, strict=True))):
        if (shown := exhibit(results, analysis.study, image)) and set(pair) <= set(shown.methods):
            return shown, pair
    return None


def _drawn(shown: CompositeExhibit, pair: list[str], before: str, after: str) -> Markup:
    parts = [part for piece in (0, 1) for part in shown.row(piece, pair)]
    how = f"{before} two pieces, and checked that each causes its class. A good map is reddest inside the outline."
    below = f"Red is evidence for the class, and blue against. {after}"
    return markup.paragraph(how, "note") + markup.figures(parts, "test") + markup.paragraph(below, "note")


@cache
def _illustration() -> Markup:
    with Results(SHIPPED) as shipped:
        for study in (study for study in shipped.studies(scored=True) if shipped.composites_shown(study)):
            if typical := _typical(shipped, analyse(shipped, study)):
                source = wording.classifier_name(study.classifier)
                after = f"This is from {source}, as the study's own pictures are not included."
                return _drawn(*typical, "An illustration, on a generated scene: we pasted", after)
    return Markup()


def picture_of_the_test(results: Results, analysis: Analysis, images: bool = True) -> Markup:
    """From the study itself if its pictures may and can be shown, else from the shipped generated scenes."""
    if images and (typical := _typical(results, analysis)):
        return _drawn(*typical, "We pasted", "This is the most typical picture for the best and the worst method.")
    return _illustration()
