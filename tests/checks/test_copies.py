"""Near copies, among tiles of scikit-image's photos."""

import io

import numpy as np
import pytest
import skimage.data
from PIL import Image

from xaicore.checks import copies
from xaicore.checks.copies import candidates, sketch
from xaicore.data import images
from xaicore.data.raster import Raster
from xaicore.progress import silent


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


EDITS = {
    "resized": lambda image: image.resize((70, 81)),
    "recompressed": as_jpeg,
    "flipped": lambda image: image.transpose(Image.FLIP_LEFT_RIGHT),
    "turned": lambda image: image.transpose(Image.ROTATE_90),
    "cropped": lambda image: image.crop((6, 2, 93, 90)),
    "grey": lambda image: image.convert("L"),
    "all": lambda image: as_jpeg(image.crop((3, 5, 92, 94)).transpose(Image.FLIP_TOP_BOTTOM).resize((120, 120))),
}


@pytest.fixture(scope="module")
def tiles():
    photos = map(Image.fromarray, (skimage.data.chelsea(), skimage.data.coffee(), skimage.data.astronaut()))
    corners = [(left, top) for left in range(0, 384, 96) for top in range(0, 288, 96)]
    return [photo.crop((left, top, left + 96, top + 96)) for photo in photos for left, top in corners]


def search(pictures, labels=None):
    squares, noises = map(np.array, zip(*(sketch.of(images.in_memory(each)) for each in pictures), strict=True))
    return copies.find(squares, noises, labels or ["one"] * len(pictures), silent)


@pytest.mark.parametrize("edit", EDITS)
def test_copies_are_found_and_distinct_images_are_kept_apart(tiles, edit):
    originals, edited = np.split(search([*tiles, *map(EDITS[edit], tiles)]).families, 2)
    assert len(set(originals)) == len(tiles)
    assert (originals == edited).mean() >= 0.94
    assert not set(originals) & set(edited[originals != edited])


def test_the_index_finds_what_comparing_all_patches_does(tiles, monkeypatch):
    pictures = [*tiles, *map(EDITS["all"], tiles)]
    expected = search(pictures).families
    monkeypatch.setattr(candidates, "_LEAST_FOR_AN_INDEX", 0)
    assert (search(pictures).families == expected).all()


def test_one_shape_with_other_grain_is_no_copy():
    rng = np.random.default_rng(0)
    target = np.exp(-(np.hypot(*np.indices((64, 64)) - 32) ** 2) / 60)
    chips = [((30 + 120 * target) * rng.rayleigh(0.7, target.shape)).clip(0, 255).astype(np.uint8) for _ in range(30)]
    assert len(set(search(chips).families)) == 30


def test_the_frames_of_a_fixed_camera_are_a_crowd_and_not_copies(tiles):
    frames = []
    for index in range(24):
        frame = np.array(tiles[5])
        frame[10 + 3 * index, 20:24] += 9
        frames.append(frame)
    found = search([*frames, *tiles[6:]], ["good", "faulty"] * 12 + ["good"] * len(tiles[6:]))
    assert found.in_a_crowd.tolist() == [True] * 24 + [False] * len(tiles[6:])
    assert len(set(found.families)) == len(found.families)


def test_flat_images_and_gaps_are_no_copies_of_each_other():
    flat = [np.full((size, 40, 3), value, np.uint8) for size, value in ((1, 0), (40, 0), (40, 200))]
    assert len(set(search(flat).families)) == 3
    assert not sketch.of(Raster(np.full((9, 9, 5), np.nan, np.float32), white=1)).square.any()
