"""Explanation methods. Each file has ``explain(subject, settings, seed)``, which returns an
``Attribution`` or, if the map sharpens as it goes, yields several."""

from collections import deque
from collections.abc import Iterator
from importlib import import_module
from typing import TypeVar

import numpy as np

from xaicore import catalog
from xaicore.engine.methods import own
from xaicore.engine.subject import Subject
from xaicore.errors import UserError
from xaicore.records import Attribution

T = TypeVar("T")


def steps(name: str, subject: Subject, settings: catalog.Options, seed: int) -> Iterator[Attribution]:
    if name in catalog.METHODS:
        made = import_module(f"{__name__}.{name}").explain(subject, settings, seed)
    else:
        made = own.explain(name, subject, settings, seed)
    for step in [made] if isinstance(made, Attribution) else made:
        if not np.isfinite(step.map).all():
            raise UserError(f"The map of {name} holds values that are not finite.")
        yield step


def last(made: Iterator[T]) -> T:
    return deque(made, maxlen=1)[0]
