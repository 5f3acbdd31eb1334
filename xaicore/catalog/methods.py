"""All that is known of each explanation method, but for its code in ``engine/methods/<name>.py``."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from xaicore.catalog.settings import Options, TypedSettings


@dataclass(frozen=True)
class Method:
    label: str
    colour: str
    summary: str
    role: Literal["paper", "default", "optional", "control", "own"]
    needs: Literal["nothing", "answers", "gradients", "layer", "module"]
    """Of the model. Any model gives answers. With `module`, only trying the method tells whether it suits."""
    settings: type[TypedSettings] = TypedSettings
    presets: Mapping[str, Options] = field(default_factory=dict)
    """Where a preset departs from `standard`. `live` is the live page, ``xaibench explain`` and the Python API."""
    passes: Callable[[Any], float] = lambda settings: 3
    """Rough cost of one map in forward passes, from the settings. This and the next are for planning."""
    sorts: float = 1
    """Its own work for one map, as so many sorts of the map's pixels."""
    shared: bool = False
    """It asks about the same images whatever the model says, so further seeds cost no backbone pass."""
    draws_image: bool = False
    """The image can be recognised in its map, which is therefore kept wherever the image is."""
    takes_baselines: bool = False
    """It is handed some real images beside the one to explain."""
    revision: int = 1
    """Raise it when its maps or default settings change. Older cells are then outdated, and computed again."""


class LayerSettings(TypedSettings):
    layer: str | None = None


class SuperpixelSettings(TypedSettings):
    segments: int = Field(40, ge=2, le=1000)
    samples: int = Field(200, ge=2, le=100_000)


class GradientShapSettings(TypedSettings):
    samples: int = Field(16, ge=2, le=100_000)
    baseline: Literal["blank", "noise"] = "blank"


class OcclusionSettings(TypedSettings):
    window: float = Field(1 / 6, ge=0.005, le=1)
    stride: float = Field(1 / 12, ge=0.005, le=1)

    @model_validator(mode="after")
    def _covers(self) -> Self:
        if self.stride > self.window:
            raise ValueError("stride must not exceed window, or pixels would be skipped.")
        return self


class ResponsibilitySettings(TypedSettings):
    calls: int = Field(200, ge=20, le=100_000)
    mask: bool = False
    confidence: float = Field(0.5, ge=0, le=1)
    parts: int = Field(2, ge=2, le=4)


class IntegratedGradientsSettings(TypedSettings):
    steps: int = Field(32, ge=2, le=10_000)


class SmoothGradSettings(TypedSettings):
    samples: int = Field(16, ge=2, le=100_000)
    noise: float = Field(0.15, gt=0, le=100_000)


class ExpectedGradientsSettings(TypedSettings):
    samples: int = Field(32, ge=2, le=100_000)


class RiseSettings(TypedSettings):
    samples: int = Field(400, ge=2, le=100_000)
    cells: int = Field(7, ge=2, le=32)
    shown: float = Field(0.5, ge=0.05, le=0.95)


# Colours are from the colour-blind-safe sets of Okabe and Ito, and of Paul Tol.
METHODS: dict[str, Method] = {
    "hirescam": Method(
        "HiResCAM",
        "#E69F00",
        "Looks inside the model at its last map of the image and marks the places that raise the answer. "
        "It is fast, but only as sharp as that map, which is a coarse grid.",
        "paper",
        "layer",
        LayerSettings,
    ),
    "lime": Method(
        "LIME",
        "#009E73",
        "Cuts the image into patches of similar colour and hides random sets of them. "
        "A patch scores high when hiding it tends to lower the answer.",
        "paper",
        "answers",
        SuperpixelSettings,
        {"quick": {"segments": 24, "samples": 96}, "paper": {"segments": 100, "samples": 16}},
        lambda settings: settings.samples,
        sorts=10,
        shared=True,
    ),
    "gradientshap": Method(
        "GradientSHAP",
        "#CC79A7",
        "Fades the image in from a blank one and notes how the answer reacts to each pixel on the way. "
        "The reactions are added up to share out the answer among the pixels.",
        "paper",
        "gradients",
        GradientShapSettings,
        {"quick": {"samples": 8}, "paper": {"samples": 5, "baseline": "noise"}},
        passes=lambda settings: 2.5 * settings.samples,
    ),
    "saliency": Method(
        "Saliency",
        "#56B4E9",
        "Asks how much the answer would move if each pixel changed a little. "
        "It shows where the model is sensitive, not whether a pixel speaks for or against.",
        "paper",
        "gradients",
    ),
    "occlusion": Method(
        "Occlusion",
        "#0072B2",
        "Slides a blank square across the image. A place scores high when covering it lowers the answer.",
        "paper",
        "answers",
        OcclusionSettings,
        {"quick": {"window": 1 / 4, "stride": 1 / 8}, "paper": {"window": 15 / 224, "stride": 8 / 224}},
        lambda settings: (1 + (1 - settings.window) / settings.stride) ** 2 + 1,
        shared=True,
    ),
    "responsibility": Method(
        "Responsibility",
        "#D55E00",
        "Cuts the image into parts again and again, and finds exactly how far the answer depends on each. "
        "It also finds a small region that is enough for the answer, even if that lies in several pieces.",
        "default",
        "answers",
        ResponsibilitySettings,
        {"quick": {"calls": 100}, "live": {"calls": 600, "mask": True}},
        lambda settings: settings.calls,
        sorts=20,
        revision=2,
    ),
    "integratedgradients": Method(
        "Integrated Gradients",
        "#AA4499",
        "Fades the image in from a blank one in fixed steps. "
        "Each pixel is credited with the change that it caused along the way.",
        "optional",
        "gradients",
        IntegratedGradientsSettings,
        passes=lambda settings: 2.5 * settings.steps,
        draws_image=True,
    ),
    "gradcam": Method(
        "Grad-CAM",
        "#999933",
        "Weighs each feature in the model's last map of the image by how much it helps the answer overall. "
        "It shows only what speaks for the answer, on a coarse grid.",
        "default",
        "layer",
        LayerSettings,
    ),
    "smoothgrad": Method(
        "SmoothGrad",
        "#44AA99",
        "Runs Saliency on several noisy copies of the image. The average is calmer than any one of them.",
        "optional",
        "gradients",
        SmoothGradSettings,
        passes=lambda settings: 2.5 * settings.samples,
        draws_image=True,
    ),
    "kernelshap": Method(
        "KernelSHAP",
        "#117733",
        "Hides random sets of patches, as LIME does, and shares the answer out among them as in a fair game.",
        "optional",
        "answers",
        SuperpixelSettings,
        {"quick": {"segments": 24, "samples": 96}},
        lambda settings: settings.samples,
        sorts=30,
        shared=True,
    ),
    "rise": Method(
        "RISE",
        "#882255",
        "Shows the image through hundreds of random, soft-edged stencils. "
        "A place scores high when the answer tends to be stronger while it shows.",
        "optional",
        "answers",
        RiseSettings,
        {"quick": {"samples": 200}, "live": {"samples": 1000}},
        lambda settings: settings.samples,
        sorts=10,
        shared=True,
    ),
    "expectedgradients": Method(
        "Expected Gradients",
        "#CC6677",
        "Fades other real images into this one, and credits each pixel with the change that it caused on the way.",
        "optional",
        "gradients",
        ExpectedGradientsSettings,
        {"quick": {"samples": 16}},
        lambda settings: 2.5 * settings.samples,
        draws_image=True,
        takes_baselines=True,
    ),
    "inputxgradient": Method(
        "Input × Gradient",
        "#6699CC",
        "Multiplies each pixel's value by how much the answer would move if that pixel changed a little.",
        "optional",
        "gradients",
        draws_image=True,
    ),
    "deeplift": Method(
        "DeepLIFT",
        "#EE7733",
        "Sets each of the model's units against what it does on a blank image, and traces the difference back to "
        "the pixels. It suits models with plain activations, such as ResNet and VGG.",
        "optional",
        "module",
        passes=lambda settings: 8,
        draws_image=True,
    ),
    "guidedbackprop": Method(
        "Guided Backprop",
        "#997700",
        "Traces the answer back to the pixels along only the paths that raise it. It suits models of ReLUs alone, "
        "and tends to draw the image's outlines whatever the class.",
        "optional",
        "module",
        passes=lambda settings: 4,
        draws_image=True,
    ),
    "gradcampp": Method(
        "Grad-CAM++",
        "#DDAA33",
        "Grad-CAM that counts only what raises the answer, so that several objects of a class all show.",
        "optional",
        "layer",
        LayerSettings,
    ),
    "layercam": Method(
        "LayerCAM",
        "#7A9A01",
        "Grad-CAM that weighs each place in the model's map on its own, so that it also works on finer layers.",
        "optional",
        "layer",
        LayerSettings,
    ),
    "eigencam": Method(
        "Eigen-CAM",
        "#994455",
        "Shows the strongest pattern in the model's last map of the image. It is the same whichever class is asked.",
        "optional",
        "layer",
        LayerSettings,
    ),
    "rollout": Method(
        "Attention rollout",
        "#33BBEE",
        "Follows a transformer's attention back through its layers to the patches of the image. "
        "It is the same whichever class is asked.",
        "optional",
        "module",
    ),
    "gradattention": Method(
        "Gradient-weighted attention",
        "#009988",
        "Follows a transformer's attention back to the patches, counting only what raises the answer.",
        "optional",
        "module",
    ),
    "libragrad": Method(
        "LibraGrad",
        "#EE3377",
        "Traces a transformer's answer back through every layer, by rules under which no share is lost or doubled.",
        "optional",
        "module",
    ),
    "random": Method(
        "Random (control)",
        "#8C8C8C",
        "Pure noise that looks at neither the image nor the model. It shows what a useless map scores.",
        "control",
        "nothing",
        passes=lambda settings: 0,
    ),
    "edges": Method(
        "Edges (control)",
        "#A89F91",
        "Traces the outlines in the image and never looks at the model. "
        "It shows what a map scores that looks convincing and explains nothing.",
        "control",
        "nothing",
        passes=lambda settings: 0,
        draws_image=True,
    ),
}
OWN_COLOURS = ("#7B68EE", "#B8860B", "#CC6677", "#117733")


CONTROLS = tuple(name for name, method in METHODS.items() if method.role == "control")
PAPER_METHODS = tuple(name for name, method in METHODS.items() if method.role == "paper")
DEFAULT_METHODS = tuple(name for name, method in METHODS.items() if method.role != "optional")


def variant(name: str, chosen: Options) -> str:
    """What a method is called under one of several settings, as in ``lime[segments=20]``."""
    return f"{name}[{' '.join(f'{key}={value}' for key, value in chosen.items())}]"


def family(name: str) -> str:
    """The method that a contender is a setting of. Any other name is its own."""
    return name.partition("[")[0]


def setting_words(name: str) -> str:
    return name.partition("[")[2].removesuffix("]").replace(" ", ", ").replace("=", " ")


def method(name: str) -> Method:
    """The entry of any method in a results file; a name from outside the catalog is someone's own."""
    if entry := METHODS.get(family(name)):
        return entry if name in METHODS else replace(entry, label=f"{entry.label} ({setting_words(name)})")
    colour = OWN_COLOURS[sum(name.encode()) % len(OWN_COLOURS)]
    return Method(name, colour, "A method supplied by whoever ran this study.", "own", "module")


def in_order(methods: set[str]) -> list[str]:
    """Catalog order, with people's own methods before the controls."""
    places = {name: at for at, name in enumerate(METHODS)}

    def place(name: str) -> tuple:
        numbers = [float(number) for number in re.findall(r"=(\d+\.?\d*)", name)]
        return name in CONTROLS, places.get(family(name), len(places)), numbers, name

    return sorted(methods, key=place)


def label(name: str) -> str:
    return method(name).label
