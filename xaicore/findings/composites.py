"""Composites with their maps: the picture of the test beside the verdict, and those in the Gallery."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from xaicore import catalog, drawing
from xaicore.content import Block, Figure, Figures, FromImages, Section, Text
from xaicore.data.smoothing import smoothed
from xaicore.findings import names
from xaicore.findings.heatmaps import USUAL_STYLE, MapStyle, method_figure
from xaicore.records import Composite, StoredStudy
from xaicore.store.reader import SHIPPED, Results
from xaicore.verdict.analysis import Analysis, analyse

PIECES = (0, 1)

_FOUND = 2 / 3
_PARTLY_FOUND = 1 / 3
"""A map is judged by the share of its hottest pixels that lie in the piece."""
_PIECE_PIXELS_PER_HOTTEST = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class MappedComposite:
    study: StoredStudy
    composite: Composite
    picture: np.ndarray
    pieces: np.ndarray
    maps: dict[tuple[str, int], np.ndarray]
    """The maps by method and piece."""
    style: MapStyle

    @property
    def methods(self) -> list[str]:
        return catalog.in_order({method for method, _ in self.maps})

    def _mask(self, piece: int) -> np.ndarray:
        return self.pieces == piece + 1

    def heatmap(self, method: str, piece: int) -> np.ndarray:
        """Draw a map, and outline the piece that it should be hottest on."""
        heatmap = self.style.heatmap(self.maps[method, piece], self.picture)
        return drawing.outlined(heatmap, self._mask(piece), colour=drawing.INK)

    def _judgement(self, method: str, piece: int) -> str:
        values = smoothed(self.maps[method, piece])
        mask = self._mask(piece)
        hottest = max(1, mask.sum() // _PIECE_PIXELS_PER_HOTTEST)
        threshold = np.sort(values, axis=None)[-hottest]
        inside = mask[values >= threshold].mean()
        if inside >= _FOUND:
            return "Found it"
        return "Partly found it" if inside >= _PARTLY_FOUND else "Missed it"

    def row(self, piece: int, methods: Sequence[str]) -> list[Figure]:
        """Return the composite with one piece outlined, and each method's map for that piece's class."""
        class_name = self.study.classifier.classes[self.composite.classes[piece]]
        cause = Figure(pixels=drawing.outlined(self.picture, self._mask(piece)), title=f"Cause of “{class_name}”")
        maps = [method_figure(name, self.heatmap(name, piece), [self._judgement(name, piece)]) for name in methods]
        return [cause, *maps]


def load(results: Results, study: StoredStudy, host: str, style: MapStyle = USUAL_STYLE) -> MappedComposite | None:
    """Read the composite that was made from an image, if the file holds its pixels and its maps."""
    composite = results.composites(study.classifier.id, host).get(host)
    maps = results.composite_maps(study.id, host)
    if composite is None or composite.pixels is None or composite.pieces is None or not maps:
        return None
    return MappedComposite(
        study=study,
        composite=composite,
        picture=style.picture(composite.pixels, study.classifier),
        pieces=composite.pieces,
        maps={(row.method, row.piece): row.map for row in maps},
        style=style,
    )


def under_every_method(mapped: MappedComposite, hidden: Collection[str]) -> Section:
    how = (
        "Each piece is from an image of another class, and the model confirmed that it causes that class. "
        "Asked about it, a good map is reddest inside the outline."
    )
    if mapped.composite.contrast:
        how += " With only two classes, the image is first blurred until the model is undecided."
    methods = [name for name in mapped.methods if name not in hidden]

    def row(piece: int) -> list[Block]:
        return [Figures(mapped.row(piece, methods), "row")]

    rows = [FromImages(mapped.study.classifier, partial(row, piece)) for piece in PIECES]
    return Section("The same image with two known causes", [Text(how), *rows])


def _best_and_worst(analysis: Analysis) -> list[str]:
    """Return two methods to contrast. Where there is only one, the edges control stands in for the worst."""
    recommendation = analysis.recommendation
    if recommendation is None:
        return []
    scored = [name for name in recommendation.statuses if recommendation.pictures(name)]
    best = (recommendation.to_use or scored)[:1]
    worst = scored[-1:]
    return list(dict.fromkeys([*best, *worst, "edges"]))[:2]


def _typical(results: Results, analysis: Analysis) -> list[Figure]:
    """Draw the best and the worst method, on the composite where both come nearest their mean ``cause``."""
    methods = _best_and_worst(analysis)
    if not methods or not set(methods) <= set(analysis.scores.methods):
        return []
    scores = {name: analysis.scores.by_image(name, "cause") for name in methods}
    hosts = [host for host in results.composites_shown(analysis.study) if all(host in scores[name] for name in methods)]
    if not hosts:
        return []
    means = {name: np.mean(list(scores[name].values())) for name in methods}

    def distance_from_means(host: str) -> float:
        return sum((scores[name][host] - means[name]) ** 2 for name in methods)

    for host in sorted(hosts, key=distance_from_means):
        mapped = load(results, analysis.study, host)
        if mapped and set(methods) <= set(mapped.methods):
            return [figure for piece in PIECES for figure in mapped.row(piece, methods)]
    return []


def _explained(figures: Sequence[Figure], opening: str, origin: str) -> list[Block]:
    how = f"{opening} two pieces, and checked that each causes its class. A good map is reddest inside the outline."
    colours = f"Red is evidence for the class, and blue against. {origin}"
    return [Text(how, "note"), Figures(figures, "test"), Text(colours, "note")]


@cache
def _illustration() -> Sequence[Block]:
    with Results(SHIPPED) as shipped:
        for study in shipped.studies(scored=True):
            figures = _typical(shipped, analyse(shipped, study)) if shipped.composites_shown(study) else []
            if figures:
                source = names.of_classifier(study.classifier)
                origin = f"This is from {source}, as the study's own pictures are not included."
                opening = "An illustration, on a generated scene: we pasted"
                return [FromImages(study.classifier, partial(_explained, figures, opening, origin))]
    return []


def picture_of_the_test(results: Results, analysis: Analysis, illustrated: bool = True) -> list[Block]:
    """Show a composite of the study. Where none can be shown, an ``illustrated`` one takes a generated scene."""

    def instead() -> Sequence[Block]:
        return _illustration() if illustrated else []

    def make() -> Sequence[Block]:
        figures = _typical(results, analysis)
        if not figures:
            return instead()
        return _explained(figures, "We pasted", "This is the most typical picture for the best and the worst method.")

    return [FromImages(analysis.study.classifier, make, instead)]
