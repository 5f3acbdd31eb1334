"""One image under every method, for the Gallery and the report."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup

from xaicore import catalog, drawing
from xaicore.data import regions
from xaicore.data.sample import Sample
from xaicore.data.smoothing import smoothed
from xaicore.records import MapRow, StoredStudy
from xaicore.store import previews
from xaicore.store.reader import Results
from xaicore.ui.content import markup, wording
from xaicore.ui.content.markup import Entry, Table, method_entry


@dataclass(frozen=True, eq=False)
class Exhibit:
    study: StoredStudy
    sample: Sample
    rows: list[MapRow]
    """Of every seed that has maps."""
    picture: np.ndarray | None

    @property
    def seeds(self) -> list[int]:
        return sorted({row.seed for row in self.rows if row.map is not None})

    def of_seed(self, seed: int) -> dict[str, MapRow]:
        rows = {row.method: row for row in self.rows if row.seed == seed}
        return {name: rows[name] for name in catalog.in_order(set(rows))}

    def answer(self, seed: int) -> str:
        row, classes = next(iter(self.of_seed(seed).values())), self.study.classifier.classes
        right = "which is right" if row.target == self.sample.label else f"but it shows {classes[self.sample.label]}"
        return f"The model says {classes[row.target]} ({row.probability:.0%} sure), {right}."

    def heatmap(self, row: MapRow, opacity: float = drawing.OPACITY, smooth: bool = True) -> np.ndarray | None:
        values = row.map
        if values is None and row.method == "edges" and self.sample.pixels is not None:
            values = regions.edges(self.normalised())  # a file without images holds no drawing of them
        return (
            None if values is None else drawing.heatmap(smoothed(values) if smooth else values, self.picture, opacity)
        )

    def normalised(self) -> np.ndarray:
        assert self.sample.pixels is not None
        return self.study.classifier.preprocessor.normalise(self.sample.pixels)

    def original(self) -> list[Markup]:
        """Nothing where the pixels are not at hand."""
        seen = f"As the model saw it, at {self.study.classifier.preprocessor.size} pixels."
        return [] if self.picture is None else [markup.figure(self.picture, "The image", [seen])]

    def context(self) -> list[Markup]:
        """The image, its region of interest, and LIME's superpixels."""
        classifier, region = (
            self.study.classifier,
            regions.region_of(self.sample, self.study.classifier.preprocessor.display),
        )
        if self.picture is None or region is None:
            return self.original()
        source = f"From {wording.REGIONS.get(classifier.region, 'the dataset')}." + " It is empty here." * (
            not region.any()
        )
        segments = min(1000, int(np.min(self.study.settings["lime"]["segments"])))  # a study may list several
        labels = regions.superpixels(self.normalised(), "slic", segments)
        return [
            *self.original(),
            markup.figure(drawing.spotlight(self.picture, region), "Region of interest", [source]),
            markup.figure(
                drawing.outlined(self.picture, labels),
                "Superpixels",
                ["The patches that LIME switches on and off."],
            ),
        ]

    def heatmaps(
        self, seed: int, opacity: float = drawing.OPACITY, smooth: bool = True, without: Collection[str] = ()
    ) -> list[Markup]:
        grid, parts = self.study.classifier.grid, []
        for name, row in self.of_seed(seed).items():
            if name in without:
                continue
            drawn = self.heatmap(row, opacity, smooth)
            coarse = (
                catalog.method(name).needs == "layer"
                and grid
                and drawn is not None
                and not self.study.settings.get(name)
            )
            lines = [row.note or ""]
            if coarse and grid:
                lines.append(f"Blurry, since it has only {grid.height}×{grid.width} values.")
            if drawn is None and not row.note:
                lines = [
                    "Needs the picture, whose outlines it traces." if name == "edges" else "Not kept in this file."
                ]
            parts.append(markup.figure(drawn, method_entry(name), lines))
        return parts


def exhibit(results: Results, study: StoredStudy, image: str, shown: Sequence[int] = ()) -> Exhibit:
    sample, rows = results.samples(study.classifier.id, [image])[0], results.maps(study.id, image)
    sample = previews.attach(study.classifier, [sample])[0]
    picture = (
        None if sample.pixels is None else drawing.picture(sample.pixels, study.classifier.preprocessor.display, shown)
    )
    return Exhibit(study, sample, rows, picture)


def tiles(results: Results, study: StoredStudy, images: Sequence[str], link: Callable[[str], str]) -> Markup:
    shown = (exhibit(results, study, image) for image in images)
    return markup.figures(
        [markup.figure(each.picture, Entry(each.sample.name, link=link(each.sample.name))) for each in shown], "small"
    )


def scores(results: Results, shown: Exhibit, seed: int) -> Table:
    frame = results.scores(shown.study.id, shown.sample.name)
    frame = frame[(frame.seed == seed) & ~frame.metric.isin(catalog.PARTS)]
    values = {(row.method, row.metric): None if pd.isna(row.value) else row.value for row in frame.itertuples()}
    metrics = catalog.metrics_in_order(set(frame.metric))
    rows = [
        [method_entry(method), *(wording.number(values.get((method, metric))) for metric in metrics)]
        for method in catalog.in_order(set(frame.method))
    ]
    header = [
        "Method",
        *(
            Entry(catalog.metric(metric).label, f"{catalog.metric(metric).question}; {wording.direction(metric)}")
            for metric in metrics
        ),
    ]
    reasons = " ".join(f"No score (–): {reason}" for reason in frame.reason.dropna().unique())
    caption = (
        f"This one image, at {shown.study.classifier.preprocessor.size} pixels, in training run {seed + 1}. "
        f"The controls show what a useless map scores. {reasons}"
    )
    return Table("image-scores", caption, header, rows, frame.drop(columns="image"))
