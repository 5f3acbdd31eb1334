"""TIFF files as GDAL, Pillow and tifffile write them: the values and the gaps that were written come back."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.enums import ColorInterp

from xaicore import UserError
from xaicore.data import dataset, locate
from xaicore.data.images import read_image
from xaicore.sizes import Size

ON_A_MAP = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
LEFT = np.arange(32)[None].repeat(32, axis=0) < 8


def write(path, values, gaps=None, by=None, **options):
    """From H×W×C. ``by`` says how the gaps are marked."""
    dtype, values = values.dtype, values.copy()
    if by == "alpha":
        opaque = np.iinfo(dtype).max if dtype.kind != "f" and dtype.itemsize < 4 else 255
        values = np.dstack([values, (~gaps * opaque).astype(dtype)])
    elif by in ("nodata", "nan"):
        values[gaps] = marker = np.nan if by == "nan" else 0 if dtype.kind == "u" else -9999
        options |= {"nodata": marker} if by == "nodata" else {}
    height, width, count = values.shape
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=by != "sidecar", GDAL_PAM_ENABLED=False),
        rasterio.open(path, "w", "GTiff", width, height, count, dtype=dtype, **options) as file,
    ):
        if by == "alpha":
            file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
        file.write(values.transpose(2, 0, 1))
        if by in ("mask", "sidecar"):
            file.write_mask(~gaps)
    return path


@settings(max_examples=300)
@given(
    st.sampled_from([1, 2, 3, 4, 5, 13]),
    st.sampled_from(["uint8", "uint16", "int16", "int32", "float32", "float64"]),
    st.sampled_from(["none", "lzw", "deflate", "packbits", "zstd", "lzma", "lerc"]),
    st.sampled_from([None, "alpha", "mask", "sidecar", "nodata", "nan"]),
    st.sampled_from(
        [{}, {"interleave": "band"}, {"tiled": True, "blockxsize": 16, "blockysize": 16}, {"bigtiff": "yes"}]
    ),
    st.integers(0, 1000),
)
def test_a_geotiff_gives_the_values_and_gaps_that_were_written(bands, dtype, compress, by, layout, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(1, 250 if dtype == "uint8" else 4000, (*rng.integers(17, 40, 2), bands)).astype(dtype)
    by = None if by == "nan" and values.dtype.kind != "f" else by
    gaps = (rng.random(values.shape[:2]) < rng.uniform(0.05, 0.95)) & bool(by)
    with tempfile.TemporaryDirectory() as folder:
        read = read_image(
            write(Path(folder, "a.tif"), values, gaps, by, compress=compress, **layout, **ON_A_MAP)
        ).values
    assert np.array_equal(read, np.where(gaps[..., None], np.nan, values).astype(np.float32), equal_nan=True)


@pytest.mark.parametrize("bands", [1, 3, 4, 6])
def test_alpha_in_sensor_data_is_no_data_and_stays_out_of_the_statistics(tmp_path, bands):
    rng = np.random.default_rng(0)
    for index in range(8):
        (folder := tmp_path / "tiles" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        values = rng.normal(1200, 200, (32, 32, bands)).astype(np.uint16)
        write(folder / f"{index}.tif", values, LEFT, "alpha" if index < 4 else "sidecar")
    data = dataset.build(locate.list_source(str(tmp_path / "tiles")), training=False)
    assert (data.bands, data.source.left_out) == (bands, [])
    assert all(np.array_equal(np.isnan(item.load().values).all(axis=2), LEFT) for item in data.test)
    assert data.statistics(data.framing(Size.of(32)))[1] == pytest.approx([200] * bands, rel=0.05)


@pytest.mark.parametrize("edge", [0, 28])
def test_near_infrared_that_is_tagged_as_alpha_stays_a_band(tmp_path, edge):
    values = np.random.default_rng(0).integers(1, 256, (32, 32, 4)).astype(np.uint8)
    values[:, :edge] = 0
    tifffile.imwrite(tmp_path / "array.tif", values)
    for file in (
        tmp_path / "array.tif",
        write(tmp_path / "bare.tif", values),
        write(tmp_path / "a.tif", values, **ON_A_MAP),
    ):
        assert np.array_equal(read_image(file).values, values)


@pytest.mark.parametrize(("dtype", "opaque"), [("uint8", 128), ("uint16", 4095), ("float32", 65535)])
def test_alpha_is_alpha_whatever_stands_for_opaque(tmp_path, dtype, opaque):
    values = np.dstack([np.random.default_rng(0).uniform(1, 250, (32, 32, 3)), ~LEFT * opaque]).astype(dtype)
    read = read_image(write(tmp_path / "a.tif", values, photometric="rgb", alpha="yes", **ON_A_MAP)).values
    assert (read.shape[2], np.array_equal(np.isnan(read).all(axis=2), LEFT)) == (3, True)


def test_a_no_data_value_that_was_rounded_still_marks_the_gaps(tmp_path):
    values = np.where(LEFT, np.finfo(np.float32).min, 5).astype(np.float32)[..., None]
    assert np.array_equal(
        np.isnan(read_image(write(tmp_path / "a.tif", values, nodata=-3.40282e38)).values[..., 0]), LEFT
    )


def test_no_data_in_a_palette_is_an_index(tmp_path):
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 32, 32, 1, dtype="uint8", nodata=0) as file:
        file.write(np.where(LEFT, 0, 3).astype(np.uint8), 1)
        file.write_colormap(1, {0: (255, 255, 255), 3: (0, 0, 0)})
    values = read_image(tmp_path / "a.tif").values
    assert (np.isnan(values[LEFT]).all(), (values[~LEFT] == 0).all()) == (True, True)


def saved(image, format="TIFF", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return read_image(buffer.getvalue(), "file").values


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "jpeg"])
def test_ycbcr_is_turned_into_colour_and_upright(compression, orientation):
    image = Image.new("RGB", (48, 32), (200, 40, 40))
    image.paste((40, 40, 200), (0, 0, 16, 16))
    (exif := Image.Exif())[274] = orientation
    read = saved(image.convert("YCbCr"), compression=compression, tiffinfo={274: orientation})
    assert np.abs(read.astype(int) - saved(image, "PNG", exif=exif)).mean() < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize("alpha", [np.full((32, 32), 128), np.random.default_rng(0).integers(0, 256, (32, 32))])
def test_a_half_transparent_picture_is_as_from_png(mode, alpha):
    image = Image.new("RGB", (32, 32), (200, 0, 0)).convert(mode)
    image.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    assert np.array_equal(saved(image), saved(image, "PNG"))


@pytest.mark.parametrize(
    ("shape", "options", "bands_at"),
    [
        ((48, 32, 32), {"ome": True, "metadata": {"axes": "CYX"}}, 0),
        ((48, 32, 40), {"ome": True, "metadata": {"axes": "CYX"}}, 0),
        ((48, 32, 40), {"imagej": True, "metadata": {"axes": "CYX"}}, 0),
        ((32, 40, 48), {"metadata": {"axes": "YXC"}}, 2),
        ((48, 32, 40), {"metadata": None}, 0),
        ((32, 32, 48), {}, 2),
        ((48, 32, 32), {}, 0),
        ((40, 64, 13), {}, 2),
        ((13, 40, 64), {"compression": "jpeg2000"}, 0),
        ((32, 40, 1), {}, 2),
    ],
)
def test_the_bands_of_a_stack_are_where_the_file_or_its_shape_says(tmp_path, shape, options, bands_at):
    values = np.random.default_rng(0).integers(0, 4000, shape).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert np.array_equal(read_image(tmp_path / "a.tif").values, np.moveaxis(values, bands_at, 2))


@pytest.mark.parametrize("shape", [(32, 32, 32), (32, 40, 48)])
def test_a_stack_that_could_be_either_way_round_is_named(tmp_path, shape):
    tifffile.imwrite(tmp_path / "a.tif", np.ones(shape, np.uint16))
    with pytest.raises(UserError, match="does not say which axis is the bands"):
        read_image(tmp_path / "a.tif")
