"""The audit's time and memory by the number of classes, with the start: UC Merced under ResNet-18 at 64 px.

python benchmarks/audit_time.py 4 16 [--checkout FOLDER]

FOLDER holds another commit, which is then timed too.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cyclopts
import numpy as np
import torch
from cheats import fine_tune, save_images
from planting import images_of
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from xaicore.data import pixels

HELD_OUT = 40


def prepare(folder: Path, classes: int) -> None:
    chosen = dict(sorted(images_of("ucmerced").items())[:classes])
    for name, images in chosen.items():
        save_images(folder / "images", [f"{name}/{index}.png" for index in range(HELD_OUT)], images[:HELD_OUT])
    training = [(image, label) for label, images in enumerate(chosen.values()) for image in images[HELD_OUT:]]
    x = np.stack([pixels.normalise(image, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD) for image, _ in training])
    model = fine_tune("resnet18", torch.from_numpy(x), torch.tensor([label for _, label in training]), 64, seed=0)
    torch.save(model.state_dict(), folder / "model.pt")


def timed(folder: Path, checkout: Path) -> str:
    line = "-m precompute audit --data images --model resnet18 --checkpoint model.pt --size 64"
    line += f" --results {checkout.name}.duckdb"
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *line.split()], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as audit:
        _, status, usage = os.wait4(audit.pid, 0)
    if status:
        sys.exit("The audit failed.")
    return f"{time.perf_counter() - started:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def main(*classes: int, checkout: Path | None = None) -> None:
    for count in classes:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), count)
            for code in filter(None, (Path(__file__).parents[1], checkout)):
                print(f"{count} classes, {code.name}: {timed(Path(folder), code.resolve())}", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
