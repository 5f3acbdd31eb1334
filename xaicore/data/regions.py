"""What is found in an image without a model: the Otsu region of interest, edges and superpixels."""

import numpy as np
from skimage import filters, segmentation

from xaicore.data.display import BandDisplay
from xaicore.data.pixels import as_float
from xaicore.data.sample import Sample

SEGMENTERS = {"quickshift": "Quickshift", "slic": "SLIC", "felzenszwalb": "Felzenszwalb"}


def otsu(pixels: np.ndarray, radar: bool = False) -> np.ndarray:
    """H×W bool: above Otsu's threshold in every band. For radar, in the magnitude alone."""
    region = np.ones(pixels.shape[:2], bool)
    for band in np.moveaxis(as_float(pixels[..., :1] if radar else pixels), 2, 0):
        known = band[np.isfinite(band)]
        if not known.size:
            return np.zeros_like(region)
        # Counting each distinct value keeps the threshold exact, where 256 bins would shift it.
        levels, counts = np.unique(known, return_counts=True)
        threshold = filters.threshold_otsu(hist=(counts, levels)) if len(levels) > 1 else levels[0]
        region &= band > threshold
    return region


def region_of(sample: Sample, display: BandDisplay) -> np.ndarray | None:
    if sample.region is not None or sample.pixels is None:
        return sample.region
    return otsu(sample.pixels, display.radar)


def edges(x: np.ndarray) -> np.ndarray:
    """H×W, from a C×H×W image."""
    return np.sum([filters.sobel(band) for band in x.astype(np.float64)], axis=0)


def superpixels(x: np.ndarray, segmenter: str = "slic", count: int = 40) -> np.ndarray:
    """Label a normalised C×H×W image from 0 without gaps, in about ``count`` segments at any size."""
    image = np.moveaxis(x, 0, 2).astype(np.float64)
    if image.shape[2] == 2:  # radar: phase is noise to the eye and to a segmenter
        image = image[..., :1]
    # Scaled so that a distance between colours means the same at any contrast and band count.
    image = (image - image.mean(axis=(0, 1))) / ((image.std(axis=(0, 1)).mean() or 1) * image.shape[2] ** 0.5)
    step = (image.shape[0] * image.shape[1] / count) ** 0.5
    if segmenter == "slic":
        spread = float(np.ptp(image)) or 1.0  # slic divides the image by this first
        labels = segmentation.slic(
            image, count, compactness=1.2 / spread, sigma=(step / 12,) * 2, convert2lab=False, start_label=0
        )
    elif segmenter == "quickshift":
        labels = segmentation.quickshift(
            image * step / 4, kernel_size=max(1, step / 6), max_dist=step * 0.7, convert2lab=False, rng=0
        )
    else:
        planes = image if image.shape[2] <= 3 else _three_components(image)
        labels = segmentation.felzenszwalb(planes, scale=step * 4, sigma=0.6, min_size=int(step**2 / 2.5))
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def _three_components(image: np.ndarray) -> np.ndarray:
    flat = image.reshape(-1, image.shape[2])
    return image @ np.linalg.eigh(flat.T @ flat)[1][:, -3:]
