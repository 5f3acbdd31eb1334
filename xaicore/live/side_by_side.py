"""One image under one model, explained by several methods side by side."""

import io
import json
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import spearmanr

from xaicore import catalog, config, drawing
from xaicore.catalog.methods import ResponsibilitySettings
from xaicore.data import pixels
from xaicore.data.pasting import box_mask, overlay
from xaicore.data.smoothing import smoothed
from xaicore.engine import metrics
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.explanation import Explanation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.masks import Shared, Soft
from xaicore.engine.ordering import is_flat
from xaicore.errors import NotApplicable
from xaicore.models.model import Model
from xaicore.progress import Progress, silent
from xaicore.records import Score

_AGREEMENT_GRID = (14, 14)
CONFIDENCE = ResponsibilitySettings.model_fields["confidence"].default


class Request(NamedTuple):
    method: str
    target: int
    confidence: float = CONFIDENCE


class SideBySide:
    """``explain`` runs in one thread while another reads what is there so far."""

    def __init__(self, model: Model, framed: np.ndarray, box: Sequence[float] | None = None) -> None:
        """A ``box`` is blanked. It is its left, top, right and bottom, in shares of the width and the height."""
        self.model = model
        self.covered = None if box is None else box_mask(box, model.preprocessor.size)
        seen = framed if self.covered is None else overlay(framed, model.preprocessor.blank, self.covered)
        self.picture = drawing.picture(seen, model.preprocessor.display)
        self._image = ForwardCache(model.input(seen))
        (logits,) = model.predict([seen], on_failure=model.refuse)
        self.probabilities = model.probabilities(logits)
        self.predicted = int(logits.argmax())
        self.explanations: dict[Request, Explanation] = {}
        self.finished: set[Request] = set()
        self.refusals: dict[Request, str] = {}
        self.faithfulness: dict[Request, Score] = {}
        self.sentences: dict[Request, str] = {}

    def _evaluation(self, request: Request, half: bool = False) -> ImageEvaluation:
        settings = config.resolve({"responsibility": {"confidence": request.confidence}}, preset="live")
        target = self.model.target(request.target)
        return ImageEvaluation(self.model.first_network(half), self._image, 0, settings, targets=[target])

    def lacks(self, requests: Sequence[Request]) -> bool:
        return any(request not in self.faithfulness and request not in self.refusals for request in requests)

    def explain(self, requests: Sequence[Request], progress: Progress = silent) -> None:
        """The method that has had the fewest model calls goes next, so all of them sharpen together."""
        self._image.watch = lambda: None
        half = self.model.gains_from_half
        each = {request: self._evaluation(request, half) for request in requests if request not in self.finished}
        running = {request: evaluation.steps(request.method, 0) for request, evaluation in each.items()}
        planned = {
            r: int(catalog.method(r.method).passes(catalog.typed(r.method, e.settings.get(r.method, {}))))
            for r, e in each.items()
        }
        calls = dict.fromkeys(running, 0)

        def report() -> None:
            progress(
                "Explaining",
                sum(calls[r] if r in running else planned[r] for r in calls),
                sum(planned.values()),
            )

        self._image.watch = report
        while running:
            report()
            request = min(running, key=calls.__getitem__)
            try:
                self.explanations[request] = next(running[request])
                calls[request] = self.explanations[request].model_calls
                continue
            except StopIteration:
                self.sentences[request] = self._sentence(request)
                self.finished.add(request)
            except NotApplicable as error:
                self.refusals[request] = str(error)
            del running[request]

    def score(self, requests: Sequence[Request], progress: Progress = silent) -> None:
        self._image.watch = lambda: progress("Testing each map against the model", 1, 1)
        for request in (r for r in requests if r in self.finished and r not in self.faithfulness):
            evaluation = self._evaluation(request)
            tested = evaluation.under_test(request.method, 0, self.explanations[request].map)
            self.faithfulness[request] = metrics.score("faithfulness", tested, evaluation.settings["faithfulness"])

    def agreement(self, requests: Sequence[Request]) -> dict[tuple[Request, Request], float]:
        """Rank correlation of the maps on a coarse grid, so that fine and coarse methods can be compared."""
        coarse = {
            request: pixels.resize(values[..., None].astype(np.float32), _AGREEMENT_GRID).ravel()
            for request in requests
            if request in self.finished and not is_flat(values := self.explanations[request].map)
        }
        pairs = (pair for pair in combinations(coarse, 2) if pair[0].target == pair[1].target)
        return {(a, b): float(spearmanr(coarse[a], coarse[b]).statistic) for a, b in pairs}

    def _sentence(self, request: Request) -> str:
        """Each claim is put to the model as it is worded, in full precision."""
        made, name, output = (
            self.explanations[request],
            self.model.classes[request.target],
            self._evaluation(request).output(0),
        )
        if made.mask is None:
            return made.note or ""

        def chances(keep: np.ndarray) -> np.ndarray:
            return softmax(output.logits(Soft(keep[None], fill=None if made.fill is None else Shared(made.fill)))[0])

        whole, alone = self.probabilities[request.target], chances(made.mask)[output.column]
        image = "the whole image" if self.covered is None else "the image as it is covered"
        if made.by_logit:
            half = f"{share(made.mask)} of this image holds half of the evidence for {name}"
            told = [f"{half}, of which the model is {whole:.1%} sure."]
        else:
            told = [
                f"{share(made.mask)} of this image is enough for the model to say {name}.",
                f"It is then {alone:.1%} sure, against {whole:.1%} for {image}.",
            ]
        if made.necessary is not None:
            said = int(chances(~made.necessary).argmax())
            change = (
                "takes that label below one half"
                if self.model.multi_label
                else f"changes its answer to {self.model.classes[said]}"
            )
            told.append(f"Hiding {share(made.necessary)} {'takes half of it away' if made.by_logit else change}.")
        return " ".join([*told, made.note or ""]).strip()

    def summary(self, requests: Sequence[Request]) -> dict[str, Any]:
        classes, chances = self.model.classes, self.probabilities
        methods = {}
        for request in filter(self.finished.__contains__, requests):
            made = self.explanations[request]
            methods[request.method] = {
                "class": classes[request.target],
                "target": request.target,
                "settings": dict(made.settings),
                "seed": made.seed,
                "model_calls": made.model_calls,
                "note": made.note,
                "sentence": self.sentences[request],
            } | ({} if made.mask is None else {"sufficient_area": float(made.mask.mean())})
        return {
            "class": classes[self.predicted],
            "probability": float(chances[self.predicted]),
            "top": [{"class": classes[i], "probability": float(chances[i])} for i in np.argsort(-chances)[:5]],
            "model": self.model.name,
            "size": self.model.preprocessor.size.option,
            "methods": methods,
        }

    def files(self, requests: Sequence[Request], opacity: float = drawing.OPACITY) -> dict[str, bytes]:
        """Pictures and arrays by file name, all in the frame of ``input.png``."""
        files = {"input.png": drawing.png(self.picture)}
        for request in filter(self.finished.__contains__, requests):
            made, stem = self.explanations[request], request.method.replace(":", "-")
            files[f"{stem}.png"] = drawing.png(drawing.heatmap(smoothed(made.map), self.picture, opacity))
            files[f"{stem}.npy"] = _npy(made.map)
            for name, mask in (("sufficient", made.mask), ("necessary", made.necessary)):
                if mask is not None:
                    files[f"{stem}-{name}.png"] = drawing.png(drawing.spotlight(self.picture, mask))
                    files[f"{stem}-{name}.npy"] = _npy(mask)
        return files


def as_json(summary: dict[str, Any]) -> bytes:
    return json.dumps(summary, indent=2).encode()


def _npy(values: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


def share(mask: np.ndarray) -> str:
    share = mask.mean()
    return f"{share:.3%}" if share < 0.001 else f"{share:.1%}" if share < 0.03 else f"{share:.0%}"
