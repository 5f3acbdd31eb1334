"""One image under one model, explained by several methods side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from xaicore import catalog, config, drawing
from xaicore.catalog.methods import ResponsibilitySettings
from xaicore.data import pixels
from xaicore.data.pasting import box_mask, overlay
from xaicore.engine import fills, jobs, metrics
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.explanation import Explanation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.layers import spatial_layer
from xaicore.engine.masks import Shared, Soft
from xaicore.engine.ordering import is_flat
from xaicore.errors import NotApplicable, brief
from xaicore.models.model import Model
from xaicore.progress import Progress, silent, unwatched
from xaicore.records import Score

CONFIDENCE = ResponsibilitySettings.model_fields["confidence"].default
_AGREEMENT_GRID = (14, 14)
"""Maps are compared on a grid this coarse, so that a fine method can agree with a coarse one."""


class Request(NamedTuple):
    method: str
    target: int
    confidence: float = CONFIDENCE


def with_control(requests: Sequence[Request]) -> list[Request]:
    """Add a map of noise, whose score shows what the others must beat."""
    if any(request.method == "random" for request in requests):
        return list(requests)
    return [*requests, Request("random", requests[0].target)]


@dataclass(frozen=True, kw_only=True)
class RegionCheck:
    """What the model answers, in full precision, on the regions that a method found. Areas are shares of the image."""

    sufficient_area: float
    probability_alone: float
    """The probability of the target when only the sufficient region is shown."""
    necessary_area: float | None = None
    predicted_without: int | None = None
    """The predicted class when the necessary region is hidden."""


class SideBySide:
    """``explain`` runs in one thread while another reads what is there so far."""

    def __init__(
        self,
        model: Model,
        framed: np.ndarray,
        box: Sequence[float] | None = None,
        *,
        settings: config.Settings | None = None,
        fill: str = "blank",
        first_cam: str | None = None,
    ) -> None:
        """A ``box`` is blanked. It is its left, top, right and bottom, in shares of the width and the height.

        ``settings`` override the live page's, and ``fill`` names what stands in for hidden pixels. If a CAM of the
        predicted class will be asked for, naming it as ``first_cam`` lets one pass serve for both.
        """
        self.model = model
        self.fill = fill
        self._settings = settings or {}
        self.covered = None if box is None else box_mask(box, model.preprocessor.size)
        seen = framed if self.covered is None else overlay(framed, model.preprocessor.blank, self.covered)
        self.picture = drawing.picture(seen, model.preprocessor.display)
        self._image = ForwardCache(model.input(seen), fill=fills.named(fill, seen, model.preprocessor))
        logits = self._logits(first_cam)
        self.probabilities = model.probabilities(logits)
        self.predicted = int(logits.argmax())
        self.explanations: dict[Request, Explanation] = {}
        self.finished: set[Request] = set()
        self.refusals: dict[Request, str] = {}
        self.faithfulness: dict[Request, Score] = {}
        self.region_checks: dict[Request, RegionCheck] = {}

    def _logits(self, first_cam: str | None) -> np.ndarray:
        network, image = self.model.first_network(), self._image
        if first_cam:  # a failure shows again when the method is asked for
            layer = self._settings.get(first_cam, {}).get("layer")
            jobs.attempt(lambda: image.at_layer(network, spatial_layer(network.backbone, image.x, layer), 0, None))
        logits = jobs.attempt(lambda: image.whole(network)[0].astype(np.float64))
        if isinstance(logits, Exception):
            self.model.refuse(0, brief(logits))
        if not np.isfinite(logits).all():
            self.model.refuse(0, "its output is not finite")
        return logits

    def _evaluation(self, request: Request, half: bool = False) -> ImageEvaluation:
        settings = config.resolve(self._settings, {"responsibility": {"confidence": request.confidence}}, preset="live")
        target = self.model.target(request.target)
        return ImageEvaluation(self.model.first_network(half), self._image, 0, settings, targets=[target])

    def unfinished(self, requests: Sequence[Request]) -> list[Request]:
        return [request for request in requests if request not in self.finished and request not in self.refusals]

    def unscored(self, requests: Sequence[Request]) -> list[Request]:
        return [request for request in requests if request not in self.faithfulness and request not in self.refusals]

    def explain(self, requests: Sequence[Request], progress: Progress = silent) -> None:
        """Make the missing maps. The method with the fewest model calls goes next, so all sharpen together."""
        self._image.watch = unwatched
        running = {}
        planned = {}
        for request in requests:
            if request not in self.finished:
                reads_layer = catalog.method(request.method).needs == "layer"
                evaluation = self._evaluation(request, half=not reads_layer and self.model.gains_from_half)
                running[request] = evaluation.steps(request.method, 0)
                planned[request] = _planned_calls(request.method, evaluation)
        calls = dict.fromkeys(running, 0)

        def report() -> None:
            done = sum(calls[request] if request in running else planned[request] for request in planned)
            progress("Explaining", done, sum(planned.values()))

        self._image.watch = report
        while running:
            report()
            request = min(running, key=calls.__getitem__)
            try:
                self.explanations[request] = next(running[request])
            except StopIteration:
                self._check_regions(request)
                self.finished.add(request)
                del running[request]
            except NotApplicable as error:
                self.refusals[request] = str(error)
                del running[request]
            else:
                calls[request] = self.explanations[request].model_calls

    def _check_regions(self, request: Request) -> None:
        explanation = self.explanations[request]
        if explanation.mask is None:
            return
        output = self._evaluation(request).output(0)
        fill = None if explanation.fill is None else Shared(explanation.fill)

        def probabilities(kept: np.ndarray) -> np.ndarray:
            (logits,) = output.logits(Soft(kept[None], fill=fill))
            return softmax(logits)

        necessary = explanation.necessary
        self.region_checks[request] = RegionCheck(
            sufficient_area=float(explanation.mask.mean()),
            probability_alone=float(probabilities(explanation.mask)[output.column]),
            necessary_area=None if necessary is None else float(necessary.mean()),
            predicted_without=None if necessary is None else int(probabilities(~necessary).argmax()),
        )

    def score(self, requests: Sequence[Request], progress: Progress = silent) -> None:
        """Measure the faithfulness of each finished map."""
        self._image.watch = lambda: progress("Testing each map against the model", 1, 1)
        for request in self.unscored(requests):
            if request in self.finished:
                evaluation = self._evaluation(request)
                tested = evaluation.under_test(request.method, 0, self.explanations[request].map)
                self.faithfulness[request] = metrics.score("faithfulness", tested, evaluation.settings["faithfulness"])

    def agreement(self, requests: Sequence[Request]) -> dict[tuple[Request, Request], float]:
        """Return the rank correlation of each pair of finished maps of one target."""
        if len(requests) < 2:
            return {}
        from scipy.stats import spearmanr  # it takes most of a second to import

        coarse = {}
        for request in requests:
            if request in self.finished and not is_flat(self.explanations[request].map):
                values = self.explanations[request].map[..., None].astype(np.float32)
                coarse[request] = pixels.resize(values, _AGREEMENT_GRID).ravel()
        return {
            (first, second): float(spearmanr(coarse[first], coarse[second]).statistic)
            for first, second in combinations(coarse, 2)
            if first.target == second.target
        }


def _planned_calls(method: str, evaluation: ImageEvaluation) -> int:
    settings = catalog.typed(method, evaluation.settings.get(method, {}))
    return int(catalog.method(method).passes(settings))
