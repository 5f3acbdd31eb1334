"""Adding to a results file."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import duckdb
import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.records import Classifier, Finished, Head, LimeRun, Sample, StoredStudy
from xaicore.store import codec, schema
from xaicore.store.workfile import WorkFile


def put(connection: duckdb.DuckDBPyConnection, table: str, keys: int, rows: Sequence[Sequence[object]]) -> None:
    """Insert rows, in place of any that agree with them in the first ``keys`` columns."""
    if not rows:
        return
    columns = [column.split()[0] for column in schema.TABLES[table].split(", ")]
    connection.register("incoming", pd.DataFrame(list(rows), columns=columns, dtype=object))
    if same := " AND ".join(f"old.{name} = incoming.{name}" for name in columns[:keys]):
        connection.execute(f"DELETE FROM file.{table} old USING incoming WHERE {same}")
    connection.execute(f"INSERT INTO file.{table} SELECT * FROM incoming")
    connection.unregister("incoming")


def _plain(text: str | None) -> str | None:
    return text and codec.without_folders(text)


def _spec(classifier: Classifier) -> tuple[str, ...]:
    return classifier.id, classifier.dataset, classifier.model, json.dumps(asdict(classifier))


class Writer(WorkFile):
    def add_classifier(self, classifier: Classifier, heads: Sequence[Head]) -> None:
        rows = [
            (
                classifier.id,
                h.seed,
                codec.pack(h.weight),
                codec.pack(h.bias),
                h.accuracy,
                h.train_images,
                h.test_images,
            )
            for h in heads
        ]
        known = classifier.id in self.read.classifiers()
        with self.change() as connection:
            put(connection, "classifiers", 1, [] if known else [_spec(classifier)])
            put(connection, "heads", 2, rows)

    def change_layer(self, classifier: Classifier) -> None:
        """Store its new grid, and drop what was read from the other layer, unless the user had named one."""
        studies = [s.id for s in self.read.studies() if s.classifier.id == classifier.id and "layer" not in s.recipe]
        with self.change() as connection:
            put(connection, "classifiers", 1, [_spec(classifier)])
            for table in ("cells", "explanations"):
                query = f"DELETE FROM file.{table} WHERE list_contains(?, study) AND list_contains(?, method)"
                connection.execute(query, [studies, list(catalog.READ_A_LAYER)])

    def add_images(self, classifier: str, samples: Mapping[int, Sample]) -> None:
        """By position in the test order. Classifiers that see the same pixels share one copy."""
        images, pictures = [], {}
        for position, sample in samples.items():
            blob = codec.pack(sample.pixels)
            picture = blob and hashlib.sha256(blob).hexdigest()[:20]
            if picture and not self.read.rows("SELECT 1 FROM file.pictures WHERE id = ?", picture):
                pictures[picture] = blob
            images.append(
                (
                    classifier,
                    position,
                    sample.name,
                    sample.label,
                    sample.key,
                    picture,
                    codec.pack(sample.region),
                )
            )
        with self.change() as connection:
            put(connection, "images", 2, images)
            put(connection, "pictures", 1, list(pictures.items()))

    def save_study(self, study: StoredStudy) -> None:
        texts = [json.dumps(part) for part in (study.settings, study.recipe, study.provenance)]
        with self.change() as connection:
            changed = connection.execute(
                "UPDATE file.studies SET seeds = ?, settings = ?, recipe = ?, provenance = ? WHERE id = ?",
                [study.seeds, *texts, study.id],
            ).fetchall()
            if changed == [(0,)]:
                put(
                    connection,
                    "studies",
                    1,
                    [(study.id, study.name, study.classifier.id, study.seeds, *texts)],
                )

    def open_with(self, study: str) -> None:
        """Make it the study that the dashboard and the report show first."""
        if self.read.meta("latest") != study:
            with self.change() as connection:
                put(connection, "meta", 1, [("latest", study)])

    def add(self, study: str, image: str, finished: Finished) -> None:
        maps = [
            (
                *(study, image, row.seed, row.method, row.target, row.probability, *codec.pack_map(row.map)),
                *(codec.pack(row.bands), row.seconds, row.model_calls, _plain(row.note)),
            )
            for row in finished.maps
        ]
        cells = [
            (study, image, row.seed, row.method, row.metric, row.value, _plain(row.reason), row.failed)
            for row in finished.scores
        ]
        with self.change() as connection:
            put(connection, "explanations", 4, maps)
            put(connection, "cells", 5, cells)

    def borrow(
        self, study: str, sibling: str, methods: list[str], metrics: list[str], images: list[str], seeds: int
    ) -> None:
        """Copy cells that another study of the same classifier computed under the same settings."""
        metrics = [name for metric in metrics for name in (metric, *catalog.METRICS[metric].parts)]
        values = {"study": study, "sibling": sibling, "methods": methods, "images": images, "seeds": seeds}
        for table, keys, more, extra in (
            (
                "cells",
                ", metric",
                "AND NOT failed AND metric IN (SELECT unnest($metrics))",
                {"metrics": metrics},
            ),
            ("explanations", "", "", {}),
        ):
            query = f"""SELECT * REPLACE ($study AS study) FROM file.{table}
                ANTI JOIN (SELECT * FROM file.{table} WHERE study = $study) USING (image, seed, method{keys})
                WHERE study = $sibling AND seed < $seeds AND method IN (SELECT unnest($methods))
                AND image IN (SELECT unnest($images)) {more}"""
            if self.read.connection.execute(f"{query} LIMIT 1", values | extra).fetchall():
                with self.change() as connection:
                    connection.execute(f"INSERT INTO file.{table} {query}", values | extra)

    def add_lime(self, classifier: str, segmenter: str, run: LimeRun) -> None:
        with self.change() as connection:
            put(connection, "lime", 3, [(classifier, segmenter, run.image, *codec.pack_lime(run))])

    def add_layout(self, key: str, points: np.ndarray) -> None:
        with self.change() as connection:
            put(connection, "layouts", 1, [(key, codec.pack(points))])
