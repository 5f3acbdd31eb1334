"""A control: Sobel edges, which look convincing and never look at the model (Adebayo et al. 2018)."""

import numpy as np
from skimage.filters import sobel

from xaicore.catalog import Options
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    return Attribution(np.sum([sobel(band) for band in subject.image().astype(np.float64)], axis=0))
