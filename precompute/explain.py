"""``xaibench explain``: the live page's explanations for many files."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from precompute import console
from xaicore import catalog, config
from xaicore.config import ModelOptions
from xaicore.engine import user_code
from xaicore.errors import UserError, unknown
from xaicore.identity.names import composed
from xaicore.identity.seeds import digest, identity
from xaicore.live import models
from xaicore.live.side_by_side import Request, SideBySide, as_json
from xaicore.models import naming
from xaicore.models.identity import is_same
from xaicore.models.model import Model
from xaicore.progress import Progress
from xaicore.stats.recommendation import Recommendation
from xaicore.store import reader
from xaicore.ui.content import explained, wording
from xaicore.ui.sending.explanation import Saved


def _model(
    name: str | None, options: ModelOptions, results: Path | None, device: str
) -> tuple[Model, Recommendation | None]:
    """dataset/model names a stored classifier. With --results alone, the file's own model is meant, if it has one."""
    if name is None and options != ModelOptions():
        raise UserError("Name the model that these options describe, as in: --model resnet18 --checkpoint best.pt")
    listed = name and "/" in name and naming.is_pretrained(name, options) and not name.startswith((".", "/", "~"))
    if listed or (results and name is None):
        with reader.Results(reader.choose(results)) as opened:
            named = wording.named(opened.classifiers().values())
            if name and name not in named:
                raise unknown("model file or classifier", name, named)
            own = [
                study.classifier
                for study in opened.studies(scored=True) + opened.studies()
                if not study.classifier.trained
            ]
            if name or own:
                classifier = named[name] if name else own[0]
                return models.stored(opened, classifier, device), explained.verdict_on(opened, classifier)
    if name is None:
        console.say("No --model was given, so a pretrained one answers, with the classes of ImageNet.")
    model = models.named(name or "mobilenet", options, device)
    if results is None:
        return model, None
    with reader.Results(reader.choose(results)) as opened:
        brought = (each for each in opened.classifiers().values() if not each.trained)
        same = (each for each in brought if each.preprocessor.framing == model.preprocessor.framing)
        return model, explained.verdict_on(opened, next((each for each in same if is_same(model, each, opened)), None))


def _folder(out: Path, stem: str, source: str, taken: set[str]) -> tuple[Path, dict[str, Any]]:
    """A new folder, or the one that holds this same image under this same model, with its methods."""
    for number in count(1):
        folder = out / ((stem if stem.strip(". ") else "image") + f"-{number}" * (number > 1))
        if folder.name.casefold() in taken:
            continue
        earlier = {}
        with suppress(OSError, ValueError):
            earlier = json.loads((folder / "result.json").read_bytes())
        if not folder.exists() or (isinstance(earlier, dict) and earlier.get("source") == source):
            break
    taken.add(folder.name.casefold())
    return folder, earlier.get("methods", {})


def _one(
    image: Path,
    out: Path,
    methods: Sequence[str],
    model: Model,
    confidence: float,
    believe: str,
    taken: set[str],
    progress: Progress,
) -> None:
    framed, notes = model.preprocessor.read(image)
    shown = SideBySide(model, framed)
    requests = [Request(method, shown.predicted, confidence) for method in dict.fromkeys(methods)]
    shown.explain(requests, lambda _, *counts: progress(image.name, *counts))
    source = identity(
        digest(framed), model.name, model.weights, model.preprocessor.mean, model.classes, model.heads[0].accuracy
    )
    saved = Saved(
        shown, shown, requests, [believe, f"{composed(image.name)}, under {catalog.model_label(model.name)}.", *notes]
    )
    folder, earlier = _folder(out, image.stem, source, taken)
    summary = shown.summary(requests)
    summary |= {
        "methods": earlier | summary["methods"],
        "image": image.name,
        "notes": notes,
        "source": source,
    }
    sent = {"explanation.html": saved.html(), "explanation.png": saved.png()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in (shown.files(requests) | sent | {"result.json": as_json(summary)}).items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise UserError(f"Cannot write {folder}: {error.strerror}.") from error
    console.say(" ".join([f"{image} → {folder}: {explained.sentence(shown, requests)}", *shown.refusals.values()]))


def explain_files(
    images: Sequence[Path],
    out: Path,
    methods: Sequence[str],
    name: str | None,
    options: ModelOptions,
    results: Path | None,
    confidence: float,
    device: str,
) -> int:
    """The exit status."""
    for method in methods:
        if config.names_function(method):
            user_code.checked_settings(method, {})
        config.check_method(method)
    config.resolve({"responsibility": {"confidence": confidence}})
    if out.is_file():
        raise UserError(f"{out} is a file. Give --out a folder.")
    (model, verdict), failed = _model(name, options, results, device), 0
    believe = explained.believe(verdict, methods)
    console.say(f"{model.name}: {model.preprocessing}")
    taken: set[str] = set()
    for image in images:
        try:
            with console.progress_bar() as progress:
                _one(image, out, methods, model, confidence, believe, taken, progress)
        except UserError as error:
            print(console.printable(str(error)), file=sys.stderr)
            failed += 1
    if believe:
        console.say(believe)
    return 1 if failed else 0
