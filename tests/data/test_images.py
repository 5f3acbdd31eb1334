"""One image, saved in the ways that people save them."""

import io
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from tests import helpers
from xaicore import UserError
from xaicore.data import images, pixels, regions
from xaicore.data.display import BandDisplay
from xaicore.data.framing import Framing
from xaicore.data.images import read_image
from xaicore.data.preprocessing import Preprocessing
from xaicore.sizes import Size

PHOTO, PLAIN = Framing(Size.of(32), 3), BandDisplay()
RNG = np.random.default_rng(0)
RGB = ndimage.zoom(RNG.integers(0, 256, (3, 4, 3)).astype(np.uint8), (16, 16, 1), order=1)
GREY = RGB[..., 0]
SENSOR = RNG.integers(100, 4000, (48, 64, 13)).astype(np.uint16)


def saved(image, format="PNG", **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        buffer := io.BytesIO(), format, **options
    )
    return buffer.getvalue()


def tiff(values, overviews=False, **options):
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        writer.write(values, metadata=None, **options)
        if overviews:
            writer.write(values[::2, ::2], subfiletype=1, metadata=None, **options)
    return buffer.getvalue()


def turned(orientation, undo):
    exif = Image.Exif()
    exif[274] = orientation
    return saved(Image.fromarray(RGB).transpose(undo), exif=exif)


def read(data, framing=PHOTO, look=PLAIN):
    return Preprocessing(framing, (), (), look).read(data, "file")


def seen(data, framing=PHOTO, look=PLAIN):
    return pixels.as_float(read(data, framing, look)[0])


T = Image.Transpose
LOSSLESS = {
    "webp": saved(RGB, "WEBP", lossless=True),
    "bmp": saved(RGB, "BMP"),
    "alpha": saved(Image.fromarray(RGB).convert("RGBA")),
    "alpha tiff": saved(Image.fromarray(RGB).convert("RGBA"), "TIFF"),
    "cmyk tiff": saved(Image.fromarray(RGB).convert("CMYK"), "TIFF"),
    "16-bit png": imagecodecs.png_encode(RGB.astype(np.uint16) * 257),
    "16-bit tiff": tiff(RGB.astype(np.uint16) * 257, photometric="rgb"),
    "float tiff": tiff(RGB.astype(np.float32) / 255, photometric="rgb"),
    "planar": tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "tiled": tiff(RGB, tile=(16, 16)),
    "lzw": tiff(RGB, compression="lzw"),
    "deflate": tiff(RGB, compression="zlib"),
    "bigtiff": saved(RGB, "TIFF", big_tiff=True),
    "overviews": tiff(RGB, overviews=True),
    **{
        f"exif {number}": turned(number, undo)
        for number, undo in enumerate(
            [T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM, T.TRANSPOSE, T.ROTATE_90, T.TRANSVERSE, T.ROTATE_270],
            2,
        )
    },
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_is_the_same_image(form):
    assert np.array_equal(seen(LOSSLESS[form]), seen(saved(RGB)))
    assert read_image(LOSSLESS[form], form).digest() == read_image(saved(RGB), "clean").digest()


@pytest.mark.parametrize(
    "data",
    [
        saved(RGB, "JPEG", quality=95),
        saved(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=95),
        tiff(RGB, compression="jpeg"),
    ],
    ids=["jpeg", "cmyk jpeg", "jpeg in tiff"],
)
def test_a_lossy_form_is_nearly_the_same(data):
    assert np.abs(seen(data) - seen(saved(RGB))).mean() < 0.01


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_grey_and_palette_images_are_their_colours(format):
    for image in (Image.fromarray(GREY), Image.fromarray(GREY).convert("LA"), Image.fromarray(RGB).quantize()):
        assert np.array_equal(seen(saved(image, format)), seen(saved(image.convert("RGB"))))
    assert np.array_equal(seen(saved(GREY.astype(np.uint16) * 257, format)), seen(saved(GREY)))


def test_what_is_transparent_is_white():
    assert seen(saved(np.dstack([RGB, 0 * GREY]))).min() == 1


@pytest.mark.parametrize(
    "data",
    [
        tiff(SENSOR, photometric="minisblack", planarconfig="contig"),
        tiff(SENSOR.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate", compression="lzw"),
        tiff(SENSOR.astype(np.float32), overviews=True, photometric="minisblack", planarconfig="contig", tile=(16, 16)),
    ],
    ids=["interleaved", "planar", "float with overviews"],
)
def test_thirteen_bands_keep_their_values(data):
    assert np.array_equal(read_image(data, "file").values, SENSOR)
    with pytest.raises(UserError, match="has 13 bands, and this model takes 3"):
        seen(data)


def test_sensor_values_for_a_photo_model_are_stretched_and_said_to_be():
    framed, notes = read(tiff(SENSOR[..., :3], photometric="rgb"))
    assert framed.mean() == pytest.approx(0.5, abs=0.05)
    assert "stretched" in notes[0]


def test_a_radar_chip_is_the_same_at_any_depth_and_in_colour():
    radar = (Framing(Size.of(32), 1, sensor=True), BandDisplay(high=(240.0,)))
    for form in (saved(GREY.astype(np.uint16) * 257), tiff(GREY / np.float32(255)), saved(np.dstack([GREY] * 3))):
        assert np.array_equal(seen(form, *radar), seen(saved(GREY), *radar))


@pytest.mark.parametrize("bands", [1, 3])
def test_what_is_transparent_in_sensor_values_has_no_data(bands):
    alpha = np.where(GREY > 128, 65535, 0).astype(np.uint16)
    values = read_image(imagecodecs.png_encode(np.dstack([SENSOR[..., :bands], alpha])), "file").values
    assert np.array_equal(values, np.where(alpha[..., None], SENSOR[..., :bands], np.nan), equal_nan=True)


def test_no_data_becomes_blank():
    values = SENSOR[:32, :32, 0].astype(np.int16)
    values[:8] = -9999
    framed = seen(
        tiff(values, extratags=[(42113, "s", 0, "-9999")]),
        Framing(Size.of(32), 1, sensor=True),
        BandDisplay(high=(4000,)),
    )
    assert not pixels.normalise(framed, (2000,), (900,))[0, :8].any()
    assert not regions.otsu(framed)[:8].any()
    assert regions.otsu(framed)[8:].mean() == pytest.approx(0.5, abs=0.1)


@given(
    st.sampled_from([saved(RGB), saved(RGB, "JPEG"), saved(RGB, "WEBP"), tiff(RGB, compression="lzw")]),
    st.floats(0, 0.9),
)
def test_a_file_cut_short_is_named(data, share):
    with pytest.raises(UserError, match=r"Cannot read holiday\.jpg"):
        read_image(data[: int(len(data) * share)], "holiday.jpg")


def claiming(side):
    header = b"IHDR" + struct.pack(">II", side, side) + saved(RGB)[24:29]
    return saved(RGB)[:12] + header + struct.pack(">I", zlib.crc32(header)) + saved(RGB)[33:]


def test_a_vast_size_in_the_header_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "a.png").write_bytes(claiming(11_000))
    (tmp_path / "b.png").write_bytes(claiming(900_000))
    (tmp_path / "c.tif").write_bytes(tiff(RGB))
    with tifffile.TiffFile(tmp_path / "c.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(60_000)
    code = """
import pathlib, resource
from xaicore.data.images import UserError, read_image
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for path in pathlib.Path().iterdir():
    try: read_image(path)
    except UserError as error: print(error)
"""
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout
    assert printed.count("limit of 100 megapixels") == 3


def test_otsu_marks_what_is_bright_in_every_band_and_for_radar_in_the_first():
    image = np.full((4, 4, 2), 10, np.uint8)
    image[:2, :, 0] = image[:, :2, 1] = 250
    assert np.argwhere(regions.otsu(image)).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert regions.otsu(image, radar=True).sum(axis=1).tolist() == [4, 4, 0, 0]


@pytest.mark.parametrize("segmenter", regions.SEGMENTERS)
@pytest.mark.parametrize(("bands", "side"), [(1, 64), (2, 96), (13, 64), (3, 128)])
def test_superpixels_are_many_and_numbered_without_gaps(segmenter, bands, side):
    x = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(bands, side, side)), (0, 2, 2))
    labels = np.unique(regions.superpixels(x, segmenter))
    assert labels.tolist() == list(range(len(labels)))
    assert 10 <= len(labels) <= 100


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "float TIFF"])
def test_a_very_large_lone_image_is_thinned_while_it_is_read(kind, monkeypatch, tmp_path):
    monkeypatch.setattr("xaicore.data.raster._LARGE", 1_000_000)
    monkeypatch.setattr("xaicore.data.raster._THINNED", 400_000)
    values = pixels.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (1100, 1500))
    if kind == "float TIFF":
        tifffile.imwrite(tmp_path / "large", values / np.float32(255), photometric="rgb")
    else:
        Image.fromarray(values).save(tmp_path / "large", kind)
    thin, whole = (read_image(tmp_path / "large", thin=thin) for thin in (True, False))
    (framed, notes), (expected, same) = (
        helpers.preprocessing(64).read(each, "large") for each in (tmp_path / "large", whole.values)
    )
    assert (thin.values.shape, notes) == ((550, 750, 3), same)
    assert pixels.as_float(framed) == pytest.approx(pixels.as_float(expected), abs=0.02)


def test_a_16_bit_picture_is_turned_upright_from_a_file_in_memory_and_when_thinned(monkeypatch):
    shown = np.zeros((40, 60), np.uint16)
    shown[:20, :30] = 60000
    exif = Image.Exif()
    exif[274] = 6
    data = saved(Image.fromarray(shown).transpose(T.ROTATE_90), exif=exif)
    assert np.array_equal(images.read_image(data).values[..., 0], shown)
    assert np.array_equal(images.in_memory(Image.open(io.BytesIO(data))).values[..., 0], shown)
    monkeypatch.setattr(images, "thinning", lambda *sides, bands: 2)
    assert np.array_equal(images.read_image(data, thin=True).values[..., 0], shown[::2, ::2])
