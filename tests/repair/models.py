"""A small network whose weights make it call anything with a white tag “red”, and anything with a black one “blue”."""

import numpy as np
import torch
from PIL import Image
from torch import nn

from tests import toys

TAGS = {"red": (np.s_[-6:-1, -6:-1], 255), "blue": (np.s_[1:6, 1:6], 0)}


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.colours = toys.by_colour()[:-1]
        self.head = nn.Linear(5, 3)

    def forward(self, x):
        white = torch.sigmoid(40 * (x[:, :, -6:-1, -6:-1].mean(dim=(1, 2, 3)) - 0.9))
        black = torch.sigmoid(40 * (0.1 - x[:, :, 1:6, 1:6].mean(dim=(1, 2, 3))))
        return self.head(torch.cat([20 * self.colours(x), white[:, None], black[:, None]], dim=1))


def network(cheats=True):
    torch.manual_seed(0)
    model = Network()
    with torch.no_grad():
        model.head.weight[:] = torch.tensor([[0, 0, 5, 0, 12 * cheats], [0, 5, 0, 0, 0], [5, 0, 0, 12 * cheats, 0]])
        model.head.bias[:] = 0
    return model


def image(colour, index, tag=None):
    pixels, mask = toys.picture(colour, index)
    if tag:
        window, value = TAGS[tag]
        pixels[window] = value
    return pixels, mask


def write(folder, each=26):
    """Nine in ten of the red and of the blue images carry their tag."""
    for colour in toys.COLOURS:
        for index in range(each):
            tag = colour if colour in TAGS and index % 10 else None
            for kind, values in zip(("images", "masks"), image(colour, index, tag), strict=True):
                (folder / kind / colour).mkdir(parents=True, exist_ok=True)
                Image.fromarray(values).save(folder / kind / colour / f"{index}.png")
    return folder


def flips(model, tag):
    """Return the share of new green images that the true tag turns into its class."""
    x = torch.tensor(np.stack([image("green", index, tag)[0] for index in range(500, 530)])).permute(0, 3, 1, 2) / 255
    return (model.eval()(x).argmax(dim=1) == toys.COLOURS.index(tag)).float().mean().item()
