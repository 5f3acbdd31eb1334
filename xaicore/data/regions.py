"""What is found in an image without a model: the Otsu region of interest, edges and superpixels."""

import numpy as np
from skimage import filters, segmentation

from xaicore.data.display import BandDisplay
from xaicore.data.pixels import as_float
from xaicore.data.sample import Sample

SEGMENTERS = {"quickshift": "Quickshift", "slic": "SLIC", "felzenszwalb": "Felzenszwalb"}
_RADAR_BANDS = 2


def otsu(pixels: np.ndarray, radar: bool = False) -> np.ndarray:
    """Return the H×W mask of pixels above Otsu's threshold in every band, or for radar in the magnitude alone."""
    if radar:
        pixels = pixels[..., :1]
    region = np.ones(pixels.shape[:2], bool)
    for band in np.moveaxis(as_float(pixels), 2, 0):
        known = band[np.isfinite(band)]
        if not known.size:
            return np.zeros_like(region)
        # Counting each distinct value keeps the threshold exact, where 256 bins would shift it.
        levels, counts = np.unique(known, return_counts=True)
        threshold = filters.threshold_otsu(hist=(counts, levels)) if len(levels) > 1 else levels[0]
        region &= band > threshold
    return region


def region_of(sample: Sample, display: BandDisplay) -> np.ndarray | None:
    """Return an image's own region of interest, or else Otsu's. None if the sample has neither region nor pixels."""
    if sample.region is not None or sample.pixels is None:
        return sample.region
    return otsu(sample.pixels, display.radar)


def edges(x: np.ndarray) -> np.ndarray:
    """Return the H×W Sobel edge strength of a C×H×W image, summed over bands."""
    return np.sum([filters.sobel(band) for band in x.astype(np.float64)], axis=0)


def superpixels(x: np.ndarray, segmenter: str = "slic", count: int = 40) -> np.ndarray:
    """Label a normalised C×H×W image from 0 without gaps, in about ``count`` segments at any size."""
    image = _for_segmenting(x)
    height, width, _ = image.shape
    side = (height * width / count) ** 0.5  # of a typical segment, in pixels
    if segmenter == "slic":
        spread = float(np.ptp(image)) or 1.0  # slic divides the image by this first
        labels = segmentation.slic(
            image, count, compactness=1.2 / spread, sigma=(side / 12, side / 12), convert2lab=False, start_label=0
        )
    elif segmenter == "quickshift":
        labels = segmentation.quickshift(
            image * side / 4, kernel_size=max(1, side / 6), max_dist=side * 0.7, convert2lab=False, rng=0
        )
    else:
        planes = image if image.shape[2] <= 3 else _three_components(image)
        labels = segmentation.felzenszwalb(planes, scale=side * 4, sigma=0.6, min_size=int(side**2 / 2.5))
    _, without_gaps = np.unique(labels, return_inverse=True)
    return without_gaps.reshape(labels.shape)


def _for_segmenting(x: np.ndarray) -> np.ndarray:
    """Turn C×H×W into H×W×C, scaled so that a distance between colours means the same at any contrast or band count."""
    image = np.moveaxis(x, 0, 2).astype(np.float64)
    if image.shape[2] == _RADAR_BANDS:  # phase is noise to the eye and to a segmenter
        image = image[..., :1]
    contrast = image.std(axis=(0, 1)).mean() or 1
    return (image - image.mean(axis=(0, 1))) / (contrast * image.shape[2] ** 0.5)


def _three_components(image: np.ndarray) -> np.ndarray:
    """Project the bands of an H×W×C image on their first three principal components."""
    from sklearn.decomposition import PCA  # importing it at the top would slow the opening of every page

    height, width, bands = image.shape
    with np.errstate(invalid="ignore"):  # a flat image has no variance to share out
        components = PCA(n_components=3, svd_solver="covariance_eigh").fit_transform(image.reshape(-1, bands))
    return components.reshape(height, width, 3)
