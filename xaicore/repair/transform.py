"""A model's cues as a torchvision-style transform, for people who train in their own script."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from xaicore.audit import interventions, second_opinion
from xaicore.audit.pictures import Picture
from xaicore.audit.second_opinion import Describer
from xaicore.data.preprocessing import Preprocessing
from xaicore.errors import UserError, unknown
from xaicore.repair import choice
from xaicore.repair.evening import NO_LABEL, Cue, Evener
from xaicore.sizes import size_of
from xaicore.store.reader import Results
from xaicore.verdict.audits import model_groups


class CueTransform(nn.Module):
    """Takes the cues off an image, and gives half of the images one of them, whatever their class.

    It takes a PIL image, or a C×H×W tensor that is not yet normalised, of any size. Its draws come from torch.
    """

    def __init__(self, stored: Sequence[tuple[int, dict[str, np.ndarray]]], preprocessor: Preprocessing) -> None:
        super().__init__()
        self._stored = stored
        self._preprocessor = preprocessor

    def __getstate__(self) -> dict[str, Any]:
        """A loader's worker loads its own second opinion."""
        return {name: value for name, value in super().__getstate__().items() if name != "_describer"}

    @cached_property
    def _describer(self) -> Describer:
        return Describer(second_opinion.load(torch.device("cpu")), self._preprocessor.display)

    def forward(self, image: Any) -> Any:
        bands = self._preprocessor.framing.bands
        if isinstance(image, Image.Image):
            values = np.atleast_3d(np.asarray(image.convert("L" if bands == 1 else "RGB")))
            return Image.fromarray(self._edited(values).squeeze())
        if not isinstance(image, Tensor) or image.ndim != 3 or len(image) != bands:
            raise UserError(f"The transform takes a PIL image, or a tensor of {bands} bands × height × width.")
        return image.new_tensor(self._edited(image.permute(1, 2, 0).numpy(force=True))).permute(2, 0, 1)

    def _edited(self, values: np.ndarray) -> np.ndarray:
        display, is_sensor_data = self._preprocessor.display, self._preprocessor.framing.sensor
        black = np.array(display.low, np.float32)
        span = np.array(display.high, np.float32) - black
        span = np.where(span > 0, span, 1)
        blank = (self._preprocessor.blank - black) / span
        if values.dtype == np.uint8 and not is_sensor_data:
            span = 255 * span
        pixels = np.nan_to_num((values - black) / span).astype(np.float32)
        if not is_sensor_data and not -0.01 <= pixels.min() <= pixels.max() <= 1.01:
            raise UserError("The image's values lie outside 0 to 1. Put the transform before Normalize.")

        cues = [Cue(label, interventions.from_arrays(arrays, size_of(values))) for label, arrays in self._stored]
        describer = self._describer if any(cue.intervention.kind == "object" for cue in cues) else None
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        [versions] = Evener(cues, blank, describer, rng).versions([Picture("", NO_LABEL, pixels)])
        chosen = (versions.with_cue if rng.random() < 0.5 else versions.without).pixels
        edited = (chosen if is_sensor_data else chosen.clip(0, 1)) * span + black
        if values.dtype.kind != "f":
            edited = np.rint(edited).clip(np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
        return edited.astype(values.dtype)


def cue_transform(
    results: Path | str = "results.duckdb", model: str | None = None, cues: Sequence[str] | str = ()
) -> CueTransform:
    """Return the cues at fault of an audited model as a transform, or those named as the audit prints them.

    ``model`` is its name in the view ``audits``. By default it is the latest that has such a cue.
    """
    with Results(Path(results).expanduser()) as opened:
        every = [audit for group in model_groups(opened) for audit in group]
        audits = [audit for audit in every if model in (None, audit.model)]
        if model is not None and not audits:
            raise unknown("audited model", model, [audit.model for audit in every])
        with_cues = (each for each in audits if any(cues or cue.level == "fault" for _, cue in each.suspects))
        audit = next(with_cues, None)
        stored = choice.stored_cues(opened, audit, [cues] if isinstance(cues, str) else cues) if audit else []
    if audit is None or not stored:
        raise UserError(f"No model in {results} has a cue at fault. Run its audit, or name a doubt with cues=.")
    return CueTransform(stored, audit.classifier.preprocessor)
