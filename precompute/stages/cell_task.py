"""The missing cells of one image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import Tensor

from precompute.pipeline.stage import Task
from xaicore import catalog
from xaicore.composites import scoring
from xaicore.config import Settings
from xaicore.data import regions
from xaicore.data.sample import Sample
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.network import Network
from xaicore.engine.rows import failed_rows
from xaicore.models.model import Model
from xaicore.progress import Watch
from xaicore.records import Cell, Composite, ResultRows

Deliver = Callable[[ResultRows], None]


@dataclass(frozen=True, eq=False, kw_only=True)
class CellTask(Task):
    sample: Sample
    cells: tuple[Cell, ...]
    settings: Settings
    half: bool = False
    baselines: Sequence[np.ndarray] = ()
    """Unscored images, framed as the sample is, if a method takes any."""
    composite: Composite | Exception | None = None
    """For a metric that needs one: the composite, what went wrong in making it, or None if none was confirmed."""

    def run(self, models: Sequence[Model], watch: Watch, deliver: Deliver) -> None:
        (model,) = models
        heads = model.heads[: 1 + max(cell.seed for cell in self.cells)]
        model = replace(model, network=Network(model.backbone, heads, self.half))
        baselines = [model.input(image) for image in self.baselines]
        on_composite = [cell for cell in self.cells if catalog.metric(cell.metric).on_composite]
        on_image = [cell for cell in self.cells if not catalog.metric(cell.metric).on_composite]
        parts = [
            (partial(self._on_composite, model, watch, baselines), on_composite),
            (partial(self._on_image, model, watch, baselines), on_image),
        ]
        works = [partial(_compute_or_fail, compute, cells, deliver) for compute, cells in parts if cells]
        for outcome in jobs.together(works):
            jobs.value(outcome)

    def _on_composite(
        self, model: Model, watch: Watch, baselines: list[Tensor], cells: list[Cell], deliver: Deliver
    ) -> None:
        composite = jobs.value(self.composite)
        key = self.sample.key
        deliver(
            scoring.compute(model, composite, cells, key=key, settings=self.settings, watch=watch, baselines=baselines)
        )

    def _on_image(
        self, model: Model, watch: Watch, baselines: list[Tensor], cells: list[Cell], deliver: Deliver
    ) -> None:
        assert self.sample.pixels is not None
        evaluation = ImageEvaluation(
            model.network,
            ForwardCache(model.input(self.sample.pixels), watch),
            self.sample.key,
            self.settings,
            region=regions.region_of(self.sample, model.preprocessor.display),
            baselines=baselines,
        )
        evaluation.compute(cells, deliver)


def _compute_or_fail(compute: Callable[[list[Cell], Deliver], None], cells: list[Cell], deliver: Deliver) -> None:
    """Someone's own model may fail on this one image. The cells that are left by then are marked as failed."""
    left = dict.fromkeys(cells)

    def tick_off(rows: ResultRows) -> None:
        for row in rows.scores:
            left.pop(Cell(row.seed, row.method, row.metric), None)
        deliver(rows)

    error = jobs.attempt(partial(compute, cells, tick_off))
    if error:
        deliver(failed_rows(list(left), error))
