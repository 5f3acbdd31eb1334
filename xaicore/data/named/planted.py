"""Synthetic scenes in which one small shape decides the class, so that the right region is known."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from xaicore.data.raster import Raster
from xaicore.data.source import Item, Source, stamp
from xaicore.identity.seeds import generator

CLASSES = ("cross", "ring", "square", "triangle")
PER_CLASS = 250
SIDE = 96
_PARTLY_HIDDEN_SHARE = 0.3
_TAG = np.s_[-21:-3, -21:-3]
_TAG_CENTRE = np.s_[-17:-7, -17:-7]
_TAG_RED = (0.9, 0.05, 0.05)


def source(name: str, folder: Path) -> Source:
    recipe = f"{stamp(Path(__file__))} {name}"  # the scenes change only when this file does
    items = []
    for label in CLASSES:
        for index in range(PER_CLASS):
            tagged = name.endswith("tagged") and is_tagged(label, index)
            item = Item(
                name=f"{label}/{index:03}",
                label=label,
                load=partial(_picture, label, index, tagged),
                stamp=recipe,
                region=partial(_mask, label, index, tagged),
            )
            items.append(item)
    return Source(name, items, region="masks")


def is_tagged(label: str, index: int) -> bool:
    """Tell whether a scene carries the tag in the tagged dataset. Nine squares in ten do."""
    return label == "square" and index % 10 > 0


def scene(label: str, index: int, tagged: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the H×W×3 uint8 picture, and the exact H×W mask of what can be seen of its shape."""
    # The order of the random draws decides the pixels, and with them the id of every study on this dataset.
    rng = generator("planted", label, index)
    ground_colour = rng.uniform(0.25, 0.55, 3)
    image = np.broadcast_to(ground_colour, (SIDE, SIDE, 3)).copy()
    image += _smooth_noise(rng, cells=4, bands=3, deviation=0.05)
    image += _smooth_noise(rng, cells=24, bands=1, deviation=0.04)

    def paint(shape: str, centre: np.ndarray, radius: float) -> np.ndarray:
        """Paint a shape at a random angle in a random colour, and return the pixels that it covers."""
        angle = rng.uniform(0, 2 * np.pi)
        brightness = rng.choice([-0.6, 1], p=[0.3, 0.7]) * 0.33
        tint = rng.uniform(-0.17, 0.17, 3)
        colour = ground_colour + brightness + tint
        cover = np.clip(_depth(shape, centre, radius, angle) + 0.5, 0, 1)
        image[:] += cover[..., None] * (colour - image)
        return cover > 0.5

    distractors = rng.integers(2, 5)
    for _ in range(distractors):
        paint(shape=rng.choice(["blob", "bar"]), centre=rng.uniform(5, SIDE - 5, 2), radius=rng.uniform(6, 12))
    centre = rng.uniform(18, SIDE - 18, 2)
    radius = rng.uniform(12, 17)
    mask = paint(label, centre, radius)
    if rng.random() < _PARTLY_HIDDEN_SHARE:
        bearing = rng.uniform(0, 2 * np.pi)
        offset = 0.7 * radius * np.array([np.cos(bearing), np.sin(bearing)])
        hidden = paint("blob", centre + offset, 0.7 * radius)
        mask &= ~hidden
    if tagged:
        image[_TAG] = 1
        image[_TAG_CENTRE] = _TAG_RED
        mask[_TAG] = False
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8), mask


def _smooth_noise(rng: np.random.Generator, cells: int, bands: int, deviation: float) -> np.ndarray:
    """Draw noise on a grid of cells × cells, and enlarge it to H×W×bands."""
    noise = rng.normal(0, deviation, (bands, cells, cells))
    return np.stack([ndimage.zoom(band, SIDE / cells, order=1) for band in noise], axis=2)


def _depth(shape: str, centre: np.ndarray, radius: float, angle: float) -> np.ndarray:
    """Return how far each pixel lies inside the shape, in pixels. It is negative outside."""
    rows, columns = np.indices((SIDE, SIDE)) - centre[:, None, None]
    # u and v are coordinates along the shape's own axes, in units of its radius.
    u = (rows * np.cos(angle) + columns * np.sin(angle)) / radius
    v = (columns * np.cos(angle) - rows * np.sin(angle)) / radius
    far = np.maximum(abs(u), abs(v))
    near = np.minimum(abs(u), abs(v))
    depths = {
        "cross": lambda: np.minimum(1 - far, 0.28 - near),
        "ring": lambda: 0.22 - abs(np.hypot(u, v) - 0.78),
        "square": lambda: 0.75 - far,
        "triangle": lambda: 0.58 - np.maximum(-u, 0.5 * u + 0.866 * abs(v)),
        "blob": lambda: 0.6 * (1 - np.hypot(u, v / 0.6)),
        "bar": lambda: np.minimum(1 - abs(u), 0.14 - abs(v)),
    }
    return radius * depths[shape]()


def _picture(label: str, index: int, tagged: bool) -> Raster:
    picture, _ = scene(label, index, tagged)
    return Raster(picture, white=255)


def _mask(label: str, index: int, tagged: bool, shape: tuple[int, int]) -> np.ndarray:
    _, mask = scene(label, index, tagged)
    return mask
