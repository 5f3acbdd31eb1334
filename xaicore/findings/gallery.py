"""One stored image under every method."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaicore import catalog, drawing
from xaicore.content import Block, Chart, Entry, Figure, Figures, FromImages, Legend, Section, Stacking, Table, Text
from xaicore.data import regions
from xaicore.data.sample import Sample
from xaicore.findings import entries, wording
from xaicore.findings.heatmaps import USUAL_STYLE, MapStyle, method_figure
from xaicore.findings.view import View
from xaicore.records import MapRow, StoredStudy
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.verdict.analysis import Analysis
from xaicore.words import MISSING, paragraph

_MOST_SUPERPIXELS = 1000
"""A results file may state any number, and LIME's settings allow no more than this."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MappedImage:
    study: StoredStudy
    sample: Sample
    rows: list[MapRow]
    """The maps of every seed."""
    picture: np.ndarray | None
    """None where the pixels are not at hand."""
    style: MapStyle

    @property
    def seeds(self) -> list[int]:
        return sorted({row.seed for row in self.rows if row.map is not None})

    def of_seed(self, seed: int) -> dict[str, MapRow]:
        rows = {row.method: row for row in self.rows if row.seed == seed}
        return {name: rows[name] for name in catalog.in_order(set(rows))}

    def answer(self, seed: int) -> str:
        classes = self.study.classifier.classes
        row = next(iter(self.of_seed(seed).values()))
        truth = "which is right" if row.target == self.sample.label else f"but it shows {classes[self.sample.label]}"
        return f"The model says {classes[row.target]} ({row.probability:.0%} sure), {truth}."

    def _normalised(self) -> np.ndarray:
        assert self.sample.pixels is not None
        return self.study.classifier.preprocessor.normalise(self.sample.pixels)

    def heatmap(self, row: MapRow) -> np.ndarray | None:
        values = row.map
        if values is None and row.method == "edges" and self.sample.pixels is not None:
            values = regions.edges(self._normalised())  # a file without images holds no drawing of them
        return None if values is None else self.style.heatmap(values, self.picture)

    def original(self) -> list[Figure]:
        if self.picture is None:
            return []
        size = self.study.classifier.preprocessor.size
        return [Figure(pixels=self.picture, title="The image", lines=[f"As the model saw it, at {size} pixels."])]

    def region_and_superpixels(self) -> list[Figure]:
        classifier = self.study.classifier
        region = regions.region_of(self.sample, classifier.preprocessor.display)
        if self.picture is None or region is None:
            return []
        source = f"From {wording.region_source(classifier)}."
        if not region.any():
            source += " It is empty here."
        fewest = int(np.min(self.study.settings["lime"]["segments"]))  # a study may list several
        superpixels = regions.superpixels(self._normalised(), "slic", min(fewest, _MOST_SUPERPIXELS))
        return [
            Figure(pixels=drawing.spotlight(self.picture, region), title="Region of interest", lines=[source]),
            Figure(
                pixels=drawing.outlined(self.picture, superpixels),
                title="Superpixels",
                lines=["The patches that LIME switches on and off."],
            ),
        ]

    def _figure(self, row: MapRow) -> Figure:
        heatmap = self.heatmap(row)
        if heatmap is None:
            usual = (
                "Needs the picture, whose outlines it traces." if row.method == "edges" else "Not kept in this file."
            )
            return method_figure(row.method, None, [row.note or usual])
        lines = [row.note] if row.note else []
        grid = self.study.classifier.grid
        reads_usual_layer = catalog.method(row.method).needs == "layer" and not self.study.settings.get(row.method)
        if grid and reads_usual_layer:
            lines.append(f"Blurry, since it has only {grid.height}×{grid.width} values.")
        return method_figure(row.method, heatmap, lines)

    def heatmaps(self, seed: int, hidden: Collection[str]) -> list[Figure]:
        return [self._figure(row) for name, row in self.of_seed(seed).items() if name not in hidden]


def load(results: Results, study: StoredStudy, image: str, style: MapStyle = USUAL_STYLE) -> MappedImage:
    (sample,) = previews.attach(study.classifier, results.samples(study.classifier.id, [image]))
    return MappedImage(
        study=study,
        sample=sample,
        rows=results.maps(study.id, image),
        picture=None if sample.pixels is None else style.picture(sample.pixels, study.classifier),
        style=style,
    )


def under_every_method(image: MappedImage, seed: int, hidden: Collection[str]) -> list[Block]:
    def make() -> list[Block]:
        return [Figures([*image.original(), *image.region_and_superpixels(), *image.heatmaps(seed, hidden)], "large")]

    answer = Text(f"{image.answer(seed)} Every heatmap explains the model's answer, right or wrong.")
    return [answer, FromImages(image.study.classifier, make), Legend()]


def tiles(results: Results, study: StoredStudy, images: Sequence[str], link: Callable[[str], str]) -> FromImages:
    def make() -> list[Block]:
        figures = [Figure(pixels=load(results, study, name).picture, title=name, link=link(name)) for name in images]
        return [Figures(figures, "small")]

    return FromImages(study.classifier, make)


def examples(results: Results, analysis: Analysis, view: View, most: int) -> FromImages:
    """Show the first image of each class, for up to so many classes, under the methods that the chart shows."""
    study = analysis.study
    featured = set(view.featured.colours(analysis.best_first)) - set(catalog.CONTROLS)

    def make() -> list[Block]:
        first_of_class: dict[int, str] = {}
        for name, (label, _) in results.pictured(study.id).items():
            first_of_class.setdefault(label, name)
        loaded = [load(results, study, name) for name in list(first_of_class.values())[:most]]
        images = [image for image in loaded if image.seeds]
        if not images:
            return []

        blocks: list[Block] = [Text(f"One image of each class, up to {most}.", "note"), Legend()]
        if any(image.picture is None for image in images):
            blocks.append(Text("This report holds the heatmaps without the pictures that they explain.", "note"))
        for image in images:
            seed = image.seeds[0]
            hidden = set(image.of_seed(seed)) - featured
            blocks += [Text(image.answer(seed)), Figures([*image.original(), *image.heatmaps(seed, hidden)], "small")]
        return [Section("Example heatmaps", blocks)]

    return FromImages(study.classifier, make)


def scores(results: Results, image: MappedImage, seed: int) -> list[Block]:
    """Build "Scores on this image", if it has any."""
    frame = results.scores(image.study.id, image.sample.name)
    frame = frame[(frame.seed == seed) & ~frame.metric.isin(catalog.PARTS)]
    if frame.empty:
        return []
    metrics = catalog.metrics_in_order(set(frame.metric))
    computed = {
        (score.method, score.metric): entries.number(
            score.value,
            more={"Training run": seed + 1, "Direction": wording.direction(score.metric), "Reason": score.reason},
        )
        for score in frame.itertuples()
    }
    rows = [
        [entries.method(method), *(computed.get((method, metric), Entry(MISSING)) for metric in metrics)]
        for method in catalog.in_order(set(frame.method))
    ]
    header = [Entry("Method")]
    for metric in metrics:
        entry = catalog.metric(metric)
        header.append(Entry(entry.label, f"{entry.question}; {wording.direction(metric)}"))
    caption = paragraph(
        f"This one image, at {image.study.classifier.preprocessor.size} pixels, in training run {seed + 1}.",
        "The controls show what a useless map scores.",
        *(f"No score ({MISSING}): {reason}" for reason in frame.reason.dropna().unique()),
    )
    stacking = Stacking(column="Quality", value="Score")
    table = Table(name="image-scores", header=header, rows=rows, caption=caption, stacking=stacking)
    return [Section("Scores on this image", [table])]


def band_shares(image: MappedImage, seed: int) -> list[Block]:
    """Build "Which bands mattered", for sensor data and the methods that tell bands apart."""
    classifier = image.study.classifier
    bands = classifier.preprocessor.display.names
    shares = {name: row.bands for name, row in image.of_seed(seed).items() if row.bands is not None}
    if not (classifier.preprocessor.framing.sensor and len(bands) > 1 and shares):
        return []

    def draw() -> Any:
        from xaicore.findings import charts  # Altair is slow to import, and the terminal draws no chart

        return charts.bands(shares, bands)

    title = "Which bands mattered"
    note = "For this image. The other methods treat all bands together."
    if classifier.trained:
        note += (
            " The classifier reuses its weights for red, green and blue across the bands, so Saliency's shares repeat."
        )
    return [Section(title, [Chart(name="band-shares", title=title, note=note, draw=draw)])]
