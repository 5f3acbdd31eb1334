"""Reading a results file, whoever made it."""

import json
import os
import shutil
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import duckdb
import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.data.sample import Sample
from xaicore.errors import UserError, brief
from xaicore.records import (
    Cell,
    ClassAudit,
    Classifier,
    Composite,
    CompositeMap,
    CueResult,
    Head,
    LimeRun,
    MapRow,
    StoredStudy,
)
from xaicore.records.audits import class_audit
from xaicore.stats.scores import ScoreArray
from xaicore.store import codec, migrations, schema

SHIPPED = Path(__file__).parents[1] / "shipped" / "results.duckdb"
DEFAULT = Path("results.duckdb")
HOLDING_BLOCKS = os.name == "nt"
"""Windows does not replace a file that is open."""


def choose(given: Path | None) -> Path:
    """The file that was asked for, else the one in the current folder, else the shipped one."""
    return (given or (DEFAULT if DEFAULT.exists() else SHIPPED)).expanduser().absolute()


def stamp(path: Path) -> str:
    """Changes whenever the file is published."""
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.exists() else ""


class Results:
    """A results file as it was when opened. Threads may share it. A ``connection`` is to a copy that may be written."""

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection | None = None) -> None:
        self.path, self.stamp = path, stamp(path)
        self._copy: TemporaryDirectory[str] | None = None
        self._lock = threading.RLock()
        if connection is None and not path.is_file():
            raise UserError(f"There is no results file {path}. Check the name, or make one with 'xaibench run'.")
        foreign = UserError(f"{path} is not an XAI Bench results file, or is damaged. Name another with --results.")
        try:
            source = path if connection else self._readable(path)
            self.connection = connection or schema.attach(source, read_only=True)
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from error
        except duckdb.Error as error:
            if schema.is_locked(error):
                raise UserError(f"Another program has {path} open for writing. Close it there.") from error
            raise foreign from error
        # A view in a table's place would be SQL of the file's own.
        tables = {row[0] for row in self.rows("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main'")}
        try:
            version = int(self.meta("format")) if "meta" in tables else 0
        except ValueError:
            version = 0
        if version > schema.FORMAT:
            self.close()
            raise UserError(f"{path} was written by a newer XAI Bench (format {version}). Upgrade xaibench to open it.")
        if version < 1 or not tables >= migrations.tables_of(version):
            self.close()
            raise foreign
        if version < schema.FORMAT:
            with self.reading():
                if connection:
                    migrations.upgrade(connection, version)
                else:
                    self.connection.close()
                    self.connection = schema.attach(source, read_only=True, name="old")
                    migrations.present(self.connection, version)

    def _readable(self, path: Path) -> Path:
        """A copy, where holding the file itself would keep a run from replacing it, or DuckDB cannot name it."""
        if schema.can_name(path, writing=False) and not (HOLDING_BLOCKS and path != SHIPPED.absolute()):
            return path
        self._copy = TemporaryDirectory(prefix="xaibench-", ignore_cleanup_errors=True)
        return shutil.copyfile(path, Path(self._copy.name, "copy"))

    def close(self) -> None:
        self.connection.close()
        if self._copy:
            self._copy.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around whatever decodes the file's contents, so that damage gives a message."""
        with self._lock:
            try:
                yield
            except UserError:
                raise
            except (
                duckdb.Error,
                zlib.error,
                ValueError,
                TypeError,
                KeyError,
                AttributeError,
                EOFError,
            ) as error:
                raise UserError(
                    f"{self.path.name} is damaged or is no results file ({brief(error)}). Use another copy."
                ) from error

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.reading():
            return self.connection.execute(query, values).fetchall()

    def _frame(self, query: str, *values: object) -> pd.DataFrame:
        with self.reading():
            return self.connection.execute(query, values).df()

    def meta(self, key: str) -> str:
        return next((str(row[0]) for row in self.rows("SELECT value FROM file.meta WHERE key = ?", key)), "")

    def classifiers(self) -> dict[str, Classifier]:
        with self.reading():
            found = [codec.classifier(spec) for (spec,) in self.rows("SELECT spec FROM file.classifiers")]
            return {classifier.id: classifier for classifier in found}

    def heads(self, classifier: str) -> list[Head]:
        query = "SELECT * EXCLUDE classifier FROM file.heads WHERE classifier = ? ORDER BY seed"
        with self.reading():
            return [
                Head(seed, codec.unpack(weight), codec.unpack(bias), *rest)
                for seed, weight, bias, *rest in self.rows(query, classifier)
            ]

    def studies(self, scored: bool = False, mapped: bool = False) -> list[StoredStudy]:
        """In the order of their first run. ``scored`` gives those with scores, led by that of the latest run.

        ``mapped`` adds those that have only maps, as an audit leaves them.
        """
        latest = f"id <> {schema.quoted(self.meta('latest'))}"
        having = "SELECT study FROM file.cells" + " UNION SELECT study FROM file.explanations" * mapped
        where = f"WHERE id IN ({having}) ORDER BY {latest}, rowid" if scored or mapped else "ORDER BY rowid"
        with self.reading():
            classifiers = self.classifiers()
            return [
                StoredStudy(key, name, classifiers[classifier], seeds, *map(json.loads, texts))
                for key, name, classifier, seeds, *texts in self.rows(
                    f"SELECT {', '.join(schema.columns('studies'))} FROM file.studies {where}"
                )
            ]

    def accuracy(self) -> pd.DataFrame:
        """By classifier id: mean and deviation over seeds, and the counts behind them."""
        return self._frame(
            """SELECT classifier, avg(accuracy) AS mean, stddev_samp(accuracy) AS deviation, count(*) AS seeds,
            min(train_images) AS train_images, min(test_images) AS test_images FROM file.heads GROUP BY 1"""
        ).set_index("classifier")

    def answers(self, classifier: str) -> dict[str, int]:
        """The class that the first seed gives each image, as far as the file tells."""
        query = """SELECT image, any_value(target) FROM file.explanations JOIN file.studies s ON s.id = study
            WHERE classifier = ? AND seed = 0 GROUP BY image"""
        found = dict(self.rows(query, classifier))
        predicted = self.predicted(classifier)
        names = self.rows("SELECT position, name FROM file.images WHERE classifier = ?", classifier)
        return found | {name: predicted[at] for at, name in names if at < len(predicted) and predicted[at] >= 0}

    def predicted(self, classifier: str) -> list[int]:
        """The first seed's class for each position in the test order, or −1. Empty where the file does not tell."""
        with self.reading():
            found = self.rows("SELECT predicted FROM file.answers WHERE classifier = ?", classifier)
            return codec.unpack(found[0][0]).tolist() if found else []

    def mapped_answers(self, classifier: str) -> dict[int, tuple[int, float]]:
        """Return the first seed's class and its probability, by position, for the images that have a map."""
        query = """SELECT position, any_value(target), any_value(probability) FROM file.explanations
            JOIN file.studies s ON s.id = study JOIN file.images i ON i.classifier = s.classifier AND i.name = image
            WHERE s.classifier = ? AND seed = 0 GROUP BY position"""
        return {position: (label, probability) for position, label, probability in self.rows(query, classifier)}

    def probe_logits(self, classifier: str) -> np.ndarray | None:
        """Return the first seed's logits for the first held-out images, by which the model is recognised."""
        with self.reading():
            found = self.rows("SELECT logits FROM file.probes WHERE classifier = ?", classifier)
            return codec.unpack(found[0][0]) if found else None

    def first_pictures(self, classifier: str, count: int) -> dict[int, np.ndarray]:
        """Return the pixels of the first held-out images that the file itself holds, by position."""
        query = """SELECT position, pixels FROM file.images JOIN file.pictures ON id = picture
            WHERE classifier = ? ORDER BY position LIMIT ?"""
        with self.reading():
            return {position: codec.unpack(blob) for position, blob in self.rows(query, classifier, count)}

    def view(self, name: str, ids: Sequence[str]) -> pd.DataFrame:
        """The rows of a documented view for those studies, or classifiers in ``cues``, by our own query."""
        with self.reading(), self.connection.cursor() as cursor:
            owners = "classifiers" if name == "cues" else "studies"
            query = f"{schema.VIEWS[name]} WHERE {owners}.id IN (SELECT unnest(?::TEXT[]))"
            return cursor.execute("USE file").execute(query, [list(ids)]).df()

    def image_names(self, classifier: str, label: int | None = None) -> list[str]:
        """Held-out images, in the order in which studies take them."""
        query = "SELECT name FROM file.images WHERE classifier = ? AND coalesce(label = ?, true) ORDER BY position"
        return [name for (name,) in self.rows(query, classifier, label)]

    def samples(self, classifier: str, names: Sequence[str]) -> list[Sample]:
        query = """SELECT name, label, key, pixels, region FROM file.images LEFT JOIN file.pictures ON id = picture
            WHERE classifier = ? AND name IN (SELECT unnest(?::TEXT[])) ORDER BY position"""
        with self.reading():
            return [
                Sample(name, label, key, codec.unpack(pixels), codec.unpack(region))
                for name, label, key, pixels, region in self.rows(query, classifier, list(names))
            ]

    def finished(self, study: str) -> dict[str, frozenset[Cell]]:
        """By image, the cells that need not be computed again. Images with the same cells share one set."""
        query = f"""SELECT list(image), cells FROM (
            SELECT image, list_sort(list((seed, method, metric))) AS cells FROM file.cells
            WHERE study = ? AND NOT failed AND {schema.current_cell()}
            GROUP BY image) GROUP BY cells"""
        found: dict[str, frozenset[Cell]] = {}
        for images, cells in self.rows(query, study):
            found |= dict.fromkeys(images, frozenset(Cell(*cell) for cell in cells))
        return found

    def outdated(self, study: str, without: tuple[str, ...] = ()) -> dict[str, int]:
        """The methods and metrics that have changed since some of their cells were computed, and how many those are."""
        query = """SELECT {0}, count(*) FROM file.cells WHERE study = ? AND metric NOT IN {1} AND NOT {2}
            GROUP BY 1 ORDER BY 1"""
        return {
            name: count
            for kind in ("method", "metric")
            for name, count in self.rows(
                query.format(kind, schema.listed(catalog.PARTS + without), schema.current(kind)), study
            )
        }

    def outdated_cells(self, study: str) -> set[tuple[str, Cell]]:
        """With their images."""
        query = f"""SELECT image, seed, method, metric FROM file.cells
            WHERE study = ? AND NOT ({schema.current_cell()})"""
        return {(image, Cell(*cell)) for image, *cell in self.rows(query, study)}

    def score_array(self, study: StoredStudy) -> ScoreArray:
        distinct = "SELECT DISTINCT {} FROM file.cells WHERE study = ?"
        metrics, methods, seeds, images = (
            {value for (value,) in self.rows(distinct.format(column), study.id)}
            for column in ("metric", "method", "seed", "image")
        )
        with self.reading():
            axes: list[list[Any]] = [
                catalog.metrics_in_order(metrics),
                catalog.in_order(methods),
                sorted(seeds),
                [name for name in self.image_names(study.classifier.id) if name in images],
            ]
            joins = " ".join(
                f"JOIN (SELECT unnest(l) AS {column}, unnest(range(len(l))) AS {column}_at "
                f"FROM (SELECT ?::{kind}[] AS l)) USING ({column})"
                for column, kind in (
                    ("metric", "TEXT"),
                    ("method", "TEXT"),
                    ("seed", "INT"),
                    ("image", "TEXT"),
                )
            )
            query = f"""SELECT metric_at, method_at, seed_at, image_at, CASE WHEN isfinite(value) THEN value
                ELSE 'NaN'::DOUBLE END FROM file.cells {joins} WHERE study = ?"""
            *places, scores = self.connection.execute(query, [*axes, study.id]).fetchnumpy().values()
            values = np.full([len(axis) for axis in axes], np.nan)
            tried = np.zeros(values.shape, bool)
            values[tuple(places)], tried[tuple(places)] = scores, True
        return ScoreArray(axes[0], axes[1], axes[2], axes[3], values, tried)

    def scores(self, study: str, image: str | None = None) -> pd.DataFrame:
        query = """SELECT seed, image, method, metric, value, reason, failed FROM file.cells
            WHERE study = ? AND coalesce(image = ?, true) ORDER BY image, seed, method, metric"""
        return self._frame(query, study, image)

    def gaps(self, study: str) -> pd.DataFrame:
        """How often each score does not exist, and why."""
        query = f"""SELECT method, metric, reason, failed, count(DISTINCT image) AS images FROM file.cells
            WHERE study = ? AND value IS NULL AND metric NOT IN {schema.listed(catalog.PARTS)}
            GROUP BY ALL ORDER BY ALL"""
        return self._frame(query, study)

    def costs(self, study: str) -> pd.DataFrame:
        """By method: what one map takes when it is made alone."""
        query = """SELECT method, median(seconds) AS seconds, avg(model_calls) AS calls FROM file.explanations
            WHERE study = ? AND seconds IS NOT NULL GROUP BY method"""
        return self._frame(query, study).set_index("method")

    def pictured(self, study: str) -> dict[str, tuple[int, int]]:
        """The images that have maps, with their true class and the first seed's prediction."""
        query = """SELECT image, any_value(label), arg_min(target, seed) FROM file.explanations e
            JOIN file.studies s ON s.id = study JOIN file.images i ON i.classifier = s.classifier AND i.name = image
            WHERE study = ? AND scale IS NOT NULL GROUP BY image ORDER BY any_value(position)"""
        return {image: (label, target) for image, label, target in self.rows(query, study)}

    def maps(self, study: str, image: str) -> list[MapRow]:
        query = """SELECT * EXCLUDE (study, image, method_revision) FROM file.explanations
            WHERE study = ? AND image = ? ORDER BY seed"""
        with self.reading():
            return [
                MapRow(seed, method, target, chance, codec.unpack_map(blob, scale), codec.unpack(bands), *rest)
                for seed, method, target, chance, blob, scale, bands, *rest in self.rows(query, study, image)
            ]

    def composites(self, classifier: str, image: str | None = None) -> dict[str, Composite | None]:
        """By host, with None where the model confirmed no picture. Pixels come only when one ``image`` is named."""
        arrays = "NULL, NULL" if image is None else "pixels, pieces"
        query = f"SELECT image, spec, {arrays} FROM file.pasted WHERE classifier = ? AND coalesce(image = ?, true)"
        with self.reading():
            return {name: codec.unpack_composite(*rest) for name, *rest in self.rows(query, classifier, image)}

    def composites_shown(self, study: StoredStudy) -> list[str]:
        """The hosts whose pasted pictures can be shown with their maps."""
        query = """SELECT image FROM file.pasted p JOIN file.images i ON i.classifier = p.classifier AND name = image
            WHERE p.classifier = ? AND pixels IS NOT NULL
            AND image IN (SELECT image FROM file.pasted_maps WHERE study = ?) ORDER BY position"""
        return [image for (image,) in self.rows(query, study.classifier.id, study.id)]

    def composite_maps(self, study: str, image: str) -> list[CompositeMap]:
        query = "SELECT method, piece, map, scale FROM file.pasted_maps WHERE study = ? AND image = ? ORDER BY 1, 2"
        with self.reading():
            return [
                CompositeMap(method, piece, codec.unpack(blob).astype(np.float64) * scale)
                for method, piece, blob, scale in self.rows(query, study, image)
            ]

    def lime_runs(self, classifier: str, segmenter: str, label: int) -> dict[str, LimeRun]:
        query = """SELECT image, segments, probabilities, fits FROM file.lime JOIN file.images USING (classifier)
            WHERE classifier = ? AND segmenter = ? AND label = ? AND name = image"""
        with self.reading():
            return {row[0]: codec.unpack_lime(*row) for row in self.rows(query, classifier, segmenter, label)}

    def lime_classes(self) -> list[tuple[str, int, str]]:
        """(classifier, label, segmenter) with stored LIME runs, those with pictures first."""
        return self.rows(
            """SELECT classifier, label, segmenter FROM file.lime JOIN file.images USING (classifier)
            WHERE name = image GROUP BY 1, 2, 3 ORDER BY count(picture) DESC, count(*) DESC, 1, 2,
            segmenter <> 'quickshift', 3"""
        )

    def audited(self) -> dict[str, dict[int, str]]:
        """By classifier and class, the company that it was audited in. The latest comes first."""
        found: dict[str, dict[int, str]] = {}
        with self.reading():
            for classifier, label, text in self.rows(
                "SELECT classifier, label, figures FROM file.audits ORDER BY rowid DESC"
            ):
                found.setdefault(classifier, {})[label] = json.loads(text)["company"]
        return found

    def audits(self, classifier: str, pictures_of: Sequence[int] = ()) -> list[ClassAudit]:
        """In the order of the classes. Only those that are named come with their pictures."""
        wanted = "CASE WHEN label IN (SELECT unnest($2::INT[])) THEN {} END"
        blobs = ", ".join(map(wanted.format, codec.PICTURES))
        query = "SELECT label, figures, {} FROM file.{} WHERE classifier = $1 ORDER BY label, rowid"
        cues: dict[int, list[CueResult]] = {}
        with self.reading():
            for label, *row in self.rows(query.format(f"images, {blobs}", "audit_cues"), classifier, list(pictures_of)):
                cues.setdefault(label, []).append(codec.unpack_cue(*row))
            return [
                class_audit(json.loads(text), cues.get(label, []), codec.unpack(blob))
                for label, text, blob in self.rows(
                    query.format(wanted.format("heatmap"), "audits"), classifier, list(pictures_of)
                )
            ]

    def layout(self, key: str) -> np.ndarray | None:
        with self.reading():
            return next(
                (codec.unpack(row[0]) for row in self.rows("SELECT points FROM file.layouts WHERE id = ?", key)),
                None,
            )
