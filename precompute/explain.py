"""``xaibench explain``: the live page's explanations for many files."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from precompute import console
from xaicore import config
from xaicore.config import ModelOptions
from xaicore.engine import user_code
from xaicore.errors import UserError, unknown
from xaicore.findings import names
from xaicore.findings.explanation import Explained, which_to_believe
from xaicore.identity.names import composed
from xaicore.identity.seeds import digest, identity
from xaicore.live import models
from xaicore.live.side_by_side import Request, SideBySide, with_control
from xaicore.models import naming
from xaicore.models.identity import is_same
from xaicore.models.model import Model
from xaicore.progress import Progress
from xaicore.records import Classifier
from xaicore.sending import explanation
from xaicore.stats.recommendation import Recommendation
from xaicore.store import reader
from xaicore.verdict.analysis import verdict_on
from xaicore.words import paragraph


def _is_address(name: str, options: ModelOptions) -> bool:
    """Tell whether --model has the form dataset/model, which names a stored classifier."""
    is_path = name.startswith((".", "/", "~"))
    return "/" in name and not is_path and naming.is_pretrained(name, options)


def _stored_classifier(results: reader.Results, address: str | None) -> Classifier | None:
    """Return the classifier with that address or, without one, the file's latest own model."""
    if address is None:
        studies = results.studies(scored=True) + results.studies()
        return next((study.classifier for study in studies if not study.classifier.trained), None)
    classifiers = names.by_address(results.classifiers().values())
    if address not in classifiers:
        raise unknown("model file or classifier", address, classifiers)
    return classifiers[address]


def _stored_as(results: reader.Results, model: Model) -> Classifier | None:
    for classifier in results.classifiers().values():
        same_framing = classifier.preprocessor.framing == model.preprocessor.framing
        if not classifier.trained and same_framing and is_same(model, classifier, results):
            return classifier
    return None


def _model_and_verdict(
    name: str | None, options: ModelOptions, results: Path | None, device: str
) -> tuple[Model, Recommendation | None]:
    if name is None and options != ModelOptions():
        raise UserError("Name the model that these options describe, as in: --model resnet18 --checkpoint best.pt")

    may_be_stored = results is not None if name is None else _is_address(name, options)
    if may_be_stored:
        with reader.Results(reader.choose(results)) as opened:
            classifier = _stored_classifier(opened, name)
            if classifier:
                return models.stored(opened, classifier, device), verdict_on(opened, classifier)

    if name is None:
        console.say("No --model was given, so a pretrained one answers, with the classes of ImageNet.")
    model = models.named(name or "mobilenet", options, device)
    if results is None:
        return model, None
    with reader.Results(reader.choose(results)) as opened:
        return model, verdict_on(opened, _stored_as(opened, model))


def _earlier_result(folder: Path) -> dict[str, Any]:
    try:
        fields = json.loads((folder / "result.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}


@dataclass(frozen=True, kw_only=True)
class _Explainer:
    model: Model
    verdict: Recommendation | None
    methods: Sequence[str]
    confidence: float
    out: Path
    taken: set[str] = field(default_factory=set)
    """The folders of this call, in lower case, since some file systems do not tell cases apart."""

    def explain(self, file: Path, progress: Progress) -> None:
        framed, notes = self.model.preprocessor.read(file)
        image = SideBySide(self.model, framed)
        requests = [Request(method, image.predicted, self.confidence) for method in dict.fromkeys(self.methods)]

        def show_progress(what: str, done: int, total: int) -> None:
            progress(file.name, done, total)

        image.explain(with_control(requests), show_progress)
        image.score(with_control(requests), show_progress)
        explained = Explained(
            name=composed(file.name), whole=image, current=image, requests=requests, notes=notes, verdict=self.verdict
        )
        folder = self._save(explained, file, self._source(framed))
        console.say(paragraph(f"{file} → {folder}: {explained.sentence()}", *image.refusals.values()))

    def _source(self, framed: np.ndarray) -> str:
        """Return an id of this image under this model."""
        model = self.model
        accuracy = model.heads[0].accuracy
        return identity(digest(framed), model.name, model.weights, model.preprocessor.mean, model.classes, accuracy)

    def _folder(self, file: Path, source: str) -> Path:
        """Return a new folder, or the one that holds this same image under this same model."""
        stem = file.stem if file.stem.strip(". ") else "image"
        candidates = (self.out / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
        free = (folder for folder in candidates if folder.name.casefold() not in self.taken)
        folder = next(
            folder for folder in free if not folder.exists() or _earlier_result(folder).get("source") == source
        )
        self.taken.add(folder.name.casefold())
        return folder

    def _save(self, explained: Explained, file: Path, source: str) -> Path:
        folder = self._folder(file, source)
        summary = explanation.summary(explained)
        summary["methods"] = _earlier_result(folder).get("methods", {}) | summary["methods"]
        summary |= {"image": file.name, "notes": explained.notes, "source": source}
        files = {
            **explanation.maps(explained),
            "explanation.html": explanation.as_html(explained),
            "explanation.png": explanation.as_png(explained),
            "result.json": explanation.as_json(summary),
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / name).write_bytes(content)
        except OSError as error:
            raise UserError(f"Cannot write {folder}: {error.strerror}.") from error
        return folder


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
    """Explain each file into a folder of its own, and return the exit status."""
    for method in methods:
        if config.names_function(method):
            user_code.checked_settings(method, {})
        config.check_method(method)
    config.resolve({"responsibility": {"confidence": confidence}})
    if out.is_file():
        raise UserError(f"{out} is a file. Give --out a folder.")

    model, verdict = _model_and_verdict(name, options, results, device)
    console.say(f"{model.name}: {model.preprocessing}")
    explainer = _Explainer(model=model, verdict=verdict, methods=methods, confidence=confidence, out=out)
    status = 0
    for image in images:
        try:
            with console.progress_bar() as progress:
                explainer.explain(image, progress)
        except UserError as error:
            print(console.printable(str(error)), file=sys.stderr)
            status = 1
    if verdict:
        console.say(which_to_believe(verdict, methods))
    return status
