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
_TOTAL_STRIDE = 32
"""The pixels along each side of a cell in the last stage of ConvNeXt and FocalNet."""


def added_columns(connection: duckdb.DuckDBPyConnection, database: str) -> dict[str, dict[str, str]]:
    """Return, by table, each new column's value in SQL. Revision 0 marks a row as outdated."""
    query = f"SELECT s.id, settings, spec FROM {database}.studies s JOIN {database}.classifiers c ON c.id = classifier"
    with_unverified_layer = []
    with_model_function = []
    for study, settings, spec in connection.execute(query).fetchall():
        classifier = codec.classifier(spec)
        user_named_layer = "layer" in json.loads(settings).get("hirescam", {})
        if not user_named_layer and not _layer_verified(classifier):
            with_unverified_layer.append(study)
        if names_function(_model_name(classifier)):
            with_model_function.append(study)

    outdated_map = f"method IN ('hirescam', 'gradcam') AND study IN {schema.listed(with_unverified_layer)}"
    # The weights of a TorchScript model were never replaced, so its maps stayed the same.
    outdated_score = f"""metric = 'randomization' AND value > 0.9999 AND method NOT IN ('random', 'edges')
        AND study IN {schema.listed(with_model_function)}"""
    method_revision = f"CASE WHEN {outdated_map} THEN 0 ELSE 1 END"
    metric_revision = f"CASE WHEN {outdated_score} THEN 0 ELSE 1 END"
    return {
        "studies": {"revisions": "'{}'"},
        "explanations": {"method_revision": method_revision},
        "cells": {"method_revision": method_revision, "metric_revision": metric_revision},
    }


def _model_name(classifier: Classifier) -> str:
    """Return the model's name without the checkpoint that follows it in brackets."""
    return classifier.model.partition(" (")[0]


def _layer_verified(classifier: Classifier) -> bool:
    """Tell whether the file shows that the CAMs came from the right layer. Only the layer's grid was stored.

    Some versions took a transformer's CAM from the wrong layer, and all of them stretched a CAM over the pixels that
    a model with patches had dropped.
    """
    name = _model_name(classifier)
    side = classifier.preprocessor.size.height
    transformer = _PLAIN_TRANSFORMER.match("vit_patch16" if name == "vit" else name)
    if transformer:
        patches = side / int(transformer[1])
        return classifier.grid == (patches, patches) and "gap" not in name
    drops_pixels = name.startswith(("convnext", "focalnet")) and side % _TOTAL_STRIDE != 0
    if drops_pixels or ":" in name or "vit" in name:
        return False
    return _CONVOLUTIONAL.search(name) is not None
