"""A copy of a results file to pass on: of some studies, without the images if need be, and small if asked."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from xaicore import catalog, config
from xaicore.errors import UserError, brief
from xaicore.identity.seeds import identity
from xaicore.records import Classifier, StoredStudy
from xaicore.store import clearance, codec, outcomes, schema
from xaicore.store.clearance import Clearance
from xaicore.store.reader import Results

FIRST_IMAGES = 12
SUBSET = (
    f"Heatmaps are kept for the first training run only, slightly rounded, for the first {FIRST_IMAGES} images "
    "and for each method's best and worst image under each quality."
)
_ROWS_AT_ONCE = 200
_CELLS_AT_ONCE = 10_000

Row = dict[str, Any]


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_scrubbed(inner) for inner in value]
    return codec.without_folders(value) if isinstance(value, str) else value


def shareable_recipe(study: StoredStudy) -> dict[str, Any]:
    """An own method's settings may name files. A framing that was once the only one is no longer the default."""
    of = study.classifier
    plain = not of.trained and (of.preprocessor.framing.resize, of.preprocessor.framing.scaled) == ("bicubic", None)
    return _scrubbed(study.recipe | ({"resize": "bicubic", "crop": 0} if plain else {}))


def _without_file_names(table: dict[str, Any]) -> dict[str, Any]:
    """Settings or a recipe, where only an own method's text settings and the masks' folder can name a file."""
    return {
        key: {k: v for k, v in value.items() if isinstance(v, int | float)} if config.names_function(key) else value
        for key, value in table.items()
        if key != "masks"
    }


def _subset(results: Results, study: StoredStudy, pasted: bool) -> set[str]:
    """Of the untouched images, or of the pasted pictures. A file that is small already has the maps of only some."""
    scores = results.score_array(study)
    kept, at_hand = (
        set(scores.images[:FIRST_IMAGES]),
        results.composites_shown(study) if pasted else results.pictured(study.id),
    )
    kept |= {image for each in results.audits(study.classifier.id) for cue in each.cues for image in cue.images}
    for method in set(scores.methods) - set(catalog.CONTROLS):
        for metric in (metric for metric in scores.metrics if catalog.metric(metric).on_composite == pasted):
            order = [image for image in scores.best_first(method, metric, seed=0) if image in at_hand]
            kept.update(order[:1] + order[-1:])
    return kept


class _Sending:
    """One classifier's part of a copy."""

    def __init__(self, results: Results, classifier: Classifier, level: Clearance) -> None:
        self.classifier, self.level = classifier, level
        private = level == Clearance.SCORES
        self.numbers = clearance.numbered(results.image_names(classifier.id)) if private else None
        # Under its own id, a run on the copy would mix named images with the numbered ones.
        self.id = identity(classifier.id, "numbered") if private else classifier.id
        self.copy = replace(classifier, id=self.id, namesake=None) if private else classifier

    def cleared(self, table: str, row: Row) -> Row | None:
        if not (allowed := clearance.columns(table, self.level)):
            return None
        if "method" in row and catalog.method(row["method"]).draws_image and self.level < Clearance.IMAGES:
            allowed = clearance.columns(table, Clearance.SCORES)
        row = {name: value if name in allowed else None for name, value in row.items()}
        row |= {"classifier": self.id} if "classifier" in row else {}
        if table == "classifiers":
            row |= {"id": self.id, "spec": json.dumps(self.copy.stored())}
        elif table == "cells":
            row["reason"] = clearance.reason(row["reason"], row["failed"], self.level)
        elif table == "studies":
            for name in ("settings", "recipe", "provenance"):
                value = _scrubbed(json.loads(row[name]))
                private = self.numbers is not None and name != "provenance"
                row[name] = json.dumps(_without_file_names(value) if private else value)
        if self.numbers is not None and table == "images":
            row |= dict.fromkeys(("name", "key"), self.numbers[row["name"]])
        elif self.numbers is not None and "image" in row:
            return row | {"image": self.numbers[row["image"]]} if row["image"] in self.numbers else None
        return row


def _made_small(row: Row, kept: set[str]) -> Row | None:
    if "piece" in row and (row["image"] not in kept or row["method"] in catalog.CONTROLS):
        return None
    if row.get("seed") or row["image"] not in kept:
        return row | {"map": None, "scale": None, "bands": None}
    return row | dict(
        zip(("map", "scale"), codec.pack_map(codec.unpack_map(row["map"], row["scale"]), True), strict=True)
    )


def numbered_scores(results: Results, study: StoredStudy) -> pd.DataFrame:
    """Every score, as it would leave without the images."""
    scores, level = results.scores(study.id), clearance.clearance(study.classifier, images=False)
    if level > Clearance.SCORES:
        return scores
    reasons = [clearance.reason(*pair, level) for pair in zip(scores.reason, scores.failed, strict=True)]
    numbers = clearance.numbered(results.image_names(study.classifier.id))
    return scores.assign(image=scores.image.map(numbers), reason=reasons).sort_values("image", kind="stable")


def _copy(
    results: Results,
    target: duckdb.DuckDBPyConnection,
    studies: Sequence[StoredStudy],
    sendings: dict[str, _Sending],
    small: bool,
) -> None:
    subsets = {(s.id, pasted): _subset(results, s, pasted) for s in studies if small for pasted in (False, True)}
    by_study = {study.id: sendings[study.classifier.id] for study in studies}
    # A picture goes with an image that shows it. A layout names no classifier, so it goes only if all may.
    owners = results.rows("SELECT picture, classifier FROM file.images WHERE picture IS NOT NULL")
    by_picture = {p: sendings[c] for p, c in owners if c in sendings and sendings[c].level == Clearance.IMAGES}
    everyone = len(sendings) == len(results.classifiers())
    strictest = min(sendings.values(), key=lambda each: each.level, default=None) if everyone else None

    def sent(table: str, row: Row) -> Row | None:
        if table == "layouts":
            sending = strictest
        elif table in ("classifiers", "pictures", "studies"):
            sending = {"classifiers": sendings, "pictures": by_picture, "studies": by_study}[table].get(row["id"])
        else:
            sending = by_study.get(row["study"]) if "study" in row else sendings.get(row["classifier"])
        if sending is None:
            return None
        smaller = _made_small(row, subsets[row["study"], table == "pasted_maps"]) if small and "map" in row else row
        return smaller and sending.cleared(table, smaller)

    with results.connection.cursor() as source:
        for table in clearance.ALLOWED:
            names = list(schema.columns(table))
            source.execute(f"SELECT {', '.join(names)} FROM file.{table}")
            while rows := source.fetchmany(_CELLS_AT_ONCE if table in ("cells", "images") else _ROWS_AT_ONCE):
                with results.reading():
                    kept = [new for row in rows if (new := sent(table, dict(zip(names, row, strict=True))))]
                schema.put(target, table, 0, [list(row.values()) for row in kept])


def export(
    results: Results,
    out: Path,
    images: bool = True,
    small: bool = False,
    studies: Sequence[StoredStudy] | None = None,
    shipping: bool = False,
) -> None:
    """Rows are copied into a new file, since DuckDB leaves deleted ones in an old one. By default all studies go."""
    if out.resolve() == results.path.resolve():
        raise UserError("The export would overwrite the results file itself. Give it another name.")
    if out.exists():
        raise UserError(f"{out} exists already. Remove it, or give the export another name.")
    classifiers = list(results.classifiers().values()) if studies is None else [s.classifier for s in studies]
    studies = results.studies() if studies is None else studies
    sendings = {c.id: _Sending(results, c, clearance.clearance(c, images, shipping)) for c in classifiers}
    latest = results.meta("latest")
    meta = [
        ("maps", SUBSET if small else results.meta("maps")),
        ("latest", latest * any(s.id == latest for s in studies)),
    ]
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        beside = out.parent.absolute() if schema.can_name(out.parent, writing=True) else None
        with tempfile.TemporaryDirectory(dir=beside, prefix=".export-") as scratch:
            with schema.attach(Path(scratch, "copy"), read_only=False) as target:
                schema.create(target)
                schema.put(target, "meta", 1, meta)
                _copy(results, target, studies, sendings, small)
                outcomes.fill_in(Results(out, target))
            shutil.move(Path(scratch, "copy"), out)
    except (OSError, duckdb.Error) as error:
        raise UserError(f"Cannot write {out} ({brief(error)}).") from error
