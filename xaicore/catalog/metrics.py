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
    """The metric's name in the literature."""
    better: Better
    summary: str
    lean: str
    """What the metric is biased toward, in a sentence for the pages."""
    role: Literal["test", "ranked", "extra", "part"] = "ranked"
    """The verdict rests on the tests, and the paper's scorecard on the ranked metrics."""
    settings: type[TypedSettings] = TypedSettings
    presets: Mapping[str, Options] = field(default_factory=dict)
    """Where a preset departs from `standard`."""
    needs: Literal["map", "method", "composite"] = "map"
    takes_flat_maps: bool = False
    passes: Callable[[Any], float] = lambda settings: 0
    """The forward passes for one score, given the settings. This and the next three are for planning."""
    image_passes: Callable[[Any], float] = lambda settings: 0
    """The forward passes that all methods and seeds share on one image."""
    maps: Callable[[Any], float] = lambda settings: 0
    """The number of further maps that the method must make for one score."""
    sorts: float = 1
    """The work for one score outside the model, in multiples of the time that sorting the map's pixels takes."""
    parts: tuple[str, ...] = ()
    chance: float | None = None
    """What noise scores, where that does not depend on the image."""
    revision: int = 1
    """Raise it when the scores or default settings of the metric or its parts change, as for a method."""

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


def _randomization_maps(settings: RandomizationSettings) -> float:
    # Each randomised copy runs about half of the model again, and 60 layers is a guess for any model.
    copies = settings.depths if settings.order == "cascade" else 60
    return 0.55 * copies


def _part(label: str, technical: str, summary: str) -> Metric:
    return Metric(
        label=label,
        question=summary,
        technical=technical,
        better="higher",
        summary=summary,
        lean="",
        role="part",
        chance=0,
    )


def _faithfulness_part(label: str, hidden: str) -> Metric:
    return _part(label, "Faithfulness Correlation", f"Faithfulness when {hidden} are hidden.")


def _removal_part(label: str, fill: str) -> Metric:
    return _part(label, "Symmetric relevance gain", f"Predicts hiding, when hidden pixels are {fill}.")


METRICS: dict[str, Metric] = {
    "cause": Metric(
        label="Finds a cause",
        question="Points at a piece that is known to cause the answer",
        technical="Known cause",
        better="higher",
        summary="Pieces of two other classes are pasted on an image, and the model confirms that each causes its own "
        "class. Asked about one class, a map should be hottest on that piece and not on the other: 1 is "
        "always, and a map that ignores the class scores 0.",
        lean="Pasted pieces are compact, and have seams that real objects lack.",
        role="test",
        needs="composite",
        image_passes=lambda settings: 200,  # to make the composite
        sorts=8,
        chance=0,
    ),
    "removal": Metric(
        label="Predicts hiding",
        question="Foretells what hiding a part does to the answer",
        technical="Symmetric relevance gain",
        better="higher",
        summary="The untouched image is hidden bit by bit: once from the map's coldest parts, and once from its "
        "hottest. The score is how much surer the model stays the first way. Noise scores 0.",
        lean="Methods that hide parts themselves may have an edge, which is why two fills are used. "
        "Tracing the outlines earns something too, so compare with the controls.",
        role="test",
        settings=RemovalSettings,
        takes_flat_maps=True,
        passes=lambda settings: 4 * (settings.steps - 1),
        sorts=25,
        parts=("removal_blank", "removal_neighbours"),
        chance=0,
    ),
    "robustness": Metric(
        label="Stable",
        question="Stays the same when the image barely changes",
        technical="Robustness: Max-Sensitivity",
        better="lower",
        summary="Faint noise is added to the image and the map is made again. "
        "The score is the largest change seen, as a share of the map's size.",
        lean="A map that ignores the model can be perfectly stable and useless.",
        settings=RobustnessSettings,
        presets={"quick": {"draws": 2}, "paper": {"draws": 10}},
        needs="method",
        takes_flat_maps=True,
        maps=lambda settings: settings.draws,
        chance=2**0.5,
    ),
    "faithfulness": Metric(
        label="Faithful",
        question="Points at what really moves the answer",
        technical="Faithfulness Correlation",
        better="higher",
        summary="Random parts of the image are hidden, once as large regions and once as single pixels. "
        "The score says how well the map foretells the drop in the answer: 1 is perfectly, 0 not at all.",
        lean="It hides parts to test the map, which favours methods that hide parts to make it.",
        settings=FaithfulnessSettings,
        presets={"quick": {"runs": 48}, "paper": {"runs": 10, "cells": 0}},
        image_passes=lambda settings: 2 * settings.runs,
        parts=("faithfulness_regions", "faithfulness_pixels"),
        chance=0,
    ),
    "localization": Metric(
        label="On target",
        question="Lands on the object",
        technical="Localisation: Relevance Rank Accuracy",
        better="higher",
        summary="The map's strongest pixels are laid over the region of interest. "
        "The score is the share that fall inside; by chance that is the region's share of the image.",
        lean="Without masks the region is the bright pixels (Otsu's threshold), which need not be the object.",
    ),
    "complexity": Metric(
        label="Focused",
        question="Picks out a small part",
        technical="Complexity: Sparseness",
        better="higher",
        summary="Measures how unevenly the map spreads its weight. 0 is an even wash and 1 a single pixel.",
        lean="A map can be focused on the wrong thing.",
        chance=2**0.5 - 1,
    ),
    "randomization": Metric(
        label="Model-aware",
        question="Changes when the model is scrambled",
        technical="Model Parameter Randomisation",
        better="zero",
        summary="The model's learned weights are replaced by random ones, from the last layer down. "
        "A map that explains the model should then bear no likeness to the original: 0 is none, 1 identical.",
        lean="It shows that the map depends on the model, not that the map is right. "
        "Scores that cannot be told from 0 tie.",
        settings=RandomizationSettings,
        presets={"quick": {"depths": 3}, "paper": {"order": "alone", "similarity": "ssim"}},
        needs="method",
        maps=_randomization_maps,
        sorts=4,
        chance=1,
    ),
    "axiomatic": Metric(
        label="Adds up",
        question="Accounts for the whole answer",
        technical="Axiomatic: Completeness",
        better="lower",
        summary="The map's total is set against how far the image lifts the answer above a blank one. "
        "0 is an exact match, and 0.5 stands for any plain miss.",
        lean="Only some methods are built to add up; the others tie at 0.5.",
        takes_flat_maps=True,
        sorts=0,
        parts=("axiomatic_close",),
        chance=0.5,
    ),
    "sufficient_area": Metric(
        label="Sufficient area",
        question="Needs little of the image to keep the answer",
        technical="Sufficient area",
        better="lower",
        summary="Pixels are revealed in the map's order. The score is the smallest share found to keep the answer.",
        lean="It has no value where a blank image already gets that answer.",
        role="extra",
        passes=lambda settings: 6,
    ),
    "insertion": Metric(
        label="Insertion",
        question="Brings the answer back quickly",
        technical="Insertion",
        better="higher",
        summary="Pixels are revealed in the map's order. The score is the model's mean confidence along the way.",
        lean="Scattered pixels look unlike any real image, which favours smooth maps.",
        role="extra",
        settings=CurveSettings,
        presets={"quick": {"steps": 10}},
        passes=lambda settings: settings.steps,
    ),
    "deletion": Metric(
        label="Deletion",
        question="Takes the answer away quickly",
        technical="Deletion",
        better="lower",
        summary="Pixels are hidden in the map's order. The score is the model's mean confidence along the way.",
        lean="Scattered holes upset a model wherever they are, which favours speckled maps.",
        role="extra",
        settings=CurveSettings,
        presets={"quick": {"steps": 10}},
        passes=lambda settings: settings.steps,
    ),
    "removal_blank": _removal_part("Predicts hiding (blank)", "blank"),
    "removal_neighbours": _removal_part("Predicts hiding (neighbours)", "filled in from their neighbours"),
    "faithfulness_regions": _faithfulness_part("Faithful (regions)", "large regions"),
    "faithfulness_pixels": _faithfulness_part("Faithful (pixels)", "single pixels"),
    "axiomatic_close": Metric(
        label="Adds up within 5%",
        question="Share of images where the map's total is within 5% of the rise in the answer",
        technical="Completeness within 5%",
        better="higher",
        summary="1 where the map's total is within 5% of the rise in the answer, else 0.",
        lean="",
        role="part",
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
    """Return the entry of any metric in a results file. A name from outside the catalog is someone's own metric."""
    if name in METRICS:
        return METRICS[name]
    return Metric(
        label=name,
        question="Their own metric",
        technical=name,
        better="higher",
        summary="A metric supplied by whoever ran this study.",
        lean="",
        role="extra",
        passes=lambda settings: 20,
    )


def metrics_in_order(names: set[str]) -> list[str]:
    """Sort metrics as the catalog does, with people's own at the end."""
    built_in = [name for name in METRICS if name in names]
    own = sorted(names - set(METRICS))
    return built_in + own


def owner(metric: str) -> str:
    """Return the metric that a part belongs to. Any other name is returned as it is."""
    for name, entry in METRICS.items():
        if metric in entry.parts:
            return name
    return metric
