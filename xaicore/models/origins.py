"""Where this user's models came from. That stands in their own cache, since a results file names no path."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from xaicore import config
from xaicore.config import ModelOptions
from xaicore.identity.seeds import identity
from xaicore.models.identity import function_of
from xaicore.records import Classifier


@dataclass(frozen=True)
class Origin:
    """All that it takes to load a model again."""

    source: Any
    """Whatever ``--model`` takes, or a module in memory."""
    options: ModelOptions
    folder: Path = Path()
    """The folder of the command, from which its files and modules are named."""


def _file(classifier: Classifier) -> Path:
    return config.cache_folder() / "models" / f"{identity(classifier.weights, function_of(classifier.model))}.json"


def remember(classifier: Classifier, origin: Origin | None) -> None:
    """Note where a user's own model lies. A backbone is found by its name, and a module in memory not at all."""
    if classifier.trained or origin is None or not isinstance(origin.source, str):
        return
    fields = {"source": origin.source, "options": asdict(origin.options), "folder": str(origin.folder)}
    with suppress(OSError):  # without it, the pages ask for --model
        _file(classifier).parent.mkdir(parents=True, exist_ok=True)
        _file(classifier).write_text(json.dumps(fields))


def recall(classifier: Classifier) -> Origin | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        fields = json.loads(_file(classifier).read_text())
        return Origin(fields["source"], ModelOptions(**fields["options"]), Path(fields["folder"]))
    return None
