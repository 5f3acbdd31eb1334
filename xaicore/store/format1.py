"""The revisions that the cells of a format 1 file are given, since that format stored none."""

import json
import re

import duckdb

from xaicore.config import names_function
from xaicore.records import Classifier
from xaicore.store import codec, schema

_CONVOLUTIONAL = re.compile(
    "res(net|next|2net)|convnext|efficientnet|mobilenet|vgg|densenet|regnet|inception|xception|focalnet"
)
_PLAIN_TRANSFORMER = re.compile(r"(?:vit|deit3?)_\w*?patch(\d+)")


def _layer_verified(classifier: Classifier) -> bool:
    """Only the layer's grid was stored. Some versions took a transformer's CAM from the wrong layer, and all of them
    stretched it over pixels that a model with patches had dropped."""
    name, size = classifier.model.partition(" (")[0], classifier.preprocessor.size.height  # without the checkpoint
    if patch := _PLAIN_TRANSFORMER.match("vit_patch16" if name == "vit" else name):
        return classifier.grid == (size / int(patch[1]),) * 2 and "gap" not in name
    whole = size % 32 == 0 or not name.startswith(("convnext", "focalnet"))
    return whole and ":" not in name and "vit" not in name and bool(_CONVOLUTIONAL.search(name))


def added_columns(connection: duckdb.DuckDBPyConnection, database: str) -> dict[str, dict[str, str]]:
    """By table, each new column's value in SQL. Revision 0 is older than any."""
    query = f"SELECT s.id, settings, spec FROM {database}.studies s JOIN {database}.classifiers c ON c.id = classifier"
    studies = [
        (key, json.loads(text), codec.classifier(spec)) for key, text, spec in connection.execute(query).fetchall()
    ]
    doubted = (
        key for key, settings, of in studies if "layer" not in settings.get("hirescam", {}) and not _layer_verified(of)
    )
    cams = f"method IN ('hirescam', 'gradcam') AND study IN {schema.listed(('', *doubted))}"
    # The weights of a TorchScript model were never replaced, so its maps stayed the same.
    functions = (key for key, _, of in studies if names_function(of.model.partition(" (")[0]))
    unchanged = f"""metric = 'randomization' AND value > 0.9999 AND method NOT IN ('random', 'edges')
        AND study IN {schema.listed(("", *functions))}"""
    method, metric = (f"CASE WHEN {outdated} THEN 0 ELSE 1 END" for outdated in (cams, unchanged))
    return {
        "studies": {"revisions": "'{}'"},
        "explanations": {"method_revision": method},
        "cells": {"method_revision": method, "metric_revision": metric},
    }
