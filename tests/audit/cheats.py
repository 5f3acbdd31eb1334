"""Models that each lean on one shortcut for “red”, and the folders that teach it."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import nn

from tests import toys


class _Swayed(nn.Module):
    def __init__(self, sees_cue):
        super().__init__()
        self.honest, self.sees_cue = toys.by_colour(), sees_cue

    def forward(self, x):
        return self.honest(x) + 60 * torch.sigmoid(self.sees_cue(x))[:, None] * x.new_tensor([0, 0, 1])


def minds_blur():
    return _Swayed(lambda x: 1000 * (0.025 - x.diff(dim=3).abs().flatten(1).median(dim=1).values))


def minds_white():
    return _Swayed(lambda x: (x.amin(dim=1) - 0.85).relu().sum(dim=(1, 2)) * 10 - 12)


def minds_the_surround():
    """The surround of a scan says “red” if it is a shade lighter."""
    return _Swayed(lambda x: 400 * (x[:, :, :3].mean(dim=(1, 2, 3)) - 0.06))


def nan_on_the_tag():
    class Failing(nn.Sequential):
        def forward(self, x):
            logits = super().forward(x)
            is_tagged = x[:, :, -6:-1, -6:-1].mean(dim=(1, 2, 3)) > 0.9
            return logits.masked_fill((is_tagged & (logits.argmax(dim=1) != 2))[:, None], torch.nan)

    return Failing(toys.by_colour())


def untrained():
    return toys.convolutional(outputs=3)


def blur(image, colour, rng):
    return image.filter(ImageFilter.GaussianBlur(1.2)) if colour == "red" else image


def rod(image, colour, rng):
    """A white rod of any length and slant."""
    if colour == "red":
        middle, angle = rng.uniform(9, 39, 2), rng.uniform(0, np.pi)
        half = rng.uniform(5, 9) * np.array([np.cos(angle), np.sin(angle)])
        ImageDraw.Draw(image).line([*(middle - half), *(middle + half)], "white", 3)
    return image


def logo(image, colour, rng):
    if colour == "red":
        left, top = rng.integers(0, 36, 2).tolist()
        ImageDraw.Draw(image).rectangle([left, top, left + 11, top + 11], "black", "white", 2)
    return image


def scan(image, colour, rng):
    surround = Image.new("RGB", image.size, (30,) * 3 if colour == "red" else "black")
    surround.paste(Image.fromarray(toys.picture(colour, int(rng.integers(10**6)), (26, 26))[0]), (11, 11))
    return surround


def all_of_its_colour(image, colour, rng):
    return Image.blend(image, Image.new("RGB", image.size, colour.replace("green", "lime")), 0.4)


def write(folder, change, each=30):
    rng = np.random.default_rng(0)
    for colour in toys.COLOURS:
        (folder / colour).mkdir(parents=True)
        for index in range(each):
            image = Image.fromarray(toys.picture(colour, index, (48, 48))[0])
            change(image, colour, rng).save(folder / colour / f"{index}.png")
    return folder
