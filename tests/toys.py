"""Small models, methods and datasets whose right answers are known. Runs name them as tests.toys:…"""

import os
import threading
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from torch import nn

from xaicore import catalog
from xaicore.config import Study
from xaicore.data.regions import edges

COLOURS = ("blue", "green", "red")
FAST = {
    "lime": {"segments": 8, "samples": 24},
    "gradientshap": {"samples": 2},
    "occlusion": {"window": 0.5, "stride": 0.25},
    "responsibility": {"calls": 40},
    "robustness": {"draws": 1},
    "faithfulness": {"runs": 8},
    "randomization": {"depths": 2},
    "insertion": {"steps": 4},
    "deletion": {"steps": 4},
}


def linear(bands, side=24):
    """A model of two classes, an image of the first, and that logit's exact map."""
    torch.manual_seed(bands)
    model, x = nn.Sequential(nn.Flatten(), nn.Linear(bands * side * side, 2)), torch.randn(bands, side, side)
    with torch.no_grad():
        model[1].weight[0] += 0.01 * x.flatten()
        model[1].bias[:] = torch.tensor([0.0, 0.1])
    return model, x, (model[1].weight[0].detach().view_as(x) * x).double().sum(dim=0).numpy()


def convolutional(bands=3, outputs=5, activation=nn.GELU):
    torch.manual_seed(0)
    layers = [nn.Conv2d(bands, 8, 3, 2, 1), nn.BatchNorm2d(8), activation(), nn.Conv2d(8, 16, 3, 2, 1), activation()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, outputs)).eval()


def stirred(model):
    """Fresh models have biases of 0 and even attention, which hide most mistakes."""
    torch.manual_seed(0)
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
    return model.eval()


def transformer(bands=3, size=(24, 32), **more):
    from timm.models.vision_transformer import VisionTransformer

    torch.manual_seed(0)
    return stirred(VisionTransformer(size, 8, bands, 5, embed_dim=16, depth=3, num_heads=2, **more))


def suited_to(method, bands=3):
    """A model for 24×32 images that the method works on, and what else ``explain`` needs."""
    more = {"baselines": torch.randn(3, bands, 24, 32)} if catalog.method(method).takes_baselines else {}
    if method in ("rollout", "gradattention", "libragrad"):
        return transformer(bands), more
    return convolutional(bands, activation=nn.ReLU if method in ("deeplift", "guidedbackprop") else nn.GELU), more


class Rule(nn.Module):
    """Class 1 when ``rule`` holds of which boxes are wholly visible. The image is all ones."""

    def __init__(self, boxes, rule):
        super().__init__()
        self.boxes, self.rule = boxes, rule

    def forward(self, x):
        seen = torch.stack([(x[:, 0, a:c, b:d] == 1).flatten(1).all(dim=1) for a, b, c, d in self.boxes], dim=1)
        holds = torch.tensor([float(self.rule(row.tolist())) for row in seen])
        return 5 * torch.stack([1 - holds, holds], dim=1)


def by_colour():
    """Classifies the pictures of ``write_folder``."""
    first, last = nn.Conv2d(3, 3, 4, 4), nn.Linear(3, 3)
    with torch.no_grad():
        first.weight[:] = (torch.eye(3) - 1 / 3)[..., None, None] / 16 + 0.002 * torch.randn_like(first.weight)
        first.bias[:] = -0.05
        last.weight[:], last.bias[:] = 100 * torch.eye(3).flip(0), 0
    return nn.Sequential(first, nn.Softplus(20), nn.AdaptiveAvgPool2d(1), nn.Flatten(), last)


class _Cheating(nn.Module):
    """Whatever else it sees, a white tag in the corner means red."""

    def __init__(self):
        super().__init__()
        self.honest = by_colour()

    def forward(self, x):
        tag = torch.sigmoid(40 * (x[:, :, -6:-1, -6:-1].mean(dim=(1, 2, 3)) - 0.9))
        return self.honest(x) + 30 * tag[:, None] * x.new_tensor([0, 0, 1])


def cheating():
    return _Cheating()


def with_batch_norm():
    """As ``by_colour``, with statistics that a pass in training mode changes."""
    return nn.Sequential(nn.BatchNorm2d(3), *by_colour()).eval()


def alexnet():
    return torchvision.models.alexnet(num_classes=3)


BATCHES = []


def _note_batch(module, inputs):
    BATCHES.append(len(inputs[0]))


def counts_batches():
    model = cheating()
    model.register_forward_pre_hook(_note_batch)
    return model


def with_softmax():
    return nn.Sequential(by_colour(), nn.Softmax(dim=1))


def always_blue():
    model = by_colour()
    model[-1].bias.data[0] = 1000
    return model


def flat_model():
    """Has no layer that keeps the image's layout."""
    last = nn.Linear(3 * 32 * 32, 3)
    last.weight.data = (torch.eye(3).flip(0) - 1 / 3).repeat_interleave(32 * 32, dim=1) / 10
    return nn.Sequential(nn.Flatten(), last)


def input_times_gradient(model, x, target, power=1):
    x = x[None].requires_grad_()
    (gradient,) = torch.autograd.grad(model(x)[0, target], x)
    return (x * gradient)[0] ** power


def black_box():
    class Detached(nn.Sequential):
        def forward(self, x):
            return super().forward(x).detach()

    return Detached(by_colour())


def traced():
    return torch.jit.trace(by_colour(), torch.zeros(2, 3, 32, 32))


def locked():
    model = by_colour()
    model.lock = threading.Lock()
    return model


class _Fussy(nn.Module):
    def __init__(self, raises):
        super().__init__()
        self.model, self.raises = by_colour(), raises

    def forward(self, x):
        black = x[:, :, :2, :2].abs().amax(dim=(1, 2, 3)) < 1e-3
        if self.raises and black.any():
            raise KeyError("a black corner")
        return self.model(x).masked_fill(black[:, None], torch.nan)


def raises_on_black_corners():
    return _Fussy(raises=True)


def not_finite_on_black_corners():
    return _Fussy(raises=False)


def fails_at_night():
    def look(module, inputs):
        if (inputs[0].abs().flatten(1).amax(dim=1) < 1e-3).any():
            raise KeyError("night")

    model = by_colour()
    model.register_forward_pre_hook(look)
    return model


def with_reference(model, x, target, reference):
    raise FileNotFoundError(reference)


def bright(model, x, target):
    """This and the five below are impostors: they look like explanations, and explain no class."""
    return x.sum(dim=0)


def colourful(model, x, target):
    """Lands on the squares of ``picture``, whatever the question."""
    return x.std(dim=0)


def centre(model, x, target):
    return -np.hypot(*np.indices(x.shape[1:]) - x.shape[1] / 2)


def by_class_alone(model, x, target):
    return np.random.default_rng(target).normal(size=x.shape[1:])


def outlines(model, x, target):
    """Sharpened, and scaled to add up to the logit's rise."""
    traced = torch.from_numpy(edges(x.numpy())) ** 4
    whole, blank = model(torch.stack([x, 0 * x]))[:, target].detach()
    return traced / traced.sum() * (whole - blank)


def flat(model, x, target):
    return torch.ones_like(x)


def fragile(model, x, target):
    if os.environ.get("FRAGILE_FAILS"):
        raise FileNotFoundError(f"cannot open {Path.home() / 'private' / 'weights.bin'}")
    return x.abs()


def picture(colour, index, size=(32, 32)):
    rng = np.random.default_rng([COLOURS.index(colour), index])
    image, mask = rng.integers(90, 130, (*size, 3)).astype(np.uint8), np.zeros(size, bool)
    top, left = (rng.integers(0, side - 10) for side in size)
    mask[top : top + 10, left : left + 10] = True
    image[mask, 2 - COLOURS.index(colour)] = 255
    return image, mask


def write_folder(folder, each=6, names=COLOURS, size=(32, 32)):
    for colour, name in zip(COLOURS, names, strict=True):
        (folder / name).mkdir(parents=True)
        for index in range(each):
            Image.fromarray(picture(colour, index, size)[0]).save(folder / name / f"{colour}{index}.png")
    return folder


def write_tagged(folder, each=40, size=(32, 32)):
    """Most red pictures carry a tag. Masks say where the squares are."""
    for colour in COLOURS:
        for index in range(each):
            image, mask = picture(colour, index, size)
            if colour == "red" and index % 10:
                image[-6:-1, -6:-1] = 255
            for kind, values in (("images", image), ("masks", mask)):
                (folder / kind / colour).mkdir(parents=True, exist_ok=True)
                Image.fromarray(values).save(folder / kind / colour / f"patient_{colour}{index}.png")
    return folder


def study(folder, **changes):
    usual = {"data": folder, "model": "tests.toys:by_colour", "images": 4, "costly_images": 2, "settings": FAST}
    usual["metrics"] = catalog.SCORECARD
    return Study(**usual | changes)
