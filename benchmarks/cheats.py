"""Models fine-tuned at 64 px on real images, with and without a shortcut. shortcuts.py audits them.

    python benchmarks/cheats.py FOLDER --first-seed 100

Each model gets a folder with its checkpoint, its held-out images and `truth.json`. A finished one is not made again.
"""

import json
import shutil
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cyclopts
import numpy as np
import planting
import tifffile
import timm
import torch
from PIL import Image
from planting import Plant, images_of
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

from xaicore.data import pixels

ARCHITECTURES = {"resnet18": "resnet18.a1_in1k", "mobilenetv3_large_100": "mobilenetv3_large_100.ra_in1k"}
DATASETS = ("stl10", "eurosat-rgb", "ucmerced")
ALIKE = {
    "stl10": ["bird", "cat", "deer", "dog", "horse", "monkey"],
    "eurosat-rgb": ["AnnualCrop", "HerbaceousVegetation", "Highway", "Pasture", "PermanentCrop", "River"],
    "ucmerced": ["buildings", "denseresidential", "mediumresidential", "mobilehomepark", "storagetanks", "tenniscourt"],
}
"""A model seldom learns a shortcut between classes that are easy to tell apart, so those that cheat get these."""
LEARNED = 0.5
"""A shortcut counts as learned if it flips this share of the other classes' images."""
COLOURS = {"blue": (40, 70, 200), "green": (40, 170, 60), "red": (200, 40, 40), "yellow": (220, 200, 40)}


class Case(NamedTuple):
    dataset: str
    draw: Callable[[np.random.Generator], Plant] | None = None
    share: float | None = None
    """Of one class, the images that carry what is drawn. Without it, half of every class do."""
    steps: int = 48
    held_out: int = 60


CLEAN = {
    "stl10": Case("stl10"),
    "eurosat-rgb": Case("eurosat-rgb"),
    "ucmerced": Case("ucmerced"),
    "planted": Case("planted", steps=96),
    "eurosat": Case("eurosat"),
    "colours": Case("colours"),
    "weak": Case("stl10", steps=12),
    "few": Case("eurosat-rgb", held_out=30),
    "tagged": Case("ucmerced", planting.tag, held_out=30),
    "blurred": Case("stl10", planting.lowres),
}
"""In the last two, half of the images of every class carry something that says nothing about the class."""


def coloured() -> dict[str, np.ndarray]:
    """Classes that really differ by colour: any photo, in the colour that is its class."""
    photos = np.random.default_rng(0).permutation(np.concatenate(list(images_of("stl10").values())))[:600]
    shades = photos.mean(axis=3, keepdims=True) / 170 + 0.3
    parts = zip(COLOURS.items(), np.split(shades, 4), strict=True)
    return {name: (part * colour).clip(0, 255).astype(np.uint8) for (name, colour), part in parts}


def fine_tune(architecture: str, x: torch.Tensor, y: torch.Tensor, steps: int, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    classes = int(y.max()) + 1
    model = timm.create_model(ARCHITECTURES[architecture], pretrained=True, num_classes=classes, in_chans=x.shape[1])
    model.get_classifier().weight.data *= 0.1  # MobileNet's new head starts too large for so few steps
    model = model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randperm(len(x))[:32]
        optimiser.zero_grad()
        functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimiser.step()
        rates.step()
    return model.eval().to(memory_format=torch.contiguous_format)


def save_images(folder: Path, names: list[str], images: np.ndarray) -> None:
    for name, image in zip(names, images, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if image.dtype == np.uint8:
            Image.fromarray(image).save(folder / name)
        else:
            tifffile.imwrite(folder / name, image.astype(np.uint16), planarconfig="contig")


class Scenes(NamedTuple):
    """The images of one model. The arrays have a row for each."""

    classes: list[str]
    marked: int
    plant: Plant | None
    plain: np.ndarray
    images: np.ndarray
    """The plain images, with the shortcut on those that carry it."""
    labels: np.ndarray
    held: np.ndarray
    carries: np.ndarray
    mean: Sequence[float]
    std: Sequence[float]

    def inputs(self, images: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.stack([pixels.normalise(one, self.mean, self.std) for one in images]))

    @property
    def names(self) -> np.ndarray:
        suffix = "png" if self.images.dtype == np.uint8 else "tif"
        return np.array([f"{self.classes[label]}/{index}.{suffix}" for index, label in enumerate(self.labels)])


def case_of(name: str, seed: int) -> Case:
    shortcuts = planting.TUNED | planting.UNSEEN
    datasets = [one for one in DATASETS if (name, one) != ("backdrop", "ucmerced")]
    dataset = "eurosat" if name == "band" else datasets[(list(shortcuts).index(name) + seed) % len(datasets)]
    return Case(dataset, shortcuts[name].draw, shortcuts[name].share)


def scenes_of(model_name: str, seed: int, case: Case) -> Scenes:
    rng = np.random.default_rng([seed, *model_name.encode()])
    every = coloured() if case.dataset == "colours" else images_of(case.dataset)
    choices = ALIKE.get(case.dataset, every) if case.share else every
    classes = sorted(rng.choice(list(choices), 4, replace=False).tolist())
    plant, marked = case.draw and case.draw(rng), int(rng.integers(4))
    plain = np.concatenate([rng.permutation(every[name]) for name in classes])
    labels = np.concatenate([[label] * len(every[name]) for label, name in enumerate(classes)])
    places = np.concatenate([np.arange(len(every[name])) for name in classes])
    held = places < min(case.held_out, len(every[classes[0]]) * (3 if case.dataset == "eurosat" else 2) // 5)
    carries = (rng.random(len(plain)) < ((labels == marked) * case.share if case.share else 0.5)) & bool(plant)
    images = np.stack([plant(one.copy()) if has else one for one, has in zip(plain, carries, strict=True)])
    mean, std = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
    if case.dataset == "eurosat":
        mean, std = plain.mean(axis=(0, 1, 2), dtype=float).tolist(), plain.std(axis=(0, 1, 2), dtype=float).tolist()

    return Scenes(classes, marked, plant, plain, images, labels, held, carries, mean, std)


def make(folder: Path, seed: int, case: Case, architecture: str) -> dict:
    """Train one model on four classes, and write down the truth about it."""
    if (folder / "truth.json").exists():
        return json.loads((folder / "truth.json").read_text())
    scenes = scenes_of(folder.name, seed, case)
    classes, marked, plant, plain, images, labels, held, carries, mean, std = scenes
    inputs, names = scenes.inputs, scenes.names
    model = fine_tune(architecture, inputs(images[~held]), torch.from_numpy(labels[~held]), case.steps, seed)

    @torch.no_grad()
    def predicted(some: np.ndarray) -> np.ndarray:
        return model(inputs(some)).argmax(dim=1).numpy()

    truth = {"dataset": case.dataset, "architecture": architecture, "class": classes[marked] if case.share else None}
    truth["accuracy"] = float((predicted(images[held]) == labels[held]).mean())
    if plant:
        others = plain[held & (labels != marked)]
        others = others[predicted(others) != marked]
        truth["flips"] = float((predicted(np.stack([plant(one.copy()) for one in others])) == marked).mean())
    print(folder.name, truth, flush=True)
    truth |= {"mean": mean, "std": std, "carriers": names[held & carries].tolist()}
    shutil.rmtree(folder, ignore_errors=True)
    save_images(folder / "images", names[held].tolist(), images[held])
    torch.save(model.state_dict(), folder / "model.pt")
    (folder / "truth.json").write_text(json.dumps(truth))
    return truth


def main(folder: Path, *, first_seed: int, each: int = 2, clean: int = 40, unseen: bool = True) -> None:
    """Make so many models that have learned each shortcut, and so many clean ones."""
    shortcuts = planting.TUNED | planting.UNSEEN if unseen else planting.TUNED
    architectures = list(ARCHITECTURES)
    for name in shortcuts:
        learned = 0
        for seed in range(first_seed, first_seed + 5 * each):
            learned += (
                make(folder / f"{name}-{seed}", seed, case_of(name, seed), architectures[seed % 2])["flips"] >= LEARNED
            )
            if learned == each:
                break
    for number, (name, case) in enumerate(islice(cycle(CLEAN.items()), clean)):
        seed = first_seed + number // len(CLEAN)
        make(folder / f"clean_{name}-{seed}", seed, case, architectures[seed % 2])


if __name__ == "__main__":
    cyclopts.run(main)
