"""Taking out of a study what may not leave with it: full paths, file names, and all that ``clearance`` omits."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from xaicore import catalog, config
from xaicore.identity.seeds import identity
from xaicore.records import Classifier, StoredStudy
from xaicore.store import clearance, codec
from xaicore.store.clearance import Clearance
from xaicore.store.reader import Results
from xaicore.store.schema import Row


def shareable_recipe(study: StoredStudy) -> dict[str, Any]:
    """Return the study file that reproduces a study, without the paths that an own method's settings may hold."""
    recipe = study.recipe
    framing = study.classifier.preprocessor.framing
    if not study.classifier.trained and framing.resize == "bicubic" and framing.scaled is None:
        # Older recipes leave this framing unsaid, and it is not the default for someone's own model.
        recipe = recipe | {"resize": "bicubic", "crop": 0}
    return _without_folders(recipe)


def numbered_scores(results: Results, study: StoredStudy) -> pd.DataFrame:
    """Return every score as it would be exported without the images, which gives someone's own images numbers."""
    scores = results.scores(study.id)
    level = clearance.clearance(study.classifier, images=False)
    if level > Clearance.SCORES:
        return scores
    numbers = clearance.numbered(results.image_names(study.classifier.id))
    reasons = [clearance.reason(text, failed, level) for text, failed in zip(scores.reason, scores.failed, strict=True)]
    numbered = scores.assign(image=scores.image.map(numbers), reason=reasons)
    return numbered.sort_values("image", kind="stable")


class Redactor:
    """Cuts the rows of one classifier down to what its clearance lets out."""

    def __init__(self, results: Results, classifier: Classifier, level: Clearance) -> None:
        self.level = level
        self._hides_names = level == Clearance.SCORES
        self._classifier = classifier
        self._numbers: dict[str, str] = {}
        if self._hides_names:
            self._numbers = clearance.numbered(results.image_names(classifier.id))
            # Under the original id, a run on the copy would mix named images with the numbered ones.
            self._classifier = replace(classifier, id=identity(classifier.id, "numbered"), namesake=None)

    def redacted(self, table: str, row: Row) -> Row | None:
        """Return the row as it may leave, or None if none of it may."""
        allowed = clearance.columns(table, self.level)
        if not allowed:
            return None
        shows_image = "method" in row and catalog.method(row["method"]).draws_image
        if shows_image and self.level < Clearance.IMAGES:
            allowed = clearance.columns(table, Clearance.SCORES)
        row = {name: value if name in allowed else None for name, value in row.items()}

        if "classifier" in row:
            row["classifier"] = self._classifier.id
        if table == "classifiers":
            row["id"] = self._classifier.id
            row["spec"] = json.dumps(self._classifier.stored())
        elif table == "cells":
            row["reason"] = clearance.reason(row["reason"], row["failed"], self.level)
        elif table == "studies":
            row |= self._study_texts(row)
        return self._numbered(table, row) if self._hides_names else row

    def _study_texts(self, row: Row) -> Row:
        texts = {}
        for column in ("settings", "recipe", "provenance"):
            value = _without_folders(json.loads(row[column]))
            if self._hides_names and column != "provenance":
                value = _without_file_names(value)
            texts[column] = json.dumps(value)
        return texts

    def _numbered(self, table: str, row: Row) -> Row | None:
        """Put the image's number in place of its name. A row about an image that has no number is dropped."""
        if table == "images":
            number = self._numbers[row["name"]]
            return row | {"name": number, "key": number}
        if "image" not in row:
            return row
        if row["image"] not in self._numbers:
            return None
        return row | {"image": self._numbers[row["image"]]}


def _without_folders(value: Any) -> Any:
    """Cut every full path in a JSON value down to its file name."""
    if isinstance(value, dict):
        return {_without_folders(key): _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner) for inner in value]
    if isinstance(value, str):
        return codec.without_folders(value)
    return value


def _without_file_names(sections: dict[str, Any]) -> dict[str, Any]:
    """Drop what can name a file in settings or a recipe: the masks' folder, and all but numbers for an own method."""
    kept = {}
    for key, value in sections.items():
        if key == "masks":
            continue
        if config.names_function(key):
            value = {name: option for name, option in value.items() if isinstance(option, int | float)}
        kept[key] = value
    return kept
