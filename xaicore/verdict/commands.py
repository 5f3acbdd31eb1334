"""The command lines that name a stored study, or add to it."""

import shlex
from collections.abc import Mapping
from typing import Any

from xaicore import catalog, config
from xaicore.records import StoredStudy

DEFAULT_RESULTS = "results.duckdb"
COPY_SHIPPED = f"xaibench export --out {DEFAULT_RESULTS}"
"""The shipped results are never written to, so whoever adds to them starts with this."""


def _options(recipe: Mapping[str, Any], *keys: str) -> list[str]:
    words: list[str] = []
    for key in keys:
        value = recipe.get(key)
        if value in (None, []):
            continue
        values = value if isinstance(value, list) else [value]
        words += [f"--{key}", *map(str, values)]
    return words


def model_options(study: StoredStudy) -> list[str]:
    return _options(study.recipe, "model", "checkpoint", "size", "classes", "mean", "std", "resize", "crop")


def data_and_model_options(study: StoredStudy) -> list[str]:
    return [*_options(study.recipe, "data"), *model_options(study)]


def to_add_verdict(study: StoredStudy, results: str = DEFAULT_RESULTS) -> list[str]:
    """Return the commands that add the two tests to a study, when run in the folder that holds its files."""
    recipe = dict(study.recipe)
    tests = ["--metrics", *catalog.TESTS]
    file = [] if results == DEFAULT_RESULTS else ["--results", results]

    has_settings = any(isinstance(value, dict) for value in recipe.values())
    if has_settings:  # they can only be given in a study file
        write = shlex.join(["xaibench", "study", study.address, *file])
        pictures = str(config.PRESETS["standard"].pictures)
        run = shlex.join(["xaibench", "run", "study.toml", "--pictures", pictures, *tests, *file])
        return [f"{write} > study.toml", run]

    if recipe.get("preset") != "paper" and set(recipe.get("methods", ())) <= set(catalog.DEFAULT_METHODS):
        recipe.pop("methods", None)
    if recipe.get("preset") == "standard":
        del recipe["preset"]
    unusual = _options(recipe, "preset", "masks", "layer", "methods", "precision")
    return [shlex.join(["xaibench", "run", *data_and_model_options(study), *unusual, *tests, *file])]
