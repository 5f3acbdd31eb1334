"""All that is known of each metric, but for its code in ``engine/metrics/<name>.py``."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from xaicore.catalog.settings import Options, TypedSettings

Better = Literal["higher", "lower", "zero"]


@dataclass(frozen=True)
class Metric:
    label: str
    question: str
    technical: str
    better: Better
    summary: str
    lean: str
    role: Literal["test", "ranked", "extra", "part"] = "ranked"
    """The verdict rests on the tests, and the paper's scorecard on the ranked."""
    settings: type[TypedSettings] = TypedSettings
    presets: Mapping[str, Options] = field(default_factory=dict)
    """Where a preset departs from `standard`."""
    needs: Literal["map", "method", "composite"] = "map"
    takes_flat_maps: bool = False
    passes: Callable[[Any], float] = lambda settings: 0
    """Forward passes for one score, from the settings. This and the next three are for planning."""
    image_passes: Callable[[Any], float] = lambda settings: 0
    """Those that serve every method and seed on an image."""
    maps: Callable[[Any], float] = lambda settings: 0
    """How often the method explains anew."""
    sorts: float = 1
    """Its own work for one score, as so many sorts of the map's pixels."""
    parts: tuple[str, ...] = ()
    chance: float | None = None
    """What noise scores, where that does not depend on the image."""
    revision: int = 1
    """As a method's. It covers the parts."""

    @property
    def costly(self) -> bool:
        """It explains the image again and again, so it runs on fewer images."""
        return self.needs == "method"

    @property
    def on_composite(self) -> bool:
        return self.needs == "composite"


class RemovalSettings(TypedSettings):
    steps: int = Field(8, ge=2, le=10_000)


class RobustnessSettings(TypedSettings):
    draws: int = Field(4, ge=1, le=1000)
    noise: float = Field(0.2, gt=0, le=100_000)


class FaithfulnessSettings(TypedSettings):
    runs: int = Field(100, ge=3, le=100_000)
    grid: int = Field(6, ge=2, le=32)
    cells: int = Field(6, ge=0)

    @model_validator(mode="after")
    def _leaves_cells(self) -> Self:
        if self.cells >= self.grid**2:
            raise ValueError("cells must be fewer than the grid has (grid × grid).")
        return self


class RandomizationSettings(TypedSettings):
    depths: int = Field(4, ge=2, le=100)
    order: Literal["cascade", "alone"] = "cascade"
    similarity: Literal["spearman", "ssim"] = "spearman"


class CurveSettings(TypedSettings):
    steps: int = Field(20, ge=2, le=10_000)


def _scale(label: str, what: str) -> Metric:
    summary = f"Faithfulness when {what} are hidden."
    return Metric(label, summary, "Faithfulness Correlation", "higher", summary, "", "part", chance=0)


def _fill(label: str, what: str) -> Metric:
    summary = f"Predicts hiding, when hidden pixels are {what}."
    return Metric(label, summary, "Symmetric relevance gain", "higher", summary, "", "part", chance=0)


METRICS: dict[str, Metric] = {
    "cause": Metric(
        "Finds a cause",
        "Points at a piece that is known to cause the answer",
        "Known cause",
        "higher",
        "Pieces of two other classes are pasted on an image, and the model confirms that each causes its own class. "
        "Asked about one class, a map should be hottest on that piece and not on the other: 1 is always, and a map "
        "that ignores the class scores 0.",
        "Pasted pieces are compact, and have seams that real objects lack.",
        "test",
        needs="composite",
        image_passes=lambda settings: 200,  # to make the picture
        sorts=8,
        chance=0,
    ),
    "removal": Metric(
        "Predicts hiding",
        "Foretells what hiding a part does to the answer",
        "Symmetric relevance gain",
        "higher",
        "The untouched image is hidden bit by bit: once from the map's coldest parts, and once from its hottest. "
        "The score is how much surer the model stays the first way. Noise scores 0.",
        "Methods that hide parts themselves may have an edge, which is why two fills are used. Tracing the outlines "
        "earns something too, so compare with the controls.",
        "test",
        RemovalSettings,
        takes_flat_maps=True,
        passes=lambda settings: 4 * (settings.steps - 1),
        sorts=25,
        parts=("removal_blank", "removal_neighbours"),
        chance=0,
    ),
    "robustness": Metric(
        "Stable",
        "Stays the same when the image barely changes",
        "Robustness: Max-Sensitivity",
        "lower",
        "Faint noise is added to the image and the map is made again. "
        "The score is the largest change seen, as a share of the map's size.",
        "A map that ignores the model can be perfectly stable and useless.",
        settings=RobustnessSettings,
        presets={"quick": {"draws": 2}, "paper": {"draws": 10}},
        needs="method",
        takes_flat_maps=True,
        maps=lambda settings: settings.draws,
        chance=2**0.5,
    ),
    "faithfulness": Metric(
        "Faithful",
        "Points at what really moves the answer",
        "Faithfulness Correlation",
        "higher",
        "Random parts of the image are hidden, once as large regions and once as single pixels. "
        "The score says how well the map foretells the drop in the answer: 1 is perfectly, 0 not at all.",
        "It hides parts to test the map, which favours methods that hide parts to make it.",
        settings=FaithfulnessSettings,
        presets={"quick": {"runs": 48}, "paper": {"runs": 10, "cells": 0}},
        image_passes=lambda settings: 2 * settings.runs,
        parts=("faithfulness_regions", "faithfulness_pixels"),
        chance=0,
    ),
    "localization": Metric(
        "On target",
        "Lands on the object",
        "Localisation: Relevance Rank Accuracy",
        "higher",
        "The map's strongest pixels are laid over the region of interest. "
        "The score is the share that fall inside; by chance that is the region's share of the image.",
        "Without masks the region is the bright pixels (Otsu's threshold), which need not be the object.",
    ),
    "complexity": Metric(
        "Focused",
        "Picks out a small part",
        "Complexity: Sparseness",
        "higher",
        "Measures how unevenly the map spreads its weight. 0 is an even wash and 1 a single pixel.",
        "A map can be focused on the wrong thing.",
        chance=2**0.5 - 1,
    ),
    "randomization": Metric(
        "Model-aware",
        "Changes when the model is scrambled",
        "Model Parameter Randomisation",
        "zero",
        "The model's learned weights are replaced by random ones, from the last layer down. "
        "A map that explains the model should then bear no likeness to the original: 0 is none, 1 identical.",
        "It shows that the map depends on the model, not that the map is right. Scores that cannot be told from 0 tie.",
        settings=RandomizationSettings,
        presets={"quick": {"depths": 3}, "paper": {"order": "alone", "similarity": "ssim"}},
        needs="method",
        # A copy runs about half of the model again, and 60 layers is a guess for any model.
        maps=lambda settings: 0.55 * (settings.depths if settings.order == "cascade" else 60),
        sorts=4,
        chance=1,
    ),
    "axiomatic": Metric(
        "Adds up",
        "Accounts for the whole answer",
        "Axiomatic: Completeness",
        "lower",
        "The map's total is set against how far the image lifts the answer above a blank one. "
        "0 is an exact match, and 0.5 stands for any plain miss.",
        "Only some methods are built to add up; the others tie at 0.5.",
        takes_flat_maps=True,
        sorts=0,
        parts=("axiomatic_close",),
        chance=0.5,
    ),
    "sufficient_area": Metric(
        "Sufficient area",
        "Needs little of the image to keep the answer",
        "Sufficient area",
        "lower",
        "Pixels are revealed in the map's order. The score is the smallest share found to keep the answer.",
        "It has no value where a blank image already gets that answer.",
        "extra",
        passes=lambda settings: 6,
    ),
    "insertion": Metric(
        "Insertion",
        "Brings the answer back quickly",
        "Insertion",
        "higher",
        "Pixels are revealed in the map's order. The score is the model's mean confidence along the way.",
        "Scattered pixels look unlike any real image, which favours smooth maps.",
        "extra",
        CurveSettings,
        {"quick": {"steps": 10}},
        passes=lambda settings: settings.steps,
    ),
    "deletion": Metric(
        "Deletion",
        "Takes the answer away quickly",
        "Deletion",
        "lower",
        "Pixels are hidden in the map's order. The score is the model's mean confidence along the way.",
        "Scattered holes upset a model wherever they are, which favours speckled maps.",
        "extra",
        CurveSettings,
        {"quick": {"steps": 10}},
        passes=lambda settings: settings.steps,
    ),
    "removal_blank": _fill("Predicts hiding (blank)", "blank"),
    "removal_neighbours": _fill("Predicts hiding (neighbours)", "filled in from their neighbours"),
    "faithfulness_regions": _scale("Faithful (regions)", "large regions"),
    "faithfulness_pixels": _scale("Faithful (pixels)", "single pixels"),
    "axiomatic_close": Metric(
        "Adds up within 5%",
        "Share of images where the map's total is within 5% of the rise in the answer",
        "Completeness within 5%",
        "higher",
        "1 where the map's total is within 5% of the rise in the answer, else 0.",
        "",
        "part",
        chance=0,
    ),
}
TESTS = tuple(name for name, metric in METRICS.items() if metric.role == "test")
RANKED = tuple(name for name, metric in METRICS.items() if metric.role == "ranked")
SELECTABLE = tuple(name for name, metric in METRICS.items() if metric.role != "part")
PARTS = tuple(name for name in METRICS if name not in SELECTABLE)
SCORECARD = tuple(name for name in SELECTABLE if name not in TESTS)
DIRECTIONS = {"higher": "higher is better", "lower": "lower is better", "zero": "nearer 0 is better"}


def metric(name: str) -> Metric:
    """The entry of any metric in a results file; a name from outside the catalog is someone's own."""
    summary = "A metric supplied by whoever ran this study."
    return METRICS.get(name) or Metric(
        name, "Their own metric", name, "higher", summary, "", "extra", passes=lambda settings: 20
    )


def metrics_in_order(names: set[str]) -> list[str]:
    return [*(name for name in METRICS if name in names), *sorted(names - set(METRICS))]


def owner(metric: str) -> str:
    """The metric itself, or the one that it is a part of."""
    return next((name for name, entry in METRICS.items() if metric in entry.parts), metric)
