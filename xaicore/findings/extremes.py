"""The images on which a method did best and worst."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xaicore import catalog, words
from xaicore.content import Block, Figure, Figures, FromImages, Text
from xaicore.findings import composites, gallery, wording
from xaicore.findings.heatmaps import MapStyle
from xaicore.store.reader import Results
from xaicore.verdict.analysis import Analysis

_AT_EACH_END = 3
_SEED = 0
"""Every file keeps this seed's maps. The scores are its own too, so that each belongs to its picture."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Extremes:
    results: Results
    analysis: Analysis
    method: str
    metric: str

    @property
    def _on_composite(self) -> bool:
        return catalog.metric(self.metric).on_composite

    def best_first(self) -> list[str]:
        """Return the scored images whose maps the file keeps."""
        study = self.analysis.study
        kept: Collection[str]
        kept = self.results.composites_shown(study) if self._on_composite else self.results.pictured(study.id)
        return [image for image in self.analysis.scores.best_first(self.method, self.metric, _SEED) if image in kept]

    def _heatmap(self, image: str, style: MapStyle) -> np.ndarray | None:
        # The map is shown as it was scored, and only the two tests read it smoothed.
        style = replace(style, smooth=catalog.owner(self.metric) in catalog.TESTS)
        if self._on_composite:
            composite = composites.load(self.results, self.analysis.study, image, style)
            if composite is None or self.method not in composite.methods:
                return None
            return np.concatenate([composite.heatmap(self.method, piece) for piece in composites.PIECES], axis=1)
        mapped = gallery.load(self.results, self.analysis.study, image, style)
        row = mapped.of_seed(_SEED).get(self.method)
        return mapped.heatmap(row) if row else None

    def _caption(self, kept: int, scored: int) -> str:
        if not kept:
            return "This method has no such score on any image that has heatmaps."
        sentences = [f"{wording.direction(self.metric).capitalize()}."]
        if len(self.analysis.scores.seeds) > 1:
            sentences.append("Scores and heatmaps are the first training run's.")
        if kept < scored:
            sentences.append(f"These are of the {kept} images whose heatmaps this file keeps.")
        return words.paragraph(*sentences, "Click a heatmap to open that image below.")

    def blocks(self, order: Sequence[str], style: MapStyle, link: Callable[[str], str]) -> list[Block]:
        """Show both ends of ``order``, which is what ``best_first`` gave."""
        scores = self.analysis.scores.by_image(self.method, self.metric, _SEED)
        distinct = set(map(words.number, scores.values()))
        if len(scores) > 1 and len(distinct) == 1:
            return [Text(f"This method scores {distinct.pop()} on all {len(scores)} images, so none is best or worst.")]

        def make() -> list[Block]:
            figures = [
                Figure(
                    pixels=self._heatmap(image, style),
                    title=f"{_place_words(place, len(order))}: {words.number(scores[image])}",
                    lines=[image],
                    link=link(image),
                )
                for place, image in enumerate(order, 1)
                if place <= _AT_EACH_END or place > len(order) - _AT_EACH_END
            ]
            return [Figures(figures, "pairs" if self._on_composite else "medium")]

        caption = self._caption(kept=len(order), scored=len(scores))
        return [FromImages(self.analysis.study.classifier, make), Text(caption, "note")]


def _place_words(place: int, images: int) -> str:
    if place == 1:
        return "Best"
    return "Worst" if place == images else f"{place} of {images}"
