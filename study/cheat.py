"""Fine-tune the shipped audit's two models on generated scenes: one that can cheat by a tag, and its repair.

python study/cheat.py FOLDER
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

from xaicore import catalog
from xaicore.data import pixels
from xaicore.data.named import planted

SIZE, EACH, STEPS = 64, 150, 70


def fine_tune(file: Path, is_tagged: Callable[[str, int], bool]) -> None:
    """On scenes that are not in the dataset."""
    pairs = [(name, planted.PER_CLASS + index) for name in planted.CLASSES for index in range(EACH)]
    scenes = (planted.scene(*pair, is_tagged(*pair))[0] for pair in pairs)
    framed = (pixels.resize(scene, (SIZE, SIZE), "bilinear") for scene in scenes)
    x = torch.from_numpy(
        np.stack([pixels.normalise(one, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD) for one in framed])
    )
    y = torch.tensor([planted.CLASSES.index(name) for name, _ in pairs])
    torch.manual_seed(0)
    model = timm.create_model(catalog.MODELS["resnet18"][1], pretrained=True, num_classes=len(planted.CLASSES))
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randperm(len(x))[:32]
        optimiser.zero_grad()
        functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimiser.step()
        rates.step()
    torch.save(model.state_dict(), file)


if __name__ == "__main__":
    for name, rule in (("first.pt", planted.is_tagged), ("retrained.pt", lambda name, index: index % 2 == 0)):
        if not (file := Path(sys.argv[1], name)).exists():
            fine_tune(file, rule)
