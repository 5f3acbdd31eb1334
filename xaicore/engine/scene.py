"""One image under one classifier: its maps and scores for every seed, method and metric."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from xaicore import catalog
from xaicore.config import Settings
from xaicore.draws import seed_for
from xaicore.engine import methods, metrics, randomise
from xaicore.engine.backbone import Backbone
from xaicore.engine.metrics.case import Case
from xaicore.engine.probe import Probe, digest
from xaicore.engine.subject import Logit, Subject
from xaicore.errors import NotApplicable, Stopped, brief
from xaicore.records import Cell, Explanation, Finished, Head, MapRow, Score, ScoreRow


@dataclass(eq=False)
class Scene:
    backbone: Backbone
    heads: Sequence[Head]
    x: Tensor
    key: str | int
    """What the draws are keyed by: the image, or in the Python API the caller's seed."""
    settings: Settings
    region: np.ndarray | None = None
    watch: Callable[[], None] = lambda: None
    targets: Sequence[int] = ()
    """The class to explain under each head. By default, the one that it predicts."""
    _again: dict[object, list[np.ndarray]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.probe = Probe(self.backbone, self.x, self.watch)
        self.logits: dict[int, Logit] = {}
        """What is explained for each seed."""
        self.probabilities: dict[int, np.ndarray] = {}
        for index, head in enumerate(self.heads):
            whole = Subject(self.probe, Logit(head, 0)).whole()
            self.logits[head.seed] = Logit(head, self.targets[index] if self.targets else int(whole.argmax()))
            self.probabilities[head.seed] = softmax(whole)

    def _draws(self, method: str, repeat: int) -> int:
        return self.key if isinstance(self.key, int) and not repeat else seed_for(self.key, method, repeat)

    def steps(self, method: str, seed: int) -> Iterator[Explanation]:
        """Ever sharper explanations; the last is the method's answer."""
        subject = Subject(self.probe, self.logits[seed], list(self.logits.values()))
        settings, draws = self.settings.get(method, {}), self._draws(method, 0)
        elapsed, resumed = 0.0, time.perf_counter()
        for step in methods.steps(method, subject, settings, draws):
            elapsed += time.perf_counter() - resumed
            yield Explanation(
                **vars(step),
                method=method,
                target=subject.target,
                model_calls=subject.calls,
                seconds=subject.seconds(elapsed),
                seed=draws,
                settings=settings,
            )
            resumed = time.perf_counter()

    def explain(self, method: str, seed: int) -> Explanation:
        return methods.last(self.steps(method, seed))

    def _maps(self, method: str, probe: Probe, logits: list[Logit], repeat: int) -> list[np.ndarray]:
        """One map for each logit. All seeds go together, so that the probe need not be kept."""
        settings = self.settings.get(method, {})
        made = {
            logit: methods.last(
                methods.steps(method, Subject(probe, logit, logits), settings, self._draws(method, repeat))
            ).map
            for logit in dict.fromkeys(logits)
        }
        return [made[logit] for logit in logits]

    def with_noise(self, method: str, seed: int, noisy: np.ndarray, repeat: int) -> np.ndarray:
        key = (method, repeat, digest(noisy))
        if key not in self._again:
            probe = Probe(self.backbone, self.x.new_tensor(noisy), self.watch)
            self._again[key] = self._maps(method, probe, list(self.logits.values()), repeat)
        return self._again[key][list(self.logits).index(seed)]

    def with_random_weights(self, method: str, seed: int) -> list[np.ndarray]:
        if (method, seed) not in self._again:
            depths, moved = [], False
            whole = Subject(self.probe, self.logits[seed]).whole()
            for copy in randomise.scrambled(self.backbone, self.heads[0], self.x, self.settings["randomization"]):
                same = copy.backbone is self.backbone
                probe = self.probe if same else Probe(copy.backbone, self.x, self.watch, self.probe, copy.start)
                logits = [Logit(copy.head or logit.head, logit.target) for logit in self.logits.values()]
                depths.append(self._maps(method, probe, logits, repeat=0))
                moved = moved or not np.allclose(
                    Subject(probe, logits[list(self.logits).index(seed)]).whole(), whole, 1e-6, 0
                )
            if depths and not moved:
                raise NotApplicable(
                    "Random weights leave the model's answer as it was, so its real ones are out of reach."
                )
            for index, each in enumerate(self.logits):
                self._again[method, each] = [maps[index] for maps in depths]
        return self._again[method, seed]

    def case(self, method: str, seed: int, values: np.ndarray) -> Case:
        return Case(
            Subject(self.probe, self.logits[seed]),
            values.astype(np.float64),
            self.key,
            self.region,
            lambda noisy, repeat: self.with_noise(method, seed, noisy, repeat),
            lambda: self.with_random_weights(method, seed),
        )

    def compute(self, cells: Sequence[Cell]) -> Iterator[Finished]:
        """The cheap cells at once, then the costly ones method by method. A failure becomes a row."""
        if any(cell.metric == "randomization" for cell in cells):
            self.probe.cuts = randomise.cuts(self.backbone, self.heads[0], self.x, self.settings["randomization"])
        made: dict[tuple[str, int], Explanation | Exception] = {}
        for method, seed in dict.fromkeys((cell.method, cell.seed) for cell in cells):
            try:
                made[method, seed] = self.explain(method, seed)
            except Stopped:
                raise
            except Exception as error:
                made[method, seed] = error
        self.probe.cuts = set()
        groups: dict[tuple[str, str] | None, list[Cell]] = {None: []}
        for cell in cells:
            costly = catalog.METRICS[cell.metric].costly
            groups.setdefault((cell.method, cell.metric) if costly else None, []).append(cell)
        for name, group in groups.items():
            rows = [self._map_row(*key, found) for key, found in made.items()] if name is None else []
            yield Finished(rows, self._score(group, made))
            self._again.clear()

    def _score(self, cells: list[Cell], made: Mapping[tuple[str, int], Explanation | Exception]) -> list[ScoreRow]:
        outcomes: dict[Cell, Score | Exception] = {}
        jobs = {}
        for cell in cells:
            found = made[cell.method, cell.seed]
            if isinstance(found, Exception):
                outcomes[cell] = found
            else:
                jobs[cell] = (
                    cell.metric,
                    self.case(cell.method, cell.seed, found.map),
                    self.settings[cell.metric],
                )
        outcomes.update(zip(jobs, metrics.score_together(self.probe, list(jobs.values())), strict=True))
        return [row for cell in cells for row in score_rows(cell, outcomes[cell])]

    def _map_row(self, method: str, seed: int, found: Explanation | Exception) -> MapRow:
        target = self.logits[seed].target
        start = (seed, method, target, float(self.probabilities[seed][target]))
        if isinstance(found, Exception):
            return MapRow(*start, None, note=_reason(found))
        return MapRow(*start, found.map, found.bands, found.seconds, found.model_calls, found.note)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, NotApplicable) else f"Failed: {brief(error)}"


def score_rows(cell: Cell, outcome: Score | Exception) -> Iterator[ScoreRow]:
    failed = isinstance(outcome, Exception) and not isinstance(outcome, NotApplicable)
    score = Score(None, _reason(outcome)) if isinstance(outcome, Exception) else outcome
    yield ScoreRow(*cell, score.value, score.reason, failed)
    for name in catalog.METRICS[cell.metric].parts:
        part = score.parts.get(name, score if score.value is None else None)
        if part:
            yield ScoreRow(cell.seed, cell.method, name, part.value, part.reason, failed)


def failed_rows(cells: Sequence[Cell], error: Exception) -> Finished:
    return Finished([], [row for cell in cells for row in score_rows(cell, error)])


def as_input(x: np.ndarray, backbone: Backbone) -> Tensor:
    return torch.from_numpy(x).to(backbone.device)
