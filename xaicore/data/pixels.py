"""From a decoded image to the pixels that a model is given."""

import numpy as np
from PIL import Image

from xaicore.data.raster import Raster
from xaicore.errors import UserError
from xaicore.records import Framing, Look


def frame(raster: Raster, framing: Framing) -> np.ndarray:
    """size×size×bands. The whole image is scaled to the square unless the framing asks for a crop."""
    if framing.sensor:
        values = raster.values.astype(np.float32)
    elif raster.eight_bit is not None:
        values = raster.eight_bit
    else:
        values = (raster.values.astype(np.float32) / np.float32(raster.white)).clip(0, 1)
    if framing.crop:
        values = centre(values, framing.crop)
    values = resize(values, framing.size)
    if values.shape[2] == 1 and framing.bands == 3:
        values = values.repeat(3, axis=2)
    return values if framing.sensor or values.dtype == np.uint8 else values.clip(0, 1)


def frame_upload(raster: Raster, framing: Framing, look: Look, name: str) -> tuple[np.ndarray, list[str]]:
    """Frame a lone image for any classifier, with a sentence on each thing that was done to it."""
    height, width, bands = raster.values.shape
    notes = []
    if bands == 3 and framing.bands == 1 and (raster.values == raster.values[..., :1]).all():
        raster, bands = Raster(raster.values[..., :1], raster.white), 1
    if bands != framing.bands and not (bands == 1 and framing.bands == 3 and not framing.sensor):
        raise UserError(
            f"{name} has {bands} band{'s' * (bands != 1)}, and this model takes {framing.bands}. "
            "Choose a model trained on such images, or save the image with those bands."
        )
    if not np.isfinite(raster.values).any():
        raise UserError(f"{name} has no data: every pixel is marked as missing.")
    if framing.sensor and 1 < max(look.high) <= 255 and raster.eight_bit is not None:
        raster = Raster(raster.eight_bit, 255)  # an 8-bit chip, saved at another depth
    if not framing.sensor and raster.kind != "picture":
        low, high = np.nanpercentile(raster.values, (2, 98))
        raster = Raster(((raster.values.astype(np.float32) - low) / ((high - low) or 1)).clip(0, 1), 1.0)
        notes.append("Its sensor values were stretched between their 2nd and 98th percentiles.")
    if framing.crop and (height, width) != (framing.crop, framing.crop):
        notes.append(f"This model sees only the central {framing.crop} pixels square of {width}×{height}.")
    elif (height, width) != (framing.size, framing.size):
        verb = "scaled" if height == width else "squeezed"
        notes.append(f"The whole {width}×{height} image was {verb} to {framing.size} pixels square.")
    return frame(raster, framing), notes


def centre(values: np.ndarray, side: int) -> np.ndarray:
    """The central square, mirrored outward where the image is smaller."""
    short = [max(0, side - length) for length in values.shape[:2]]
    values = np.pad(values, [*((gap // 2, gap - gap // 2) for gap in short), (0, 0)], mode="symmetric")
    top, left = ((length - side) // 2 for length in values.shape[:2])
    return values[top : top + side, left : left + side]


def resize(values: np.ndarray, size: int) -> np.ndarray:
    """Bicubic with antialiasing, band by band. NaN stays out of its neighbours."""
    if values.shape[:2] == (size, size):
        return np.ascontiguousarray(values)

    def scaled(band: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(band).resize((size, size), Image.Resampling.BICUBIC))

    def scaled_with_gaps(band: np.ndarray) -> np.ndarray:
        if band.dtype == np.uint8 or not (gaps := np.isnan(band)).any():
            return scaled(band)
        weight = scaled((~gaps).astype(np.float32))
        return scaled(np.nan_to_num(band)) / np.where(weight < 0.5, np.float32("nan"), weight)

    return np.stack([scaled_with_gaps(values[..., band]) for band in range(values.shape[2])], axis=2)


def frame_region(mask: np.ndarray, framing: Framing) -> np.ndarray:
    """Frame an H×W bool mask. A region too small to fill any pixel keeps the pixel that it covers most."""
    values = mask.astype(np.float32)[..., None]
    values = centre(values, framing.crop) if framing.crop else values
    cover = np.asarray(Image.fromarray(values[..., 0]).resize((framing.size,) * 2, Image.Resampling.BOX))
    return (cover > 0) & (cover >= min(0.5, cover.max()))


def as_float(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) / 255 if pixels.dtype == np.uint8 else pixels


def normalise(pixels: np.ndarray, mean: tuple[float, ...], std: tuple[float, ...]) -> np.ndarray:
    """C×H×W float32. Pixels with no data become blank."""
    values = (as_float(pixels) - np.array(mean, np.float32)) / np.array(std, np.float32)
    return np.ascontiguousarray(np.nan_to_num(values, nan=0.0).transpose(2, 0, 1))
