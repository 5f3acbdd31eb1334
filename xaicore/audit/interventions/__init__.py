"""Every kind of cue, one to a file, and how a results file holds them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from xaicore.audit.interventions.background import Background
from xaicore.audit.interventions.band import Band
from xaicore.audit.interventions.base import Intervention
from xaicore.audit.interventions.brightness import Brightness
from xaicore.audit.interventions.colour import Colour
from xaicore.audit.interventions.compression import Compression
from xaicore.audit.interventions.contrast import Contrast
from xaicore.audit.interventions.framing import Framing
from xaicore.audit.interventions.mark import FixedMark, RoamingMark
from xaicore.audit.interventions.noise import Noise
from xaicore.audit.interventions.padding import Padding
from xaicore.audit.interventions.pattern import Pattern
from xaicore.audit.interventions.place import Border, Place
from xaicore.audit.interventions.property import Property
from xaicore.audit.interventions.rescaled import Rescaled
from xaicore.audit.interventions.saturation import Saturation
from xaicore.audit.interventions.sharpness import Sharpness
from xaicore.audit.interventions.varying_object import VaryingObject
from xaicore.audit.interventions.vignette import Vignette
from xaicore.audit.interventions.zoom import Zoom
from xaicore.sizes import Size

PROPERTIES: tuple[type[Property], ...] = (
    Colour,
    Saturation,
    Brightness,
    Contrast,
    Sharpness,
    Noise,
    Compression,
    Vignette,
    Padding,
    Zoom,
    Framing,
)
_OTHERS: tuple[type[Intervention], ...] = (
    FixedMark,
    RoamingMark,
    Pattern,
    VaryingObject,
    Place,
    Border,
    Background,
    Band,
)
_BY_NAME: dict[str, type[Intervention]] = {kind.__name__: kind for kind in PROPERTIES + _OTHERS}


def as_arrays(cue: Intervention, size: Size) -> dict[str, np.ndarray]:
    """Return a cue for images of that size as named arrays."""
    if isinstance(cue, Rescaled):
        return as_arrays(cue.cue, cue.size)
    values = {field.name: np.asarray(getattr(cue, field.name)) for field in fields(cue)}
    return values | {"type": np.asarray(type(cue).__name__), "size": np.asarray(size)}


def from_arrays(arrays: Mapping[str, np.ndarray], size: Size) -> Intervention:
    """Read what ``as_arrays`` gave, as a cue for images of that size."""
    values: dict[str, Any] = {name: array.item() if array.ndim == 0 else array for name, array in arrays.items()}
    own_size = Size(*values.pop("size").tolist())
    cue = _BY_NAME[values.pop("type")](**values)
    return cue if own_size == size else Rescaled(cue=cue, size=own_size)
