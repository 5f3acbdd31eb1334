"""Recompute a seeded sample of the shipped cells from nothing, heads included, and compare.

Each cell is computed alone, so that it shares no pass with another as it did in the study.
Studies whose dataset is not in XAIBENCH_DATA are named and skipped.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import cyclopts

from precompute import preparation
from precompute.stages.cell_task import CellTask
from xaicore import catalog
from xaicore.composites import search
from xaicore.composites.pool import Pool
from xaicore.config import Study
from xaicore.data import locate
from xaicore.engine import device
from xaicore.progress import unwatched
from xaicore.records import Cell, ResultRows, StoredStudy
from xaicore.store import schema
from xaicore.store.reader import SHIPPED, Results
from xaicore.store.writer import Writer

TOLERANCE = 0.005


class Pair(NamedTuple):
    image: str
    cell: Cell
    stored: float | None
    again: float | None

    @property
    def gap(self) -> float:
        if self.stored is None or self.again is None:
            return 0.0 if self.stored is self.again else float("inf")
        return abs(self.stored - self.again)


def _sample(results: Results, study: StoredStudy, count: int) -> list[tuple[str, Cell, float | None]]:
    """Metrics and methods are taken in turn, so that a small sample meets all of them. Outdated cells are left out."""
    rng, query = random.Random(0), "SELECT image, seed, value FROM file.cells WHERE (study, method, metric) = (?, ?, ?)"
    methods, metrics = (rng.sample(study.recipe[key], len(study.recipe[key])) for key in ("methods", "metrics"))
    picked = []
    for turn in range(count):
        method, metric = methods[turn % len(methods)], metrics[turn % len(metrics)]
        if rows := results.rows(f"{query} AND {schema.current_cell()} ORDER BY 1, 2", study.id, method, metric):
            image, seed, value = rng.choice(rows)
            picked.append((image, Cell(seed, method, metric), value))
    return picked


def recompute(results: Results, study: StoredStudy, count: int, retrain: bool) -> list[Pair]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "scratch.duckdb")
        if not retrain:
            shutil.copyfile(results.path, scratch)
        with Writer(scratch) as writer:
            (subject,) = preparation.prepare([Study(**study.recipe)], writer, device.pick(), seeds=study.seeds)
    if subject.classifier.id != study.classifier.id:
        sys.exit(f"{study.address}: the images, the weights or the answers here are not those of the shipped study.")
    positions = {item.name: position for position, item in enumerate(subject.dataset.test)}
    pairs = []
    for image, cell, stored in _sample(results, study, count):
        sample = subject.sample(positions[image])
        composite = None
        if catalog.metric(cell.metric).on_composite:
            composite = search.find_composite(Pool(subject.model, subject.donors()), sample, positions[image])
        task = CellTask(
            studies=(study.id,),
            seconds=0,
            sample=sample,
            cells=(cell,),
            settings=study.settings,
            baselines=subject.baselines([cell.method]),
            composite=composite,
        )
        delivered: list[ResultRows] = []
        task.run([subject.model], unwatched, delivered.append)
        value = next(row.value for rows in delivered for row in rows.scores if row.metric == cell.metric)
        pairs.append(Pair(image, cell, stored, value))
    return pairs


def main(*, cells: int = 18, stored_heads: bool = False) -> int:
    """Recompute so many cells of each shipped study."""
    device.tune_process()
    wrong = 0
    with Results(SHIPPED) as results:
        for study in results.studies(scored=True):
            if not locate.is_present(study.classifier.dataset):
                print(f"{study.address}: skipped, for want of {catalog.dataset_label(study.classifier.dataset)}")
                continue
            pairs = recompute(results, study, cells, not stored_heads)
            print(f"{study.address}: {cells} cells, largest difference {max(p.gap for p in pairs):.2g}", flush=True)
            for pair in (pair for pair in pairs if pair.gap > TOLERANCE):
                wrong += 1
                print(f"  {pair}")
    return int(wrong > 0)


if __name__ == "__main__":
    cyclopts.run(main)
