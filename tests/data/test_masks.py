"""One mask, saved in the ways that people save them."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from tests import toys
from tests.data.test_geotiff import write
from xaicore import UserError
from xaicore.data import dataset, locate
from xaicore.data.masks import read_mask

MASK = np.zeros((32, 32), bool)
MASK[8:16, 8:16] = True
ONES = MASK.astype(np.uint8)


def painted(inside, outside):
    return Image.fromarray(np.where(MASK[..., None], inside, outside).astype(np.uint8))


def indexed(palette, indices=ONES, **info):
    image = Image.fromarray(indices)
    image.putpalette([value for colour in palette for value in colour])
    image.info |= info
    return image


PICTURES = {
    "red on transparent": painted((255, 0, 0, 255), (0, 0, 0, 0)),
    "white on transparent white": painted((255, 255, 255, 255), (255, 255, 255, 0)),
    "black on transparent": painted((0, 0, 0, 255), (0, 0, 0, 0)),
    "a see-through overlay": painted((0, 255, 0, 90), (0, 0, 0, 0)),
    "white on opaque black": painted((255, 255, 255, 255), (0, 0, 0, 255)),
    "grey and alpha": painted((255, 255), (0, 0)),
    "dark blue": painted((0, 0, 1), (0, 0, 0)),
    "one bit": Image.fromarray(MASK),
    "sixteen bits": Image.fromarray(MASK.astype(np.uint16) * 300),
    "palette from purple": indexed([(68, 1, 84), (253, 231, 37)]),
    "palette from white to black": indexed([(255, 255, 255), (0, 0, 0)]),
    "palette with black second": indexed([(255, 255, 255), (0, 0, 0)], 1 - ONES),
    "see-through on opaque black": painted((255, 0, 0, 100), (0, 0, 0, 255)),
    "palette all black": indexed([(0, 0, 0), (0, 0, 0)]),
    "twelve colours": Image.fromarray(
        ONES[..., None] * np.resize(np.uint8([[n, 9, 0] for n in range(35, 256, 20)]), (32, 32, 3))
    ),
    "quantised": painted((255, 0, 0), (0, 0, 0)).quantize(),
    "many labels and a void": Image.fromarray(ONES * np.resize(np.uint8([*range(1, 20), 255]), MASK.shape)),
}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("form", PICTURES)
def test_a_mask_is_labels_and_not_a_picture(tmp_path, form, suffix):
    PICTURES[form].save(file := tmp_path / f"mask{suffix}")
    assert np.array_equal(read_mask(file, MASK.shape), MASK)


@pytest.mark.parametrize(
    "save",
    [
        lambda file: tifffile.imwrite(file, MASK),
        lambda file: tifffile.imwrite(file, MASK, metadata=None, compression="zlib"),
        lambda file: tifffile.imwrite(file, ONES, photometric="miniswhite"),
        lambda file: tifffile.imwrite(file, ~MASK, photometric="miniswhite", software="scanner", metadata=None),
        lambda file: tifffile.imwrite(file, np.where(MASK, 1, np.nan)),
        lambda file: write(file, np.where(MASK, 1, 255).astype(np.uint8)[..., None], nodata=255),
        lambda file: write(file, ONES[..., None], nbits=1),
        lambda file: Image.fromarray(MASK).save(file, "TIFF", compression="group4"),
        lambda file: Image.fromarray(ONES * 255).save(file, "JPEG", quality=90),
        lambda file: Image.fromarray(ONES * 255).save(file, "GIF"),
        lambda file: indexed([(255, 0, 0), (9, 9, 9)], 1 - ONES).save(file, "PNG", transparency=1),
        lambda file: indexed([(9, 9, 9), (255, 0, 0)]).save(file, "PNG", transparency=0),
        lambda file: indexed(
            [(68, 1, 84), (253, 231, 37), (9, 9, 9)], ONES + 2 * np.eye(32, k=30, dtype=np.uint8)
        ).save(file, "PNG", transparency=2),
    ],
)
def test_other_writers(tmp_path, save):
    save(file := tmp_path / "mask.tif")
    assert np.array_equal(read_mask(file, MASK.shape), MASK)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_a_feathered_mask_ends_halfway(tmp_path, dtype, white):
    tifffile.imwrite(tmp_path / "mask.tif", (ndimage.gaussian_filter(MASK * 1.0, 0.7) * white).astype(dtype))
    assert np.array_equal(read_mask(tmp_path / "mask.tif", MASK.shape), MASK)


def test_an_empty_mask_stays_empty(tmp_path):
    for image in (
        painted((0, 0, 0, 0), (0, 0, 0, 0)),
        indexed([(68, 1, 84)], 0 * ONES),
    ):
        image.save(tmp_path / "mask.png")
        assert not read_mask(tmp_path / "mask.png", MASK.shape).any()


@pytest.mark.parametrize(
    "image", [indexed([(255, 255, 255), (0, 0, 0)], np.tri(32, dtype=np.uint8)), painted((0, 0, 0, 0), (0, 0, 0, 255))]
)
def test_a_mask_that_reads_two_ways_is_named(tmp_path, image):
    image.save(tmp_path / "mask.png")
    with pytest.raises(UserError, match=r"mask\.png.*either could be"):
        read_mask(tmp_path / "mask.png", MASK.shape)


def test_masks_without_a_background_are_refused(tmp_path):
    folder = toys.write_folder(tmp_path / "squares", each=2)
    for file in list(folder.glob("*/*.png")):
        (mask := tmp_path / "trimaps" / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(2 - ONES).save(mask)
    with pytest.raises(UserError, match="covers its whole image"):
        dataset.build(locate.list_source(str(folder), str(tmp_path / "trimaps")))
