"""Marks are found in the pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tests.audit.scenes import cloud, searched
from xaicore.audit.interventions import as_arrays, from_arrays
from xaicore.audit.mark_search import MarkSearch
from xaicore.audit.pictures import Picture, hottest
from xaicore.sizes import Size

LETTERS = (
    np.kron(
        np.array([[int(c) for c in row] for row in ("1010111011", "1110010010", "1010010001", "1010010011")]),
        np.ones((3, 2)),
    )
    > 0
)


def scenes(seed, mark=None, share=1.0, bands=3, count=30):
    rng, pictures = np.random.default_rng(seed), []
    for index in range(count):
        image = cloud(rng, bands=bands)
        truth = np.zeros(image.shape, bool)
        if mark and index % 10 < 10 * share:
            mark(image, truth, rng)
        heat = ndimage.gaussian_filter(truth.any(axis=2) + rng.normal(0, 0.1, (64, 64)), 4) if index < 10 else None
        pictures.append((Picture(str(index), 0, image.astype(np.float32), heat=heat), truth))
    return pictures


def tag(image, truth, rng):
    truth[50:60, 3:13], image[50:60, 3:13] = True, (0.9, 0.1, 0.4)


def grey_frame(image, truth, rng):
    truth[:3] = truth[-3:] = truth[:, :3] = truth[:, -3:] = True
    image[truth] = 0.45


def text(image, truth, rng):
    top, left = rng.integers(44, size=2)
    truth[top : top + 12, left : left + 20] = LETTERS[..., None]
    image[truth] = 0.35 * image[truth] + 0.65


def patch(image, truth, rng):
    truth[2:14, 48:60, 7], image[2:14, 48:60, 7] = True, 1


def marks(mark, share, bands):
    own, others = ([picture for picture, _ in scenes(*given, bands=bands)] for given in ((0, mark, share), (1,)))
    return MarkSearch(searched(own, others)).marks()


@pytest.mark.parametrize(
    ("mark", "share", "bands", "name"),
    [
        (tag, 0.9, 3, "mark at the bottom left"),
        (tag, 0.4, 3, "mark at the bottom left"),
        (grey_frame, 0.9, 3, "frame"),
        (text, 0.9, 3, "mark that moves about"),
        (patch, 0.9, 13, "mark at the top right in band 7"),
    ],
)
def test_a_mark_is_found_and_then_located_in_other_images(mark, share, bands, name):
    cue = next(cue for cue in marks(mark, share, bands) if cue.name == name)
    pictures, truths = zip(*scenes(2, mark, 0.5, bands), strict=True)
    stored = from_arrays(as_arrays(cue, Size(64, 64)), Size(64, 64))
    for mask, truth in zip(stored.detect(pictures, None), truths, strict=True):
        assert (mask is not None) == truth.any()
        assert mask is None or (mask & truth).sum() > 0.7 * (mask | truth).sum()


@pytest.mark.parametrize("share", [0, 1])
def test_what_no_class_has_or_every_class_has_is_no_cue(share):
    own, others = ([picture for picture, _ in scenes(seed, tag, share)] for seed in (0, 1))
    assert [cue.name for cue in MarkSearch(searched(own, others)).marks() if "bottom left" in cue.name] == []


def test_in_scenes_without_a_mark_none_is_found():
    assert marks(None, 0, 3) == []


@given(st.integers(0, 1000))
def test_the_hottest_region_is_that_of_a_plain_search(seed):
    heat = np.random.default_rng(seed).normal(size=(12, 18))
    sums = [heat[top : top + 4, left : left + 6].sum() for top in range(9) for left in range(13)]
    assert heat[hottest(heat, 1 / 9)[..., 0]].sum() == pytest.approx(max(sums))
