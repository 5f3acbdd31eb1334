"""Cloudy scenes, in which cues can be planted."""

import numpy as np
from scipy import ndimage

from xaicore.audit.pictures import Picture, Searched


def cloud(rng, size=(64, 64), bands=3):
    values = rng.normal(size=(*size, 1)) + rng.normal(size=(*size, bands)) / 2
    coarse, fine = (ndimage.gaussian_filter(values, (sigma, sigma, 0)) for sigma in (3, 0.8))
    return (0.45 + coarse + 0.05 * fine).astype(np.float32)


def pictures(images, label=0):
    return [Picture(str(index), label, image.astype(np.float32)) for index, image in enumerate(images)]


def searched(own, others):
    bands = own[0].pixels.shape[2]
    names = [f"band {number}" for number in range(bands)]
    return Searched(own=own, others=others, band_names=names, is_sensor_data=bands > 3)
