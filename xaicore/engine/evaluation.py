"""One image under one network: its maps and scores for every seed, method and metric."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from torch import Tensor

from xaicore import catalog
from xaicore.config import Settings
from xaicore.engine import jobs, methods, metrics, randomise
from xaicore.engine.explanation import Explanation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.network import Network
from xaicore.engine.rows import map_row, score_rows
from xaicore.engine.target import Target
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable, UserError
from xaicore.identity.seeds import seed_for
from xaicore.records import Cell, MapRow, ResultRows, Score


class _Question(NamedTuple):
    head: int
    target: Target


class ImageEvaluation:
    """There is one question for each head, numbered by its seed, about the class that it predicts.

    If ``targets`` are given, the questions are those, numbered from 0, and all go to the first head. ``key`` is what
    the random draws are keyed by: the image, or in the Python API the caller's seed.
    """

    def __init__(
        self,
        network: Network,
        image: ForwardCache,
        key: str | int,
        settings: Settings,
        *,
        region: np.ndarray | None = None,
        targets: Sequence[Target] = (),
        baselines: Sequence[Tensor] = (),
    ) -> None:
        self.network = network
        self.image = image
        self.key = key
        self.settings = settings
        self.region = region
        self.baselines = baselines
        self._whole = np.asarray(image.whole(replace(network, half=False)), np.float64)
        if not np.isfinite(self._whole).all():
            raise UserError("The model's output is not finite for this image.")
        if targets:
            self._questions = {number: _Question(0, target) for number, target in enumerate(targets)}
        else:
            predicted = [Target(int(logits.argmax())) for logits in self._whole]
            self._questions = {head.seed: _Question(at, predicted[at]) for at, head in enumerate(network.heads)}

    def output(self, question: int, watched: bool = False) -> TargetOutput:
        head, target = self._questions[question]
        return TargetOutput(self.image, self.network, target, head=head, watched=watched, baselines=self.baselines)

    def probability(self, question: int) -> float:
        """Return the target's probability on the untouched image."""
        head, target = self._questions[question]
        return float(softmax(target.logits(self._whole[head]))[target.column])

    def _seed(self, method: str, repeat: int) -> int:
        if isinstance(self.key, int) and repeat == 0:
            return self.key
        return seed_for(self.key, method, repeat)

    def steps(self, method: str, question: int, watched: bool = True) -> Iterator[Explanation]:
        """Give ever sharper explanations, of which the last is the method's answer."""
        output = self.output(question, watched)
        settings = self.settings.get(method, {})
        seed = self._seed(method, repeat=0)
        elapsed = 0.0
        resumed = time.perf_counter()
        for step in methods.steps(method, output, settings, seed):
            elapsed += time.perf_counter() - resumed
            yield Explanation(
                **vars(step),
                method=method,
                target=output.target.index,
                model_calls=output.calls,
                seconds=output.seconds(elapsed),
                seed=seed,
                settings=settings,
                probability=self.probability(question),
                baselines=self.baselines,
            )
            resumed = time.perf_counter()

    def explain(self, method: str, question: int) -> Explanation:
        return deque(self.steps(method, question, watched=False), maxlen=1)[0]

    def under_test(self, method: str, question: int, values: np.ndarray) -> MapUnderTest:
        """Return a map as the metrics take it."""
        return MapUnderTest(
            output=self.output(question),
            map=np.asarray(values, np.float64),
            key=self.key,
            region=self.region,
            with_noise=partial(self._with_noise, method, question),
            with_random_weights=partial(self._with_random_weights, method, question),
        )

    def _map_again(self, method: str, output: TargetOutput, repeat: int) -> np.ndarray:
        steps = methods.steps(method, output, self.settings.get(method, {}), self._seed(method, repeat))
        return deque(steps, maxlen=1)[0].map

    def _with_noise(self, method: str, question: int, noisy: ForwardCache, repeat: int) -> np.ndarray:
        head, target = self._questions[question]
        output = TargetOutput(noisy, self.network, target, head=head, baselines=self.baselines)
        return self._map_again(method, output, repeat)

    def _under_copy(self, method: str, question: int, copy: Network) -> tuple[np.ndarray, bool]:
        """Return the map under a randomised copy, and whether the answer has moved."""
        head, target = self._questions[question]
        head = min(head, len(copy.heads) - 1)  # seeds that meet the same random head share the map
        output = TargetOutput(self.image, copy, target, head=head, baselines=self.baselines)

        def work() -> tuple[np.ndarray, bool]:
            values = self._map_again(method, output, repeat=0)
            return values, not np.allclose(output.whole(), self.output(question).whole(), rtol=1e-6, atol=0)

        if randomise.are_kept(self.settings["randomization"]):
            return self.image.once(("randomised", method, copy, head, target), work)
        return work()

    def _with_random_weights(self, method: str, question: int) -> list[np.ndarray]:
        settings = self.settings["randomization"]
        depths = []
        for copies in randomise.scrambled(self.network, self.image.x, settings):
            depths += jobs.each(partial(self._under_copy, method, question), copies)
            if not randomise.are_kept(settings):
                self.image.forget_networks(copies)
        if depths and not any(moved for _, moved in depths):
            raise NotApplicable("Random weights leave the model's answer as it was, so its real ones are out of reach.")
        return [values for values, _ in depths]

    def compute(self, cells: Sequence[Cell], keep: Callable[[ResultRows], None]) -> None:
        """Compute the cheap cells at once, and then the costly ones method by method. A failure becomes a row."""
        explanations = self._explain_all(cells)
        tested: dict[tuple[str, int], MapUnderTest | Exception] = {}
        for (method, seed), made in explanations.items():
            tested[method, seed] = made if isinstance(made, Exception) else self.under_test(method, seed, made.map)

        def score(cell: Cell) -> Score:
            return metrics.score(cell.metric, jobs.value(tested[cell.method, cell.seed]), self.settings[cell.metric])

        def keep_scores(group: list[Cell], maps: list[MapRow]) -> None:
            outcomes = jobs.together([partial(score, cell) for cell in group])
            rows = [row for cell, outcome in zip(group, outcomes, strict=True) for row in score_rows(cell, outcome)]
            keep(ResultRows(maps=maps, scores=rows))

        ordered = sorted(cells, key=lambda cell: not catalog.method(cell.method).shared)
        costly = [cell for cell in ordered if catalog.metric(cell.metric).costly]
        maps = [self.map_row(method, seed, made) for (method, seed), made in explanations.items()]
        keep_scores([cell for cell in ordered if not catalog.metric(cell.metric).costly], maps)
        for method in dict.fromkeys(cell.method for cell in costly):
            keep_scores([cell for cell in costly if cell.method == method], maps=[])
            self.image.forget("randomised", method)

    def _explain_all(self, cells: Sequence[Cell]) -> dict[tuple[str, int], Explanation | Exception]:
        pairs = list(dict.fromkeys((cell.method, cell.seed) for cell in cells))
        works: list[Callable[[], Any]] = [partial(self.explain, method, seed) for method, seed in pairs]
        for cell in cells:
            # A method that asks about the same copies under any weights does so now, when the original sees them too.
            same_copies = cell.metric == "randomization" and catalog.method(cell.method).shared
            if same_copies and randomise.are_kept(self.settings[cell.metric]):
                works.append(partial(self._with_random_weights, cell.method, cell.seed))
        return dict(zip(pairs, jobs.together(works), strict=False))

    def map_row(self, method: str, seed: int, outcome: Explanation | Exception) -> MapRow:
        """Return a map, or the reason why there is none, as it is stored."""
        return map_row(method, seed, self._questions[seed].target.index, self.probability(seed), outcome)
