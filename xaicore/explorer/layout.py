"""Placing LIME images in two dimensions, so that those which look alike lie together."""

import io
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xaicore.data import pixels
from xaicore.errors import UserError
from xaicore.live import models
from xaicore.progress import Watch
from xaicore.sizes import Size

FEATURE_MODEL = "vgg16"
_FEATURE_SIZE = Size(96, 96)
_IMAGES_AT_ONCE = 10
"""Small batches leave room for a visitor's click."""
_FEWEST_FOR_PACMAP = 8


def place(pictures: Sequence[np.ndarray], watch: Watch, device: str = "auto") -> np.ndarray:
    """Return N×2 points from the pictures' features under ImageNet's VGG16, as LIMEVis does."""
    if len(pictures) <= 2:  # any two lie alike
        return np.eye(2)[: len(pictures)]
    model = models.backbone(FEATURE_MODEL, 3, _FEATURE_SIZE, device)
    scaled = [pixels.resize(picture, _FEATURE_SIZE) for picture in pictures]
    starts = range(0, len(scaled), _IMAGES_AT_ONCE)
    features = np.concatenate([model.predict(scaled[start : start + _IMAGES_AT_ONCE], watch) for start in starts])
    watch()
    return in_two_dimensions(features.astype(np.float32))


def in_two_dimensions(features: np.ndarray) -> np.ndarray:
    """Use PaCMAP or, where there are too few different points for it, principal components."""
    distinct = len(np.unique(features, axis=0))
    if distinct >= _FEWEST_FOR_PACMAP:
        return _by_pacmap(features)
    from sklearn.decomposition import PCA  # browsing stored layouts does without this second of importing

    points = np.zeros((len(features), 2))
    if distinct > 1:
        components = min(2, distinct - 1)
        points[:, :components] = PCA(components, svd_solver="full").fit_transform(features)
    return points


def _by_pacmap(features: np.ndarray) -> np.ndarray:
    buffer = io.BytesIO()
    np.save(buffer, features)
    command = [sys.executable, "-P", str(Path(__file__).with_name("placing.py"))]
    placed = subprocess.run(command, input=buffer.getvalue(), capture_output=True, check=False)
    if placed.returncode:
        raise UserError(f"PaCMAP could not place these images: {placed.stderr.decode(errors='replace').strip()[-200:]}")
    return np.load(io.BytesIO(placed.stdout))
