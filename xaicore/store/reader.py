"""The queries on a results file, which give records."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.data.sample import Sample
from xaicore.records import (
    Cell,
    Classifier,
    Composite,
    CompositeMap,
    Head,
    LimeRun,
    MapRow,
    StoredStudy,
)
from xaicore.stats.scores import ScoreArray
from xaicore.store import codec, schema
from xaicore.store.audit_reader import AuditReader
from xaicore.store.opening import stamp

__all__ = ["SHIPPED", "Results", "choose", "stamp"]

SHIPPED = Path(__file__).parents[1] / "shipped" / "results.duckdb"
DEFAULT = Path("results.duckdb")
HOLDING_BLOCKS = os.name == "nt"
"""Windows does not replace a file that is open."""


def choose(given: Path | None) -> Path:
    """Return the file that was asked for, else the one in the current folder, else the shipped one."""
    if given:
        path = given
    elif DEFAULT.exists():
        path = DEFAULT
    else:
        path = SHIPPED
    return path.expanduser().absolute()


class Results(AuditReader):
    """A results file as it was when opened. Threads may share it. A ``connection`` is to a copy that may be written."""

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection | None = None) -> None:
        # Holding the file itself would keep a run from replacing it. No run replaces the shipped file.
        through_copy = HOLDING_BLOCKS and path != SHIPPED.absolute()
        super().__init__(path, connection, through_copy)

    def _array(self, query: str, *values: object) -> Any:
        """Unpack the one blob that a query selects, or return None if it selects no row."""
        with self.reading():
            rows = self.rows(query, *values)
            return codec.unpack(rows[0][0]) if rows else None

    def classifiers(self) -> dict[str, Classifier]:
        with self.reading():
            classifiers = [codec.classifier(spec) for (spec,) in self.rows("SELECT spec FROM file.classifiers")]
            return {classifier.id: classifier for classifier in classifiers}

    def heads(self, classifier: str) -> list[Head]:
        query = """SELECT seed, weight, bias, accuracy, train_images, test_images FROM file.heads
            WHERE classifier = ? ORDER BY seed"""
        with self.reading():
            return [
                Head(
                    seed=seed,
                    weight=codec.unpack(weight),
                    bias=codec.unpack(bias),
                    accuracy=accuracy,
                    train_images=train_images,
                    test_images=test_images,
                )
                for seed, weight, bias, accuracy, train_images, test_images in self.rows(query, classifier)
            ]

    def studies(self, scored: bool = False, mapped: bool = False) -> list[StoredStudy]:
        """Return the studies in the order of their first run.

        ``scored`` gives only those that have scores, with the latest run's study first. ``mapped`` does the same, and
        adds those that have only maps, as an audit leaves them.
        """
        query = "SELECT id, name, classifier, seeds, settings, recipe, provenance, revisions FROM file.studies"
        if scored or mapped:
            with_results = "SELECT study FROM file.cells"
            if mapped:
                with_results += " UNION SELECT study FROM file.explanations"
            latest = schema.quoted(self.meta("latest"))
            query += f" WHERE id IN ({with_results}) ORDER BY id <> {latest}, rowid"
        else:
            query += " ORDER BY rowid"
        with self.reading():
            classifiers = self.classifiers()
            return [
                StoredStudy(
                    id=study,
                    name=name,
                    classifier=classifiers[classifier],
                    seeds=seeds,
                    settings=json.loads(settings),
                    recipe=json.loads(recipe),
                    provenance=json.loads(provenance),
                    revisions=json.loads(revisions),
                )
                for study, name, classifier, seeds, settings, recipe, provenance, revisions in self.rows(query)
            ]

    def accuracy(self) -> pd.DataFrame:
        """Return, by classifier id, the accuracy's mean and deviation over seeds, and the counts behind them."""
        query = """SELECT classifier, avg(accuracy) AS mean, stddev_samp(accuracy) AS deviation, count(*) AS seeds,
            min(train_images) AS train_images, min(test_images) AS test_images FROM file.heads GROUP BY classifier"""
        return self._frame(query).set_index("classifier")

    def answers(self, classifier: str) -> dict[str, int]:
        """Return the first seed's predicted class by image name, as far as the file tells."""
        explained = """SELECT image, any_value(target) FROM file.explanations JOIN file.studies s ON s.id = study
            WHERE classifier = ? AND seed = 0 GROUP BY image"""
        answers = dict(self.rows(explained, classifier))
        predicted = self.predicted(classifier)
        for position, name in self.rows("SELECT position, name FROM file.images WHERE classifier = ?", classifier):
            if position < len(predicted) and predicted[position] >= 0:
                answers[name] = predicted[position]
        return answers

    def predicted(self, classifier: str) -> list[int]:
        """Return the first seed's class, or −1, for each position in the test order. It is empty if none is stored."""
        predicted = self._array("SELECT predicted FROM file.answers WHERE classifier = ?", classifier)
        return [] if predicted is None else predicted.tolist()

    def mapped_answers(self, classifier: str) -> dict[int, tuple[int, float]]:
        """Return the first seed's class and its probability, by position, for the images that have a map."""
        query = """SELECT position, any_value(target), any_value(probability) FROM file.explanations
            JOIN file.studies s ON s.id = study JOIN file.images i ON i.classifier = s.classifier AND i.name = image
            WHERE s.classifier = ? AND seed = 0 GROUP BY position"""
        return {position: (label, probability) for position, label, probability in self.rows(query, classifier)}

    def probe_logits(self, classifier: str) -> np.ndarray | None:
        """Return the first seed's logits for the first held-out images, by which the model is recognised."""
        return self._array("SELECT logits FROM file.probes WHERE classifier = ?", classifier)

    def first_pictures(self, classifier: str, count: int) -> dict[int, np.ndarray]:
        """Return the pixels of the first held-out images that the file itself holds, by position."""
        query = """SELECT position, pixels FROM file.images JOIN file.pictures ON id = picture
            WHERE classifier = ? ORDER BY position LIMIT ?"""
        with self.reading():
            return {position: codec.unpack(blob) for position, blob in self.rows(query, classifier, count)}

    def view(self, name: str, ids: Sequence[str]) -> pd.DataFrame:
        """Return the rows of a documented view for those studies, or for those classifiers in a view of audits.

        This runs our own definition of the view, and never the file's.
        """
        with self.reading(), self.connection.cursor() as cursor:
            owners = "classifiers" if name in schema.AUDIT_VIEWS else "studies"
            query = f"{schema.VIEWS[name]} WHERE {owners}.id IN (SELECT unnest(?::TEXT[]))"
            cursor.execute("USE file")
            return cursor.execute(query, [list(ids)]).df()

    def image_names(self, classifier: str, label: int | None = None) -> list[str]:
        """Return the held-out images, or those of one class, in the order in which studies take them."""
        query = "SELECT name FROM file.images WHERE classifier = ? AND coalesce(label = ?, true) ORDER BY position"
        return [name for (name,) in self.rows(query, classifier, label)]

    def samples(self, classifier: str, names: Sequence[str]) -> list[Sample]:
        query = """SELECT name, label, key, pixels, region FROM file.images LEFT JOIN file.pictures ON id = picture
            WHERE classifier = ? AND name IN (SELECT unnest(?::TEXT[])) ORDER BY position"""
        with self.reading():
            return [
                Sample(name=name, label=label, key=key, pixels=codec.unpack(pixels), region=codec.unpack(region))
                for name, label, key, pixels, region in self.rows(query, classifier, list(names))
            ]

    def finished(self, study: str) -> dict[str, frozenset[Cell]]:
        """Return, by image, the cells that need not be computed again. Images with the same cells share one set."""
        query = f"""SELECT list(image), cells FROM (
            SELECT image, list_sort(list((seed, method, metric))) AS cells FROM file.cells
            WHERE study = ? AND NOT failed AND {schema.current_cell()}
            GROUP BY image) GROUP BY cells"""
        finished: dict[str, frozenset[Cell]] = {}
        for images, cells in self.rows(query, study):
            shared = frozenset(Cell(*cell) for cell in cells)
            for image in images:
                finished[image] = shared
        return finished

    def outdated(self, study: str, without: tuple[str, ...] = ()) -> dict[str, int]:
        """Count the outdated cells of each method and metric that has some, leaving out the metrics ``without``."""
        left_out = schema.listed(catalog.PARTS + without)
        counts: dict[str, int] = {}
        for kind in ("method", "metric"):
            query = f"""SELECT {kind}, count(*) FROM file.cells
                WHERE study = ? AND metric NOT IN {left_out} AND NOT {schema.current(kind)}
                GROUP BY {kind} ORDER BY {kind}"""
            counts.update(self.rows(query, study))
        return counts

    def outdated_cells(self, study: str) -> set[tuple[str, Cell]]:
        """Return each outdated cell with the name of its image."""
        query = f"""SELECT image, seed, method, metric FROM file.cells
            WHERE study = ? AND NOT ({schema.current_cell()})"""
        return {(image, Cell(*cell)) for image, *cell in self.rows(query, study)}

    def score_array(self, study: StoredStudy) -> ScoreArray:
        scored_images = self._distinct("image", study.id)
        with self.reading():
            metrics = catalog.metrics_in_order(self._distinct("metric", study.id))
            methods = catalog.in_order(self._distinct("method", study.id))
            seeds = sorted(self._distinct("seed", study.id))
            images = [name for name in self.image_names(study.classifier.id) if name in scored_images]

            # DuckDB looks up each cell's place in the array, so that no cell becomes a Python object.
            query = f"""SELECT metric_index, method_index, seed_index, image_index,
                    CASE WHEN isfinite(value) THEN value ELSE 'NaN'::DOUBLE END AS score
                FROM file.cells {_join_index("metric", "TEXT")} {_join_index("method", "TEXT")}
                    {_join_index("seed", "INT")} {_join_index("image", "TEXT")}
                WHERE study = ?"""
            cells = self.connection.execute(query, [metrics, methods, seeds, images, study.id]).fetchnumpy()
            places = (cells["metric_index"], cells["method_index"], cells["seed_index"], cells["image_index"])

            shape = (len(metrics), len(methods), len(seeds), len(images))
            values = np.full(shape, np.nan)
            values[places] = cells["score"]
            tried = np.zeros(shape, bool)
            tried[places] = True
        return ScoreArray(metrics=metrics, methods=methods, seeds=seeds, images=images, values=values, tried=tried)

    def _distinct(self, column: str, study: str) -> set[Any]:
        return {value for (value,) in self.rows(f"SELECT DISTINCT {column} FROM file.cells WHERE study = ?", study)}

    def scores(self, study: str, image: str | None = None) -> pd.DataFrame:
        query = """SELECT seed, image, method, metric, value, reason, failed FROM file.cells
            WHERE study = ? AND coalesce(image = ?, true) ORDER BY image, seed, method, metric"""
        return self._frame(query, study, image)

    def gaps(self, study: str) -> pd.DataFrame:
        """Count the images on which a score does not exist, by method, metric and reason."""
        query = f"""SELECT method, metric, reason, failed, count(DISTINCT image) AS images FROM file.cells
            WHERE study = ? AND value IS NULL AND metric NOT IN {schema.listed(catalog.PARTS)}
            GROUP BY ALL ORDER BY ALL"""
        return self._frame(query, study)

    def costs(self, study: str) -> pd.DataFrame:
        """Return, by method, the seconds and the model calls that one map takes when it is made alone."""
        query = """SELECT method, median(seconds) AS seconds, avg(model_calls) AS calls FROM file.explanations
            WHERE study = ? AND seconds IS NOT NULL GROUP BY method"""
        return self._frame(query, study).set_index("method")

    def pictured(self, study: str) -> dict[str, tuple[int, int]]:
        """Return the images that have maps, with their true class and the first seed's prediction."""
        query = """SELECT image, any_value(label), arg_min(target, seed) FROM file.explanations e
            JOIN file.studies s ON s.id = study JOIN file.images i ON i.classifier = s.classifier AND i.name = image
            WHERE study = ? AND scale IS NOT NULL GROUP BY image ORDER BY any_value(position)"""
        return {image: (label, target) for image, label, target in self.rows(query, study)}

    def maps(self, study: str, image: str) -> list[MapRow]:
        query = """SELECT seed, method, target, probability, map, scale, bands, seconds, model_calls, note
            FROM file.explanations WHERE study = ? AND image = ? ORDER BY seed"""
        with self.reading():
            rows = self.rows(query, study, image)
            return [
                MapRow(
                    seed=seed,
                    method=method,
                    target=target,
                    probability=probability,
                    map=codec.unpack_map(blob, scale),
                    bands=codec.unpack(bands),
                    seconds=seconds,
                    model_calls=model_calls,
                    note=note,
                )
                for seed, method, target, probability, blob, scale, bands, seconds, model_calls, note in rows
            ]

    def composites(self, classifier: str, image: str | None = None) -> dict[str, Composite | None]:
        """Return composites by host, with None where none was confirmed. Only a named ``image`` comes with pixels."""
        arrays = "NULL, NULL" if image is None else "pixels, pieces"
        query = f"SELECT image, spec, {arrays} FROM file.pasted WHERE classifier = ? AND coalesce(image = ?, true)"
        with self.reading():
            return {
                host: codec.unpack_composite(spec, pixels, pieces)
                for host, spec, pixels, pieces in self.rows(query, classifier, image)
            }

    def composites_shown(self, study: StoredStudy) -> list[str]:
        """Return the hosts whose composites can be shown with their maps."""
        query = """SELECT image FROM file.pasted p JOIN file.images i ON i.classifier = p.classifier AND name = image
            WHERE p.classifier = ? AND pixels IS NOT NULL
            AND image IN (SELECT image FROM file.pasted_maps WHERE study = ?) ORDER BY position"""
        return [image for (image,) in self.rows(query, study.classifier.id, study.id)]

    def composite_maps(self, study: str, image: str) -> list[CompositeMap]:
        query = """SELECT method, piece, map, scale FROM file.pasted_maps
            WHERE study = ? AND image = ? ORDER BY method, piece"""
        with self.reading():
            return [
                CompositeMap(method, piece, codec.unpack(blob).astype(np.float64) * scale)
                for method, piece, blob, scale in self.rows(query, study, image)
            ]

    def lime_runs(self, classifier: str, segmenter: str, label: int) -> dict[str, LimeRun]:
        query = """SELECT image, segments, probabilities, fits FROM file.lime JOIN file.images USING (classifier)
            WHERE classifier = ? AND segmenter = ? AND label = ? AND name = image"""
        with self.reading():
            return {
                image: codec.unpack_lime(image, segments, probabilities, fits)
                for image, segments, probabilities, fits in self.rows(query, classifier, segmenter, label)
            }

    def lime_classes(self) -> list[tuple[str, int, str]]:
        """Return each (classifier, label, segmenter) that has stored LIME runs. Those with pictures come first."""
        query = """SELECT classifier, label, segmenter FROM file.lime JOIN file.images USING (classifier)
            WHERE name = image GROUP BY classifier, label, segmenter
            ORDER BY count(picture) DESC, count(*) DESC, classifier, label, segmenter <> 'quickshift', segmenter"""
        return self.rows(query)

    def layout(self, key: str) -> np.ndarray | None:
        return self._array("SELECT points FROM file.layouts WHERE id = ?", key)


def _join_index(column: str, sql_type: str) -> str:
    """Return an SQL join that adds ``<column>_index``: the place of the column's value in a list parameter."""
    return f"""JOIN (SELECT unnest(axis) AS {column}, unnest(range(len(axis))) AS {column}_index
        FROM (SELECT ?::{sql_type}[] AS axis)) USING ({column})"""
