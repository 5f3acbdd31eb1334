"""A copy of a results file to pass on: without the images if need be, and small if asked."""

import json
import tempfile
from pathlib import Path
from typing import Any

import duckdb

from xaicore import catalog
from xaicore.errors import UserError, brief
from xaicore.records import StoredStudy
from xaicore.store import codec, outcomes, schema
from xaicore.store.reader import Results
from xaicore.store.schema import put

FIRST_IMAGES = 12
SUBSET = (
    f"Heatmaps are kept for the first training run only, slightly rounded, for the first {FIRST_IMAGES} images "
    "and for each method's best and worst image under each quality."
)
_ROWS_AT_ONCE = 5000


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_scrubbed(inner) for inner in value]
    return codec.without_folders(value) if isinstance(value, str) else value


def shareable_recipe(study: StoredStudy) -> dict[str, Any]:
    """An own method's settings may name files."""
    return _scrubbed(study.recipe)


def _subset(results: Results, study: StoredStudy) -> set[str]:
    cube = results.score_array(study)
    kept = set(cube.images[:FIRST_IMAGES])
    for method in set(cube.methods) - set(catalog.CONTROLS):
        for metric in cube.metrics:
            order = cube.best_first(method, metric)
            kept.update(order[:1] + order[-1:])
    return kept


def export(results: Results, out: Path, images: bool = True, small: bool = False) -> None:
    """Rows are copied into a new file, since DuckDB leaves deleted ones in an old one."""
    if out.resolve() == results.path.resolve():
        raise UserError("The export would overwrite the results file itself. Give it another name.")
    if out.exists():
        raise UserError(f"{out} exists already. Remove it, or give the export another name.")
    # Generated scenes are nobody's data.
    shown = {c.id for c in results.classifiers().values() if images or c.dataset == "planted"}
    studies = {study.id: study for study in results.studies()}
    subsets = {key: _subset(results, study) for key, study in studies.items()} if small else {}
    pictures = {
        picture for owner, picture in results.rows("SELECT classifier, picture FROM file.images") if owner in shown
    }

    def changed(table: str, row: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if table == "images" and row[0] not in shown:
            return (*row[:5], None, None)
        if table == "pictures" and row[0] not in pictures:
            return None
        if table == "studies":
            return (*row[:4], *(json.dumps(_scrubbed(json.loads(text))) for text in row[4:]))
        if table == "pasted" and row[0] not in shown:
            return (*row[:4], None, None)
        if table == "pasted_maps":
            if studies[row[0]].classifier.id not in shown or (small and row[1] not in subsets[row[0]]):
                return None
            return (*row[:4], *codec.pack_map(codec.unpack_map(*row[4:]), coarse=True)) if small else row
        if table == "explanations":
            study, image, seed, method = row[:4]
            drawing = method == "edges" and studies[study].classifier.id not in shown
            if drawing or (small and (seed or image not in subsets[study])):
                return (*row[:6], None, None, None, *row[9:])
            if small:
                with results.reading():
                    return (*row[:6], *codec.pack_map(codec.unpack_map(*row[6:8]), coarse=True), *row[8:])
        return row

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
            with (
                schema.attach(Path(scratch, "copy"), read_only=False) as target,
                results.connection.cursor() as source,
            ):
                schema.create(target)
                note = SUBSET if small else results.meta("maps")
                put(target, "meta", 1, [("maps", note), ("latest", results.meta("latest"))])
                for table in list(schema.TABLES)[1:]:
                    source.execute(f"SELECT * FROM file.{table}")
                    while rows := source.fetchmany(200 if table == "pictures" else _ROWS_AT_ONCE):
                        put(target, table, 0, [new for row in rows if (new := changed(table, row))])
                outcomes.fill_in(Results(out, target))
            Path(scratch, "copy").replace(out)
    except (OSError, duckdb.Error) as error:
        raise UserError(f"Cannot write {out} ({brief(error)}).") from error
