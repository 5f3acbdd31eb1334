"""Compute again only the outdated cells whose maps were flat. All outdated cells would take many hours.

python study/mend.py FILE [--costly]
"""

from collections import defaultdict
from functools import partial
from pathlib import Path

import cyclopts

from precompute import preparation
from precompute.preparation.studies import open_study
from precompute.stages.cell_task import CellTask
from xaicore import catalog
from xaicore.config import Study
from xaicore.engine import device
from xaicore.progress import unwatched
from xaicore.records import Cell
from xaicore.store.writer import Writer


def main(file: Path, *, costly: bool = False) -> None:
    """With ``costly``, also robustness and randomisation."""
    device.tune_process()
    query = "SELECT image, seed, method FROM file.cells WHERE study = ? AND (reason LIKE 'The map is flat%')"
    with Writer(file) as writer:
        for stored in writer.read.studies(scored=True):
            flat, cells = set(writer.read.rows(query, stored.id)), defaultdict[str, list[Cell]](list)
            for image, cell in sorted(writer.read.outdated_cells(stored.id)):
                wanted = cell.metric in catalog.SCORECARD and (costly or not catalog.metric(cell.metric).costly)
                if wanted and (image, cell.seed, cell.method) in flat:
                    cells[image].append(cell)
            if not cells:
                continue
            study = Study(**stored.recipe)
            (subject,) = preparation.prepare([study], writer, device.pick(), seeds=stored.seeds)
            settings = open_study(subject, study, writer).stored.settings
            for position, item in enumerate(subject.dataset.test):
                if item.name in cells:
                    sample = subject.sample(position)
                    task = CellTask(
                        studies=(stored.id,), seconds=0, sample=sample, cells=tuple(cells[item.name]), settings=settings
                    )
                    task.run([subject.model], unwatched, partial(writer.add, stored.id, item.name))
            print(f"{stored.address}: {len(cells)} images", flush=True)
            writer.publish()


if __name__ == "__main__":
    cyclopts.run(main)
