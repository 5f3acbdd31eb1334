"""Explanation methods. Each file has ``explain(output, settings, seed)``, which returns an
``Attribution`` or, if the map sharpens as it goes, yields several."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from xaicore import catalog
from xaicore.engine.methods import own
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import UserError
from xaicore.records import Attribution


def steps(name: str, output: TargetOutput, settings: catalog.Options, seed: int) -> Iterator[Attribution]:
    """Run a built-in method or a user's own, and yield its ever sharper maps. The last is the method's answer."""
    family = catalog.family(name)
    if family in catalog.METHODS:
        method = import_module(f"{__name__}.{family}")
        result = method.explain(output, catalog.typed(name, settings), seed)
    else:
        result = own.explain(name, output, settings, seed)
    attributions = [result] if isinstance(result, Attribution) else result
    for attribution in attributions:
        if not np.isfinite(attribution.map).all():
            raise UserError(f"The map of {name} holds values that are not finite.")
        yield attribution
