"""A control: noise that looks at neither the image nor the model."""

import numpy as np

from xaicore.catalog import Options
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    return Attribution(np.random.default_rng(seed).standard_normal(subject.shape))
