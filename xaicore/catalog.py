"""Names, plain-language descriptions and `standard` settings of methods, metrics, datasets and models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Options = Mapping[str, Any]
Better = Literal["higher", "lower", "zero"]


@dataclass(frozen=True)
class Method:
    """An explanation method, implemented in ``engine/methods/<name>.py``."""

    label: str
    colour: str
    summary: str
    role: Literal["paper", "default", "optional", "control", "own"]
    settings: Options = field(default_factory=dict)
    passes: Callable[[Options, int], float] = lambda settings, size: 4
    """Rough cost of one map in forward passes, from the settings and the image side. For planning."""
    shared: bool = False
    """It asks about the same images whatever the head, so further seeds cost no backbone pass."""
    revision: int = 1
    """Raise it when its maps or default settings change. Older cells are then outdated, and computed again."""


@dataclass(frozen=True)
class Metric:
    """A way to score a map, implemented in ``engine/metrics/<name>.py``."""

    label: str
    question: str
    technical: str
    better: Better
    summary: str
    lean: str
    role: Literal["test", "ranked", "extra", "part"] = "ranked"
    """The verdict rests on the tests, and the paper's scorecard on the ranked."""
    settings: Options = field(default_factory=dict)
    costly: bool = False
    """It explains the image again and again, so it needs the method and runs on fewer images."""
    parts: tuple[str, ...] = ()
    chance: float | None = None
    """What noise scores, where that does not depend on the image."""
    revision: int = 1
    """As a method's. It covers the parts."""


@dataclass(frozen=True)
class Archive:
    url: str
    md5: str
    size: str


@dataclass(frozen=True)
class NamedDataset:
    """A dataset known by name, read by ``data/named/<reader>.py`` from ``folder`` in the data folder."""

    label: str
    summary: str
    credit: str
    reader: str
    folder: str
    sample: int = 100
    test_per_class: int = 0
    archive: Archive | None = None


def _windows(settings: Options, size: int) -> float:
    return (1 + (1 - settings["window"]) / settings["stride"]) ** 2 + 1


# Colours are from the colour-blind-safe sets of Okabe and Ito, and of Paul Tol.
METHODS: dict[str, Method] = {
    "hirescam": Method(
        "HiResCAM",
        "#E69F00",
        "Looks inside the model at its last map of the image and marks the places that raise the answer. "
        "It is fast, but only as sharp as that map, which is a coarse grid.",
        "paper",
    ),
    "lime": Method(
        "LIME",
        "#009E73",
        "Cuts the image into patches of similar colour and hides random sets of them. "
        "A patch scores high when hiding it tends to lower the answer.",
        "paper",
        {"segments": 40, "samples": 200},
        lambda settings, size: settings["samples"],
        shared=True,
    ),
    "gradientshap": Method(
        "GradientSHAP",
        "#CC79A7",
        "Fades the image in from a blank one and notes how the answer reacts to each pixel on the way. "
        "The reactions are added up to share out the answer among the pixels.",
        "paper",
        {"samples": 16, "baseline": "blank"},
        lambda settings, size: 2.5 * settings["samples"],
    ),
    "saliency": Method(
        "Saliency",
        "#56B4E9",
        "Asks how much the answer would move if each pixel changed a little. "
        "It shows where the model is sensitive, not whether a pixel speaks for or against.",
        "paper",
    ),
    "occlusion": Method(
        "Occlusion",
        "#0072B2",
        "Slides a blank square across the image. A place scores high when covering it lowers the answer.",
        "paper",
        {"window": 1 / 6, "stride": 1 / 12},
        _windows,
        shared=True,
    ),
    "responsibility": Method(
        "Responsibility",
        "#D55E00",
        "Cuts the image into parts, finds which of them the answer depends on, and cuts those again. "
        "It homes in on a small region that is enough for the answer, even if that lies in several pieces.",
        "default",
        {"calls": 200, "mask": False, "confidence": 0.0},
        lambda settings, size: settings["calls"],
    ),
    "integratedgradients": Method(
        "Integrated Gradients",
        "#AA4499",
        "Fades the image in from a blank one in fixed steps. "
        "Each pixel is credited with the change that it caused along the way.",
        "optional",
        {"steps": 32},
        lambda settings, size: 2.5 * settings["steps"],
    ),
    "gradcam": Method(
        "Grad-CAM",
        "#999933",
        "Weighs each feature in the model's last map of the image by how much it helps the answer overall. "
        "It shows only what speaks for the answer, on a coarse grid.",
        "optional",
    ),
    "smoothgrad": Method(
        "SmoothGrad",
        "#44AA99",
        "Runs Saliency on several noisy copies of the image. The average is calmer than any one of them.",
        "optional",
        {"samples": 16, "noise": 0.15},
        lambda settings, size: 2.5 * settings["samples"],
    ),
    "random": Method(
        "Random (control)",
        "#8C8C8C",
        "Pure noise that looks at neither the image nor the model. It shows what a useless map scores.",
        "control",
        passes=lambda settings, size: 0,
    ),
    "edges": Method(
        "Edges (control)",
        "#A89F91",
        "Traces the outlines in the image and never looks at the model. "
        "It shows what a map scores that looks convincing and explains nothing.",
        "control",
        passes=lambda settings, size: 0,
    ),
}
OWN_COLOURS = ("#7B68EE", "#B8860B", "#CC6677", "#117733")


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
        {"steps": 8},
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
        settings={"draws": 4, "noise": 0.2},
        costly=True,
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
        settings={"runs": 100, "grid": 6, "cells": 6},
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
        settings={"depths": 4, "order": "cascade", "similarity": "spearman"},
        costly=True,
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
    ),
    "insertion": Metric(
        "Insertion",
        "Brings the answer back quickly",
        "Insertion",
        "higher",
        "Pixels are revealed in the map's order. The score is the model's mean confidence along the way.",
        "Scattered pixels look unlike any real image, which favours smooth maps.",
        "extra",
        {"steps": 20},
    ),
    "deletion": Metric(
        "Deletion",
        "Takes the answer away quickly",
        "Deletion",
        "lower",
        "Pixels are hidden in the map's order. The score is the model's mean confidence along the way.",
        "Scattered holes upset a model wherever they are, which favours speckled maps.",
        "extra",
        {"steps": 20},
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
SCORECARD = tuple(name for name in SELECTABLE if name not in TESTS)
CONTROLS = tuple(name for name, method in METHODS.items() if method.role == "control")
READ_A_LAYER = ("hirescam", "gradcam")
PAPER_METHODS = tuple(name for name, method in METHODS.items() if method.role == "paper")
DEFAULT_METHODS = tuple(name for name, method in METHODS.items() if method.role != "optional")
DIRECTIONS = {"higher": "higher is better", "lower": "lower is better", "zero": "nearer 0 is better"}

_TORCHGEO = "https://huggingface.co/datasets/torchgeo"
_EUROSAT_CREDIT = "Helber et al. 2019; MIT licence, Copernicus Sentinel data"
DATASETS: dict[str, NamedDataset] = {
    "ucmerced": NamedDataset(
        "UC Merced",
        "Aerial colour photos of 21 kinds of land use.",
        "Yang and Newsam 2010; public domain",
        "ucmerced",
        "ucmerced",
        sample=210,
        archive=Archive(
            f"{_TORCHGEO}/ucmerced/resolve/7c5ef3454d9b1cccfa7ccde0c01fc8f00a45909a/UCMerced_LandUse.zip",
            "5b7ec56793786b6dc8a908e8854ac0e4",
            "332 MB",
        ),
    ),
    "eurosat": NamedDataset(
        "EuroSAT (13 bands)",
        "Satellite images in 13 bands of light, of 10 kinds of land cover.",
        _EUROSAT_CREDIT,
        "eurosat",
        "eurosat_ms",
        archive=Archive(
            f"{_TORCHGEO}/eurosat/resolve/1ce6f1bfb56db63fd91b6ecc466ea67f2509774c/EuroSATallBands.zip",
            "5ac12b3b2557aa56e1826e981e8e200e",
            "2.1 GB",
        ),
    ),
    "eurosat-rgb": NamedDataset(
        "EuroSAT (colour)",
        "Satellite colour images of 10 kinds of land cover.",
        _EUROSAT_CREDIT,
        "eurosat",
        "eurosat_rgb",
        archive=Archive(
            f"{_TORCHGEO}/eurosat/resolve/c877bcd43f099cd0196738f714544e355477f3fd/EuroSAT.zip",
            "c8fa014336c82ac7804f0398fcb19387",
            "94 MB",
        ),
    ),
    "mstar": NamedDataset(
        "MSTAR",
        "Radar images of 10 military vehicles.",
        "DARPA and AFRL public release",
        "mstar",
        "mstar",
        sample=40,
    ),
    "stl10": NamedDataset(
        "STL-10",
        "Small colour photos of 10 animals and vehicles.",
        "Coates, Lee and Ng 2011; from ImageNet",
        "stl10",
        "stl10",
        test_per_class=100,
        archive=Archive(
            "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz",
            "91f7769df0f17e558f3565bffb0c7dfb",
            "2.6 GB",
        ),
    ),
    "planted": NamedDataset(
        "Planted (synthetic)",
        "Generated scenes in which one small shape decides the class, so the right answer is known.",
        "Generated by XAI Bench",
        "planted",
        "",
        test_per_class=100,
    ),
}

MODELS: dict[str, tuple[str, str]] = {  # name: (label, timm name)
    "convnext": ("ConvNeXt-T", "convnext_tiny.fb_in1k"),
    "vit": ("ViT-B", "vit_base_patch16_224.augreg2_in21k_ft_in1k"),
    "focalnet": ("FocalNet-T", "focalnet_tiny_srf.ms_in1k"),
    "vgg16": ("VGG16", "vgg16.tv_in1k"),
    "resnet18": ("ResNet-18", "resnet18.a1_in1k"),
    "mobilenet": ("MobileNetV3", "mobilenetv3_large_100.ra_in1k"),
}


def method(name: str) -> Method:
    """The entry of any method in a results file; a name from outside the catalog is someone's own."""
    if name in METHODS:
        return METHODS[name]
    colour = OWN_COLOURS[sum(name.encode()) % len(OWN_COLOURS)]
    return Method(name, colour, "A method supplied by whoever ran this study.", "own")


def owner(metric: str) -> str:
    """The metric itself, or the one that it is a part of."""
    return next((name for name, entry in METRICS.items() if metric in entry.parts), metric)


def revision(name: str) -> int:
    """Of a method or a metric."""
    return METRICS[owner(name)].revision if name in METRICS else method(name).revision


def in_order(methods: set[str]) -> list[str]:
    """Catalog order, with people's own methods before the controls."""
    known = [name for name in METHODS if name in methods]
    return sorted(known + sorted(methods - set(known)), key=lambda name: name in CONTROLS)


def dataset_label(name: str) -> str:
    return DATASETS[name].label if name in DATASETS else name


def label(name: str) -> str:
    return method(name).label


def model_label(name: str) -> str:
    return MODELS[name][0] if name in MODELS else name
