"""Trying the last layer first and then the whole network, and keeping what does best on the validation images."""

import pickle
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from xaicore.engine.copying import copy_module
from xaicore.errors import Stopped
from xaicore.models.state_dicts import State
from xaicore.progress import Progress
from xaicore.records.repairs import Way
from xaicore.repair import fitting
from xaicore.repair.pool import Pool

_FEW_FLIPS, _SLIGHT_LOSS = 0.05, 0.03
"""A repair is enough once its cues flip so few images, and it has lost so little of the original's accuracy."""
_RATE_WITH_BATCH_NORM, _RATE_WITHOUT = 1.2e-3, 1e-4
_GENTLER = 5
"""If training the whole network does worse than its last layer did, it is tried again at a rate so many times lower."""
_STEPS_A_CLASS, _LEAST_STEPS = 20, 80
_VALIDATIONS = 3


class Score(NamedTuple):
    accuracy: float
    """With a cue on every image, and on none."""
    flips: float

    @property
    def merit(self) -> float:
        return self.accuracy - self.flips


@dataclass(eq=False, kw_only=True)
class Training:
    original: nn.Module
    """It takes normalised images and gives logits. It is never changed."""
    pool: Pool
    validation: Pool
    accuracy_before: float
    """The original's, on the validation images as they are."""
    progress: Progress
    file: Path
    """Where the state waits, if the work is stopped."""
    _state: dict[str, Any] = field(default_factory=lambda: {"tries": 0, "running": None, "best": None})

    def run(self) -> tuple[State, Way]:
        with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            self._state = torch.load(self.file, map_location="cpu", weights_only=True)
        rate = _RATE_WITH_BATCH_NORM if fitting.batch_norms(self.original) else _RATE_WITHOUT
        if self._state["tries"] == 0:
            module = copy_module(self.original)
            if fitting.fit_last_layer(module, self.pool, lambda: self.progress("Fitting the last layer", 0, 1)):
                self._consider(module, "last layer")
            self._end_try()
        if self._state["tries"] == 1 and not self._is_enough():
            self._train_whole(rate)
        if self._state["tries"] == 2 and self._state["best"]["way"] == "last layer":
            self._train_whole(rate / _GENTLER)
        return self._state["best"]["weights"], self._state["best"]["way"]

    def _score(self, module: nn.Module) -> Score:
        _, labels, cue_labels = self.validation
        logits = fitting.logits_of(module, self.validation, lambda: None)
        if not logits.isfinite().all():
            return Score(0, 1)
        without, with_cue = logits.argmax(dim=2).T
        hosts = (labels != cue_labels) & (without != cue_labels)
        flips = (with_cue == cue_labels)[hosts].sum() / hosts.sum().clamp(min=1)
        return Score(float(torch.cat([without == labels, with_cue == labels]).float().mean()), float(flips))

    def _consider(self, module: nn.Module, way: Way) -> None:
        score, best = self._score(module), self._state["best"]
        if best is None or score.merit >= Score(*best["score"]).merit:
            weights = {name: values.detach().cpu().clone() for name, values in module.state_dict().items()}
            self._state["best"] = {"score": tuple(score), "way": way, "weights": weights}

    def _is_enough(self) -> bool:
        if self._state["best"] is None:
            return False
        score = Score(*self._state["best"]["score"])
        return score.flips <= _FEW_FLIPS and score.accuracy >= self.accuracy_before - _SLIGHT_LOSS

    def _train_whole(self, rate: float) -> None:
        steps = max(_LEAST_STEPS, _STEPS_A_CLASS * len(self.pool.labels.unique()))
        module = copy_module(self.original)
        network = fitting.WholeNetwork(module, self.pool, rate, steps)
        if self._state["running"]:
            network.resume(self._state["running"])
        validations = np.linspace(steps / 2, steps, _VALIDATIONS).round()
        for done in network.steps():
            self._state["running"] = network.state()
            if done in validations:
                self._consider(module, "whole network")
                if self._is_enough():
                    break
                self._save()
            try:
                self.progress("Training the whole network", done, steps)
            except Stopped:
                self._save()
                raise
        self._end_try()

    def _end_try(self) -> None:
        self._state |= {"tries": self._state["tries"] + 1, "running": None}
        self._save()

    def _save(self) -> None:
        with suppress(OSError, RuntimeError):  # the work then goes on, but would start again if it were stopped
            self.file.parent.mkdir(parents=True, exist_ok=True)
            torch.save(self._state, self.file.with_suffix(".part"))
            self.file.with_suffix(".part").replace(self.file)
