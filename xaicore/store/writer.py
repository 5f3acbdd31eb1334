"""Adding to a results file."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import duckdb
import numpy as np

from xaicore import catalog
from xaicore.data.sample import Sample
from xaicore.records import Classifier, Composite, Head, LimeRun, MapRow, ResultRows, ScoreRow, StoredStudy
from xaicore.store import codec, outcomes, schema
from xaicore.store.audit_writer import AuditWriter
from xaicore.store.schema import Row, put

_KEYS_OF_RESULTS = {
    "pasted_maps": ("study", "image", "method", "piece"),
    "cells": ("study", "image", "method", "seed", "metric"),
    "explanations": ("study", "image", "method", "seed"),
}
"""The columns that identify a row, in the tables that hold a study's results."""


class Writer(AuditWriter):
    """Whatever is added replaces what the file held for the same thing."""

    def add_classifier(self, classifier: Classifier, heads: Sequence[Head]) -> None:
        row = {
            "id": classifier.id,
            "dataset": classifier.dataset,
            "model": classifier.model,
            "spec": json.dumps(classifier.stored()),
        }
        head_rows = [_head_row(classifier.id, head) for head in heads]
        with self.change() as connection:
            _put_in_place(connection, "classifiers", row)
            put(connection, "heads", head_rows, keys=["classifier", "seed"])

    def add_answers(self, classifier: str, predicted: np.ndarray) -> None:
        """Store the first seed's predicted class for each position in the test order, or −1 where there is none."""
        row = {"classifier": classifier, "predicted": codec.pack(predicted.astype(np.int32))}
        with self.change() as connection:
            put(connection, "answers", [row], keys=["classifier"])

    def add_probes(self, classifier: str, logits: np.ndarray) -> None:
        """Store the first seed's logits for the first held-out images, by which the model is recognised."""
        row = {"classifier": classifier, "logits": codec.pack(logits.astype(np.float32))}
        with self.change() as connection:
            put(connection, "probes", [row], keys=["classifier"])

    def add_images(self, classifier: str, samples: Mapping[int, Sample]) -> None:
        """Store images by their position in the test order. Classifiers that see the same pixels share one copy."""
        images = []
        new_pictures = {}
        for position, sample in samples.items():
            pixels = codec.pack(sample.pixels)
            picture = None
            if pixels is not None:
                picture = hashlib.sha256(pixels).hexdigest()[:20]
                if not self.read.rows("SELECT 1 FROM file.pictures WHERE id = ?", picture):
                    new_pictures[picture] = {"id": picture, "pixels": pixels}
            images.append(
                {
                    "classifier": classifier,
                    "position": position,
                    "name": sample.name,
                    "label": sample.label,
                    "key": sample.key,
                    "picture": picture,
                    "region": codec.pack(sample.region),
                }
            )
        with self.change() as connection:
            put(connection, "images", images, keys=["classifier", "position"])
            put(connection, "pictures", list(new_pictures.values()), keys=["id"])

    def save_study(self, study: StoredStudy) -> None:
        row = {
            "id": study.id,
            "name": study.name,
            "classifier": study.classifier.id,
            "seeds": study.seeds,
            "settings": json.dumps(study.settings),
            "recipe": json.dumps(study.recipe),
            "provenance": json.dumps(study.provenance),
            "revisions": json.dumps(study.revisions),
        }
        with self.change() as connection:
            _put_in_place(connection, "studies", row)

    def drop_outdated_composites(self, classifier: str) -> None:
        """Delete the composites that an earlier revision of the test made, and their maps. The scores stay."""
        hosts = "SELECT image FROM file.pasted WHERE classifier = $1 AND revision < $2"
        studies = "SELECT id FROM file.studies WHERE classifier = $1"
        values = [classifier, catalog.revision("cause")]
        if not self.read.rows(hosts, *values):
            return
        with self.change() as connection:
            connection.execute(
                f"DELETE FROM file.pasted_maps WHERE study IN ({studies}) AND image IN ({hosts})", values
            )
            connection.execute("DELETE FROM file.pasted WHERE classifier = $1 AND revision < $2", values)

    def add_composite(self, classifier: str, image: str, picture: Composite | None) -> None:
        """Store a host's composite. None records that the model confirmed none."""
        row = {
            "classifier": classifier,
            "image": image,
            "revision": catalog.revision("cause"),
            **codec.pack_composite(picture),
        }
        with self.change() as connection:
            put(connection, "pasted", [row], keys=["classifier", "image"])

    def open_with(self, study: str) -> None:
        """Make this the study that the dashboard and the report show first."""
        if self.read.meta("latest") != study:
            with self.change() as connection:
                put(connection, "meta", [{"key": "latest", "value": study}], keys=["key"])

    def add(self, study: str, image: str, finished: ResultRows) -> None:
        """Store one image's maps and scores in one transaction."""
        place = {"study": study, "image": image}
        rows_by_table = {
            "explanations": [place | _map_columns(row) for row in finished.maps],
            "cells": [place | _score_columns(row) for row in finished.scores],
            "pasted_maps": [
                place | {"method": row.method, "piece": row.piece} | codec.pack_map(row.map)
                for row in finished.composite_maps
            ],
        }
        with self.change() as connection:
            for table, rows in rows_by_table.items():
                put(connection, table, rows, keys=_KEYS_OF_RESULTS[table])
            outcomes.forget(connection, study)

    def borrow(
        self, study: str, sibling: str, methods: list[str], metrics: list[str], images: list[str], seeds: int
    ) -> None:
        """Copy cells that another study of the same classifier computed under the same settings."""
        values = {"study": study, "sibling": sibling, "methods": methods, "images": images}
        # A composite's maps are lacking only for as long as their cell is, so they are copied before the cells.
        for table in ("pasted_maps", "cells", "explanations"):
            keys = _KEYS_OF_RESULTS[table]
            within_study = ", ".join(key for key in keys if key != "study")
            theirs = _usable_rows(table, "$sibling", metrics, seeds)
            ours = _usable_rows(table, "$study", metrics, seeds)
            lacking = f"""SELECT * REPLACE ($study AS study) FROM ({theirs}) ANTI JOIN ({ours}) USING ({within_study})
                WHERE method IN (SELECT unnest($methods)) AND image IN (SELECT unnest($images))"""
            if not self.read.connection.execute(f"{lacking} LIMIT 1", values).fetchall():
                continue
            same_keys = " AND ".join(f"old.{key} = lent.{key}" for key in keys)
            with self.change() as connection:
                connection.execute(f"CREATE TEMP TABLE lent AS {lacking}", values)
                connection.execute(f"DELETE FROM file.{table} old USING lent WHERE {same_keys}")
                connection.execute(f"INSERT INTO file.{table} SELECT * FROM lent")
                connection.execute("DROP TABLE lent")
                outcomes.forget(connection, study)

    def add_lime(self, classifier: str, segmenter: str, run: LimeRun) -> None:
        row = {"classifier": classifier, "segmenter": segmenter, **codec.pack_lime(run)}
        with self.change() as connection:
            put(connection, "lime", [row], keys=["classifier", "segmenter", "image"])

    def add_layout(self, key: str, points: np.ndarray) -> None:
        with self.change() as connection:
            put(connection, "layouts", [{"id": key, "points": codec.pack(points)}], keys=["id"])


def _put_in_place(connection: duckdb.DuckDBPyConnection, table: str, row: Row) -> None:
    """Update the row that has this id, or else insert it. An update keeps the rows in the order of their first run."""
    changes = ", ".join(f"{column} = ${column}" for column in row if column != "id")
    [(updated,)] = connection.execute(f"UPDATE file.{table} SET {changes} WHERE id = $id", row).fetchall()
    if not updated:
        put(connection, table, [row])


def _head_row(classifier: str, head: Head) -> Row:
    return {
        "classifier": classifier,
        "seed": head.seed,
        "weight": codec.pack(head.weight),
        "bias": codec.pack(head.bias),
        "accuracy": head.accuracy,
        "train_images": head.train_images,
        "test_images": head.test_images,
    }


def _map_columns(row: MapRow) -> Row:
    return {
        "seed": row.seed,
        "method": row.method,
        "target": row.target,
        "probability": row.probability,
        **codec.pack_map(row.map),
        "bands": codec.pack(row.bands),
        "seconds": row.seconds,
        "model_calls": row.model_calls,
        "note": _without_folders(row.note),
        "method_revision": catalog.revision(row.method),
    }


def _score_columns(row: ScoreRow) -> Row:
    return {
        "seed": row.seed,
        "method": row.method,
        "metric": row.metric,
        "value": row.value,
        "reason": _without_folders(row.reason),
        "failed": row.failed,
        "method_revision": catalog.revision(row.method),
        "metric_revision": catalog.revision(row.metric),
    }


def _without_folders(text: str | None) -> str | None:
    return None if text is None else codec.without_folders(text)


def _usable_rows(table: str, study: str, metrics: list[str], seeds: int) -> str:
    """Return a query for the rows that need not be computed again. ``study`` is the name of an SQL parameter."""
    is_sound_cell = f"seed < {seeds} AND {schema.current_cell()} AND NOT failed"
    if table == "explanations":
        condition = f"seed < {seeds} AND {schema.current('method')}"
    elif table == "cells":
        with_parts = [name for metric in metrics for name in (metric, *catalog.metric(metric).parts)]
        condition = f"{is_sound_cell} AND metric IN {schema.listed(with_parts)}"
    elif "cause" in metrics:  # a composite's maps are usable where their cell is
        cells = f"SELECT (image, method) FROM file.cells WHERE study = {study} AND metric = 'cause' AND {is_sound_cell}"
        condition = f"(image, method) IN ({cells})"
    else:
        condition = "false"
    return f"SELECT * FROM file.{table} WHERE study = {study} AND {condition}"
