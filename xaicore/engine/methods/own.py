"""Someone's own method: ``function(model, x, target, **settings)``, which returns H×W or C×H×W."""

import hashlib
import inspect
from pathlib import Path

import torch

from xaicore.catalog import Options
from xaicore.engine.importing import load_function
from xaicore.engine.methods.common import over_bands
from xaicore.engine.seeding import seeded
from xaicore.engine.subject import Subject
from xaicore.errors import UserError
from xaicore.records import Attribution

SOURCE = "source-digest"
"""Kept among the settings, so that editing the method's file makes new cells."""


def checked_settings(name: str, settings: Options) -> dict[str, object]:
    function = load_function(name)
    try:
        inspect.signature(function).bind(None, None, 0, **settings)
    except TypeError as error:
        raise UserError(f"{name} must take (model, x, target) and its settings by name: {error}.") from error
    file = getattr(inspect.getmodule(function), "__file__", None)
    return {**settings, SOURCE: hashlib.sha256(Path(file).read_bytes() if file else b"").hexdigest()[:16]}


def explain(name: str, subject: Subject, settings: Options, seed: int) -> Attribution:
    options = {key: value for key, value in settings.items() if key != SOURCE}
    with seeded(seed, subject.x.device), subject.model() as model:
        made = load_function(name)(model, subject.x.clone(), subject.target, **options)
    values = made if isinstance(made, torch.Tensor) else torch.from_numpy(made.copy())
    bands = len(subject.x)
    if values.shape[-2:] != subject.shape or values.shape[:-2] not in (
        (),
        (1,),
        (bands,),
        (1, 1),
        (1, bands),
    ):
        raise UserError(f"{name} returned shape {tuple(values.shape)}. It must return H×W or C×H×W, as x is.")
    planes = values.reshape(1, -1, *subject.shape)
    return over_bands(planes) if planes.shape[1] == bands else Attribution(over_bands(planes).map)
