"""Adding to a results file."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import duckdb
import numpy as np

from xaicore import catalog
from xaicore.data.sample import Sample
from xaicore.records import Classifier, Composite, Head, LimeRun, ResultRows, StoredStudy
from xaicore.records.audits import ClassAudit, figures
from xaicore.store import codec, outcomes, schema
from xaicore.store.schema import put
from xaicore.store.workfile import WorkFile


def _plain(text: str | None) -> str | None:
    return text and codec.without_folders(text)


def _spec(classifier: Classifier) -> tuple[str, ...]:
    return classifier.id, classifier.dataset, classifier.model, json.dumps(classifier.stored())


def _updated(connection: duckdb.DuckDBPyConnection, table: str, row: Sequence[object]) -> bool:
    """Change the row with that id where it stands, since the order of rows is that of their first run."""
    changes = ", ".join(f"{name} = ?" for name in list(schema.columns(table))[1:])
    return connection.execute(f"UPDATE file.{table} SET {changes} WHERE id = ?", [*row[1:], row[0]]).fetchall() != [
        (0,)
    ]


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
        with self.change() as connection:
            if not _updated(connection, "classifiers", _spec(classifier)):
                put(connection, "classifiers", 0, [_spec(classifier)])
            put(connection, "heads", 2, rows)

    def add_answers(self, classifier: str, predicted: np.ndarray) -> None:
        """The first seed's class for each position in the test order, or −1."""
        with self.change() as connection:
            put(connection, "answers", 1, [(classifier, codec.pack(predicted.astype(np.int32)))])

    def add_probes(self, classifier: str, logits: np.ndarray) -> None:
        """Store the first seed's logits for the first held-out images, by which the model is recognised."""
        with self.change() as connection:
            put(connection, "probes", 1, [(classifier, codec.pack(logits.astype(np.float32)))])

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
        texts = map(json.dumps, (study.settings, study.recipe, study.provenance, study.revisions))
        row = (study.id, study.name, study.classifier.id, study.seeds, *texts)
        with self.change() as connection:
            if not _updated(connection, "studies", row):
                put(connection, "studies", 0, [row])

    def drop_outdated_composites(self, classifier: str) -> None:
        """Pictures that an earlier revision of the test made, and their maps. The scores stay."""
        old = "SELECT image FROM file.pasted WHERE classifier = $1 AND revision < $2"
        values = [classifier, catalog.revision("cause")]
        if self.read.rows(old, *values):
            with self.change() as connection:
                studies = "SELECT id FROM file.studies WHERE classifier = $1"
                connection.execute(
                    f"DELETE FROM file.pasted_maps WHERE study IN ({studies}) AND image IN ({old})", values
                )
                connection.execute("DELETE FROM file.pasted WHERE classifier = $1 AND revision < $2", values)

    def add_composite(self, classifier: str, image: str, picture: Composite | None) -> None:
        with self.change() as connection:
            put(
                connection,
                "pasted",
                2,
                [(classifier, image, catalog.revision("cause"), *codec.pack_composite(picture))],
            )

    def open_with(self, study: str) -> None:
        """Make it the study that the dashboard and the report show first."""
        if self.read.meta("latest") != study:
            with self.change() as connection:
                put(connection, "meta", 1, [("latest", study)])

    def add(self, study: str, image: str, finished: ResultRows) -> None:
        maps = [
            (
                *(study, image, row.seed, row.method, row.target, row.probability, *codec.pack_map(row.map)),
                *(codec.pack(row.bands), row.seconds, row.model_calls, _plain(row.note), catalog.revision(row.method)),
            )
            for row in finished.maps
        ]
        cells = [
            (
                *(study, image, row.seed, row.method, row.metric, row.value, _plain(row.reason), row.failed),
                *(catalog.revision(row.method), catalog.revision(row.metric)),
            )
            for row in finished.scores
        ]
        pasted = [(study, image, row.method, row.piece, *codec.pack_map(row.map)) for row in finished.composite_maps]
        with self.change() as connection:
            put(connection, "explanations", 4, maps)
            put(connection, "cells", 5, cells)
            put(connection, "pasted_maps", 4, pasted)
            outcomes.forget(connection, study)

    def borrow(
        self, study: str, sibling: str, methods: list[str], metrics: list[str], images: list[str], seeds: int
    ) -> None:
        """Copy cells that another study of the same classifier computed under the same settings."""
        parts = tuple(name for metric in metrics for name in (metric, *catalog.metric(metric).parts))
        values = {"study": study, "sibling": sibling, "methods": methods, "images": images}
        fresh = f"seed < {seeds} AND {schema.current('method')}"
        sound = f"seed < {seeds} AND {schema.current_cell()} AND NOT failed"
        # The maps of a pasted picture come with their cell, so they are taken first.
        cells = f"SELECT (image, method) FROM file.cells WHERE study = {{}} AND metric = 'cause' AND {sound}"
        for table, keys, usable in (
            ("pasted_maps", "piece", f"(image, method) IN ({cells})" if "cause" in metrics else "false"),
            ("cells", "seed, metric", f"{sound} AND metric IN {schema.listed(('', *parts))}"),
            ("explanations", "seed", fresh),
        ):
            mine, theirs = (f"study = {owner} AND {usable.replace('{}', owner)}" for owner in ("$study", "$sibling"))
            query = f"""SELECT * REPLACE ($study AS study) FROM (SELECT * FROM file.{table} WHERE {theirs})
                ANTI JOIN (SELECT * FROM file.{table} WHERE {mine}) USING (image, method, {keys})
                WHERE method IN (SELECT unnest($methods)) AND image IN (SELECT unnest($images))"""
            if self.read.connection.execute(f"{query} LIMIT 1", values).fetchall():
                with self.change() as connection:
                    connection.execute(f"CREATE TEMP TABLE lent AS {query}", values)
                    same = " AND ".join(f"old.{k} = lent.{k}" for k in ("study", "image", "method", *keys.split(", ")))
                    connection.execute(f"DELETE FROM file.{table} old USING lent WHERE {same}")
                    connection.execute(f"INSERT INTO file.{table} SELECT * FROM lent; DROP TABLE lent")
                    outcomes.forget(connection, study)

    def add_lime(self, classifier: str, segmenter: str, run: LimeRun) -> None:
        with self.change() as connection:
            put(connection, "lime", 3, [(classifier, segmenter, run.image, *codec.pack_lime(run))])

    def add_audits(self, audits: Mapping[Classifier, ClassAudit]) -> None:
        """One class under each of the models that were audited together."""
        with self.change() as connection:
            for of, audit in audits.items():
                key = (of.id, audit.label)
                put(connection, "audits", 2, [(*key, json.dumps(figures(audit)), codec.pack(audit.heatmap))])
                connection.execute("DELETE FROM file.audit_cues WHERE (classifier, label) = (?, ?)", key)
                put(
                    connection,
                    "audit_cues",
                    0,
                    [(*key, of.classes[audit.label], *codec.pack_cue(cue)) for cue in audit.cues],
                )

    def add_layout(self, key: str, points: np.ndarray) -> None:
        with self.change() as connection:
            put(connection, "layouts", 1, [(key, codec.pack(points))])
