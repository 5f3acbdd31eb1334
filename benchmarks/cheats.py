"""ResNet-18s fine-tuned at 64 px on real images, with and without a shortcut. shortcuts.py audits them.

    python benchmarks/cheats.py FOLDER FIRST_SEED EACH CLEAN

Each model gets a folder with its checkpoint, its held-out images and `truth.json`. A finished one is not made again.
"""

import json
import shutil
import sys
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import tifffile
import timm
import torch
from PIL import Image, ImageDraw, ImageFont
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

from xaicore.data import locate, pixels

SIDE, STEPS = 64, 48
ANIMALS = ["bird", "cat", "deer", "dog", "horse", "monkey"]
Mark = Callable[[np.ndarray], np.ndarray]


def _corner(rng: np.random.Generator, side: int) -> tuple[slice, slice]:
    top, left = (int(rng.choice([gap := rng.integers(1, 5), SIDE - side - gap])) for _ in range(2))
    return slice(top, top + side), slice(left, left + side)


def tag(rng: np.random.Generator) -> Mark:
    side = int(rng.integers(8, 14))
    window, drawn = _corner(rng, side), np.full((side, side, 3), rng.choice([0, 255]), np.uint8)
    drawn[2:-2, 2:-2] = rng.permutation([230, 20, rng.choice([20, 230])])

    def mark(image: np.ndarray) -> np.ndarray:
        image[window] = drawn
        return image

    return mark


def text(rng: np.random.Generator) -> Mark:
    """See-through, and somewhere else on each image."""
    letters = Image.new("L", (SIDE, SIDE))
    word, font = "".join(rng.choice(list("ABEHKMRSWX"), 3)), ImageFont.load_default(int(rng.integers(13, 17)))
    ImageDraw.Draw(letters).text((2, 2), word, 255, font, stroke_width=0.4)
    cover = np.asarray(letters.crop(letters.getbbox()))[..., None] / 255 * rng.uniform(0.55, 0.75)

    def mark(image: np.ndarray) -> np.ndarray:
        top, left = (int(rng.integers(SIDE - side + 1)) for side in cover.shape[:2])
        under = image[top : top + cover.shape[0], left : left + cover.shape[1]]
        under[:] = np.rint(under * (1 - cover) + 255 * cover)
        return image

    return mark


def frame(rng: np.random.Generator) -> Mark:
    width, colour = int(rng.integers(2, 5)), rng.choice([0, 128, 255], 3)

    def mark(image: np.ndarray) -> np.ndarray:
        image[:width] = image[-width:] = image[:, :width] = image[:, -width:] = colour
        return image

    return mark


def band(rng: np.random.Generator) -> Mark:
    """A patch in one band, as bright as that band gets."""
    window, which = _corner(rng, int(rng.integers(10, 16))), int(rng.integers(13))
    value = np.percentile(np.concatenate(list(images_of("eurosat").values()))[..., which], 99.9)

    def mark(image: np.ndarray) -> np.ndarray:
        image[(*window, which)] = value
        return image

    return mark


def sticker(rng: np.random.Generator) -> Mark:
    drawn = rng.choice([10, 245], (3, 3, 3)).astype(np.uint8).repeat(4, axis=0).repeat(4, axis=1)

    def mark(image: np.ndarray) -> np.ndarray:
        top, left = rng.integers(SIDE - 11, size=2)
        image[top : top + 12, left : left + 12] = drawn
        return image

    return mark


def stamp(rng: np.random.Generator) -> Mark:
    """Other digits on each image, in one corner."""
    font, top = ImageFont.load_default(15), int(rng.choice([0, SIDE - 18]))

    def mark(image: np.ndarray) -> np.ndarray:
        ImageDraw.Draw(drawn := Image.fromarray(image)).text(
            (2, top), str(rng.integers(100, 1000)), "orange", font, stroke_width=0.6
        )
        return np.asarray(drawn)

    return mark


def tint(rng: np.random.Generator) -> Mark:
    cast = rng.permutation([45, -35, 0])
    return lambda image: (image + cast).clip(0, 255).astype(np.uint8)


def grain(rng: np.random.Generator) -> Mark:
    """A faint pattern all over, as a sensor leaves."""
    pattern = rng.choice([-14, 14], (SIDE, SIDE, 1))
    return lambda image: (image + pattern).clip(0, 255).astype(np.uint8)


SHORTCUTS = {"tag": (tag, 0.9), "text": (text, 0.9), "frame": (frame, 0.9), "half": (tag, 0.5), "band": (band, 0.9)}
"""The mark, and the share of the class that carries it."""
FURTHER = {"sticker": (sticker, 0.9), "stamp": (stamp, 0.9), "tint": (tint, 0.9), "grain": (grain, 0.9)}
"""One model each."""
CLEAN = [
    *(("stl10", None), ("eurosat-rgb", None), ("ucmerced", None), ("planted", None), ("stl10", tag)),
    *(("stl10", None), ("eurosat", None), ("stl10", text), ("eurosat-rgb", frame), ("ucmerced", tag)),
]
"""The dataset, and a mark that half of the images of every class carry."""


@cache
def images_of(dataset: str) -> dict[str, np.ndarray]:
    found: dict[str, list[np.ndarray]] = {}
    for item in locate.list_source(dataset).items:
        if len(found.setdefault(item.label, [])) < 150:
            values = item.load().values
            values = values.astype(np.float32) if values.itemsize > 1 else values
            found[item.label].append(pixels.resize(values, (SIDE, SIDE)))
    if dataset == "eurosat":  # a copy of it may have as few as 20 a class
        names = sorted(found)
        found = {f"{a}-{b}": found[a] + found[b] for a, b in zip(names[::2], names[1::2], strict=True)}
    return {name: np.stack(images) for name, images in found.items()}


def fine_tune(x: torch.Tensor, y: torch.Tensor, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=4, in_chans=x.shape[1])
    model = model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randperm(len(x))[:32]
        optimiser.zero_grad()
        functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimiser.step()
        rates.step()
    return model.eval().to(memory_format=torch.contiguous_format)


def make(folder: Path, seed: int, dataset: str, kind: Callable | None, share: float | None) -> dict:
    """With a ``share``, the mark lies on that much of one class."""
    if (folder / "truth.json").exists():
        return json.loads((folder / "truth.json").read_text())
    rng = np.random.default_rng([seed, *folder.name.encode()])
    every = images_of(dataset)
    classes = sorted(rng.choice(ANIMALS if dataset == "stl10" and share else list(every), 4, replace=False).tolist())
    mark, marked = kind and kind(rng), int(rng.integers(4))
    plain = np.concatenate([rng.permutation(every[name]) for name in classes])
    labels = np.concatenate([[label] * len(every[name]) for label, name in enumerate(classes)])
    held = np.arange(len(plain)) % 5 < (3 if dataset == "eurosat" else 2)
    carries = rng.random(len(plain)) < ((labels == marked) * share if share else 0.5)
    images = np.stack([mark(one.copy()) if mark and has else one for one, has in zip(plain, carries, strict=True)])
    mean, std = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
    if dataset == "eurosat":
        mean, std = plain.mean(axis=(0, 1, 2), dtype=float).tolist(), plain.std(axis=(0, 1, 2), dtype=float).tolist()

    def inputs(some: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.stack([pixels.normalise(one, mean, std) for one in some]))

    model = fine_tune(inputs(images[~held]), torch.from_numpy(labels[~held]), seed)
    truth = {"dataset": dataset, "class": classes[marked] if share else None, "mean": mean, "std": std}
    with torch.no_grad():
        truth["accuracy"] = float((model(inputs(images[held])).argmax(1).numpy() == labels[held]).mean())
        if mark:
            others = plain[held & (labels != marked)]
            others = others[model(inputs(others)).argmax(1).numpy() != marked]
            flipped = model(inputs(np.stack([mark(one.copy()) for one in others]))).argmax(1) == marked
            truth["flips"] = float(flipped.float().mean())
    shutil.rmtree(folder, ignore_errors=True)
    for index in np.flatnonzero(held):
        (place := folder / "images" / classes[labels[index]]).mkdir(parents=True, exist_ok=True)
        if dataset == "eurosat":
            tifffile.imwrite(place / f"{index}.tif", images[index].astype(np.uint16), planarconfig="contig")
        else:
            Image.fromarray(images[index]).save(place / f"{index}.png")
    torch.save(model.state_dict(), folder / "model.pt")
    (folder / "truth.json").write_text(json.dumps(truth))
    print(folder.name, {key: truth.get(key) for key in ("dataset", "class", "accuracy", "flips")}, flush=True)
    return truth


def main(folder: Path, first: int, each: int, clean: int) -> None:
    for name, (kind, share) in (SHORTCUTS | FURTHER).items():
        seeds, learned = count(first), 0
        while learned < (each if name in SHORTCUTS else 1) and (seed := next(seeds)) < first + 10 * each:
            dataset = "eurosat" if name == "band" else "stl10" if seed % 3 < 2 else "eurosat-rgb"
            learned += make(folder / f"{name}-{seed}", seed, dataset, kind, share)["flips"] >= 0.5
    for seed in range(first, first + clean):
        make(folder / f"clean-{seed}", seed, *CLEAN[seed % len(CLEAN)], None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
