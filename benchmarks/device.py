"""A run's passes a second against the bare model's, on any device. The weights are random, so nothing is downloaded.

python benchmarks/device.py [--device cuda] [--models resnet50 vit_base_patch16_224] [--images 16]
"""

import tempfile
import time
from pathlib import Path

import cyclopts
import numpy as np
import skimage.data
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torch import nn

import precompute
from xaicore.engine.device import tune_process
from xaicore.progress import silent

SIDE = 224
MEAN, STD = (0.5, 0.5, 0.5), (0.25, 0.25, 0.25)


def write_images(folder: Path, each: int) -> None:
    """Write grey photos with a patch of red, green or blue, which is their class."""
    photos = [skimage.data.chelsea(), skimage.data.coffee(), skimage.data.astronaut(), skimage.data.rocket()]
    for label in range(3):
        (folder / str(label)).mkdir(parents=True)
        for index in range(each):
            photo = Image.fromarray(photos[index % 4]).convert("L").rotate(9 * index + label).resize((SIDE, SIDE))
            image = np.asarray(photo.convert("RGB")) // 2
            image[SIDE // 4 :, : SIDE // 2, label] += 120
            Image.fromarray(image).save(folder / str(label) / f"{index}.png")


def fitted(name: str, folder: Path, device: str) -> nn.Module:
    """Return a model with random weights, whose last layer alone is fitted to the folder's three classes."""
    files = sorted(folder.glob("*/*.png"))
    values = np.stack([np.asarray(Image.open(file)) for file in files]) / 255
    x = torch.from_numpy((values - MEAN) / STD).float().permute(0, 3, 1, 2).to(device)
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=3).to(device).eval()
    with torch.no_grad():
        features = model.forward_head(model.forward_features(x), pre_logits=True).cpu().numpy()
    mean, spread = features.mean(0), features.std(0) + 1e-6
    head = LogisticRegression().fit((features - mean) / spread, [file.parent.name for file in files])
    model.get_classifier().weight.data = torch.from_numpy(head.coef_ / spread).float().to(device)
    model.get_classifier().bias.data = torch.from_numpy(head.intercept_ - head.coef_ / spread @ mean).float().to(device)
    return model


def bare_rate(model: nn.Module, device: str) -> float:
    """Return the forward passes a second, in full precision, at the best of a few batch sizes."""
    rates = []
    for batch in (8, 32) if device == "cpu" else (64, 256):
        x = torch.randn(batch, 3, SIDE, SIDE, device=device)
        with torch.no_grad():
            model(x).cpu()
            started = time.perf_counter()
            for _ in range(3):
                logits = model(x)
            logits.cpu()
        rates.append(3 * batch / (time.perf_counter() - started))
    return max(rates)


def run_rate(study: precompute.Study, file: Path, device: str) -> tuple[float, float]:
    """Return the passes a second from the printed plan to the end, and those seconds."""
    said: list[tuple[float, str]] = []
    outcome = precompute.run(
        study, file, device=device, progress=silent, say=lambda text: said.append((time.perf_counter(), text))
    )
    assert not outcome.failures, outcome.failures
    seconds = time.perf_counter() - next(when for when, text in said if "to compute" in text)
    return outcome.passes / seconds, seconds


def main(device: str = "cpu", models: tuple[str, ...] = ("resnet50", "vit_base_patch16_224"), images: int = 16) -> None:
    tune_process()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "images")
        write_images(folder, each=max(images, 16))
        for index, architecture in enumerate(models):
            model = fitted(architecture, folder, device)
            options = {"size": SIDE, "mean": MEAN, "std": STD, "seeds": 1}
            warm = precompute.Study(folder, model, images=1, preset="quick", **options)
            run_rate(warm, Path(name, f"warm-{index}.duckdb"), device)  # a GPU loads each kernel on first use
            study = precompute.Study(folder, model, images=images, **options)
            rate, seconds = run_rate(study, Path(name, f"{index}.duckdb"), device)
            bare = bare_rate(model, device)
            print(f"{architecture}: {seconds:.0f} s, {rate:,.0f} passes a second, {rate / bare:.0%} of {bare:,.0f}.")


if __name__ == "__main__":
    cyclopts.run(main)
