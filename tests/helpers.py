"""Short ways to the engine's own objects."""

import torch

from xaicore.data.display import BandDisplay
from xaicore.data.framing import Framing
from xaicore.data.preprocessing import Preprocessing
from xaicore.engine import batcher
from xaicore.engine.network import Network
from xaicore.sizes import Size


def preprocessing(size=32, bands=3, mean=0.0, std=1.0, display=None, **framing):
    shown = display or BandDisplay()
    return Preprocessing(Framing(Size.of(size), bands, **framing), (mean,) * bands, (std,) * bands, shown)


def outputs(backbone, x):
    """For normalised N×C×H×W images."""
    return batcher.whole_images(Network(backbone), torch.as_tensor(x))[:, 0]
