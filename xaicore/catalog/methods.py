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
    """What it needs of the model. Any model gives answers. With `module`, only a trial tells whether it suits."""
    settings: type[TypedSettings] = TypedSettings
    presets: Mapping[str, Options] = field(default_factory=dict)
    """Where a preset departs from `standard`. `live` is the live page, ``xaibench explain`` and the Python API."""
    passes: Callable[[Any], float] = lambda settings: 3
    """The rough cost of one map in forward passes, given the settings. This and ``sorts`` are for planning."""
    sorts: float = 1
    """The work for one map outside the model, in multiples of the time that sorting the map's pixels takes."""
    shared: bool = False
    """It asks about the same images whatever the model predicts, so further seeds cost no backbone pass."""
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
    def _skips_no_pixels(self) -> Self:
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
        label="HiResCAM",
        colour="#E69F00",
        summary="Looks inside the model at its last map of the image and marks the places that raise the answer. "
        "It is fast, but only as sharp as that map, which is a coarse grid.",
        role="paper",
        needs="layer",
        settings=LayerSettings,
    ),
    "lime": Method(
        label="LIME",
        colour="#009E73",
        summary="Cuts the image into patches of similar colour and hides random sets of them. "
        "A patch scores high when hiding it tends to lower the answer.",
        role="paper",
        needs="answers",
        settings=SuperpixelSettings,
        presets={"quick": {"segments": 24, "samples": 96}, "paper": {"segments": 100, "samples": 16}},
        passes=lambda settings: settings.samples,
        sorts=10,
        shared=True,
    ),
    "gradientshap": Method(
        label="GradientSHAP",
        colour="#CC79A7",
        summary="Fades the image in from a blank one and notes how the answer reacts to each pixel on the way. "
        "The reactions are added up to share out the answer among the pixels.",
        role="paper",
        needs="gradients",
        settings=GradientShapSettings,
        presets={"quick": {"samples": 8}, "paper": {"samples": 5, "baseline": "noise"}},
        passes=lambda settings: 2.5 * settings.samples,
    ),
    "saliency": Method(
        label="Saliency",
        colour="#56B4E9",
        summary="Asks how much the answer would move if each pixel changed a little. "
        "It shows where the model is sensitive, not whether a pixel speaks for or against.",
        role="paper",
        needs="gradients",
    ),
    "occlusion": Method(
        label="Occlusion",
        colour="#0072B2",
        summary="Slides a blank square across the image. A place scores high when covering it lowers the answer.",
        role="paper",
        needs="answers",
        settings=OcclusionSettings,
        presets={"quick": {"window": 1 / 4, "stride": 1 / 8}, "paper": {"window": 15 / 224, "stride": 8 / 224}},
        passes=lambda settings: (1 + (1 - settings.window) / settings.stride) ** 2 + 1,
        shared=True,
    ),
    "responsibility": Method(
        label="Responsibility",
        colour="#D55E00",
        summary="Cuts the image into parts again and again, and finds exactly how far the answer depends on each. "
        "It also finds a small region that is enough for the answer, even if that lies in several pieces.",
        role="default",
        needs="answers",
        settings=ResponsibilitySettings,
        presets={"quick": {"calls": 100}, "live": {"calls": 600, "mask": True}},
        passes=lambda settings: settings.calls,
        sorts=20,
        revision=2,
    ),
    "integratedgradients": Method(
        label="Integrated Gradients",
        colour="#AA4499",
        summary="Fades the image in from a blank one in fixed steps. "
        "Each pixel is credited with the change that it caused along the way.",
        role="optional",
        needs="gradients",
        settings=IntegratedGradientsSettings,
        passes=lambda settings: 2.5 * settings.steps,
        draws_image=True,
    ),
    "gradcam": Method(
        label="Grad-CAM",
        colour="#999933",
        summary="Weighs each feature in the model's last map of the image by how much it helps the answer overall. "
        "It shows only what speaks for the answer, on a coarse grid.",
        role="default",
        needs="layer",
        settings=LayerSettings,
    ),
    "smoothgrad": Method(
        label="SmoothGrad",
        colour="#44AA99",
        summary="Runs Saliency on several noisy copies of the image. The average is calmer than any one of them.",
        role="optional",
        needs="gradients",
        settings=SmoothGradSettings,
        passes=lambda settings: 2.5 * settings.samples,
        draws_image=True,
    ),
    "kernelshap": Method(
        label="KernelSHAP",
        colour="#117733",
        summary="Hides random sets of patches, as LIME does, and shares the answer out among them as in a fair game.",
        role="optional",
        needs="answers",
        settings=SuperpixelSettings,
        presets={"quick": {"segments": 24, "samples": 96}},
        passes=lambda settings: settings.samples,
        sorts=30,
        shared=True,
    ),
    "rise": Method(
        label="RISE",
        colour="#882255",
        summary="Shows the image through hundreds of random, soft-edged stencils. "
        "A place scores high when the answer tends to be stronger while it shows.",
        role="optional",
        needs="answers",
        settings=RiseSettings,
        presets={"quick": {"samples": 200}, "live": {"samples": 1000}},
        passes=lambda settings: settings.samples,
        sorts=10,
        shared=True,
    ),
    "expectedgradients": Method(
        label="Expected Gradients",
        colour="#CC6677",
        summary="Fades other real images into this one, and credits each pixel with the change that it caused on the "
        "way.",
        role="optional",
        needs="gradients",
        settings=ExpectedGradientsSettings,
        presets={"quick": {"samples": 16}},
        passes=lambda settings: 2.5 * settings.samples,
        draws_image=True,
        takes_baselines=True,
    ),
    "inputxgradient": Method(
        label="Input × Gradient",
        colour="#6699CC",
        summary="Multiplies each pixel's value by how much the answer would move if that pixel changed a little.",
        role="optional",
        needs="gradients",
        draws_image=True,
    ),
    "deeplift": Method(
        label="DeepLIFT",
        colour="#EE7733",
        summary="Sets each of the model's units against what it does on a blank image, and traces the difference back "
        "to the pixels. It suits models with plain activations, such as ResNet and VGG.",
        role="optional",
        needs="module",
        passes=lambda settings: 8,
        draws_image=True,
    ),
    "guidedbackprop": Method(
        label="Guided Backprop",
        colour="#997700",
        summary="Traces the answer back to the pixels along only the paths that raise it. "
        "It suits models of ReLUs alone, and tends to draw the image's outlines whatever the class.",
        role="optional",
        needs="module",
        passes=lambda settings: 4,
        draws_image=True,
    ),
    "gradcampp": Method(
        label="Grad-CAM++",
        colour="#DDAA33",
        summary="Grad-CAM that counts only what raises the answer, so that several objects of a class all show.",
        role="optional",
        needs="layer",
        settings=LayerSettings,
    ),
    "layercam": Method(
        label="LayerCAM",
        colour="#7A9A01",
        summary="Grad-CAM that weighs each place in the model's map on its own, so that it also works on finer layers.",
        role="optional",
        needs="layer",
        settings=LayerSettings,
    ),
    "eigencam": Method(
        label="Eigen-CAM",
        colour="#994455",
        summary="Shows the strongest pattern in the model's last map of the image. "
        "It is the same whichever class is asked.",
        role="optional",
        needs="layer",
        settings=LayerSettings,
    ),
    "rollout": Method(
        label="Attention rollout",
        colour="#33BBEE",
        summary="Follows a transformer's attention back through its layers to the patches of the image. "
        "It is the same whichever class is asked.",
        role="optional",
        needs="module",
    ),
    "gradattention": Method(
        label="Gradient-weighted attention",
        colour="#009988",
        summary="Follows a transformer's attention back to the patches, counting only what raises the answer.",
        role="optional",
        needs="module",
    ),
    "libragrad": Method(
        label="LibraGrad",
        colour="#EE3377",
        summary="Traces a transformer's answer back through every layer, by rules under which no share is lost or "
        "doubled.",
        role="optional",
        needs="module",
    ),
    "random": Method(
        label="Random (control)",
        colour="#8C8C8C",
        summary="Pure noise that looks at neither the image nor the model. It shows what a useless map scores.",
        role="control",
        needs="nothing",
        passes=lambda settings: 0,
    ),
    "edges": Method(
        label="Edges (control)",
        colour="#A89F91",
        summary="Traces the outlines in the image and never looks at the model. "
        "It shows what a map scores that looks convincing and explains nothing.",
        role="control",
        needs="nothing",
        passes=lambda settings: 0,
        draws_image=True,
    ),
}
_OWN_COLOURS = ("#7B68EE", "#B8860B", "#CC6677", "#117733")

CONTROLS = tuple(name for name, method in METHODS.items() if method.role == "control")
PAPER_METHODS = tuple(name for name, method in METHODS.items() if method.role == "paper")
DEFAULT_METHODS = tuple(name for name, method in METHODS.items() if method.role != "optional")


def variant(name: str, chosen: Options) -> str:
    """Name a method under one of several settings, as in ``lime[segments=20]``."""
    settings = " ".join(f"{key}={value}" for key, value in chosen.items())
    return f"{name}[{settings}]"


def family(name: str) -> str:
    """Return the method of a variant: ``lime`` for ``lime[segments=20]``. Any other name is returned as it is."""
    return name.partition("[")[0]


def setting_words(name: str) -> str:
    """Put a variant's settings into words, as in "segments 20, samples 96"."""
    settings = name.partition("[")[2].removesuffix("]")
    return settings.replace(" ", ", ").replace("=", " ")


def method(name: str) -> Method:
    """Return the entry of any method in a results file. A name from outside the catalog is someone's own method."""
    if name in METHODS:
        return METHODS[name]
    if family(name) in METHODS:
        entry = METHODS[family(name)]
        return replace(entry, label=f"{entry.label} ({setting_words(name)})")
    return Method(
        label=name,
        colour=_OWN_COLOURS[sum(name.encode()) % len(_OWN_COLOURS)],
        summary="A method supplied by whoever ran this study.",
        role="own",
        needs="module",
    )


def in_order(methods: set[str]) -> list[str]:
    """Sort methods as the catalog does, with people's own before the controls, and variants by their numbers."""
    places = {name: index for index, name in enumerate(METHODS)}

    def sort_key(name: str) -> tuple:
        is_control = name in CONTROLS
        place = places.get(family(name), len(places))
        numbers = [float(number) for number in re.findall(r"=(\d+\.?\d*)", name)]
        return is_control, place, numbers, name

    return sorted(methods, key=sort_key)


def label(name: str) -> str:
    return method(name).label
