"""One image's explanation as files: a page that opens offline, one labelled picture, and the maps as numbers."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from xaicore import catalog, drawing
from xaicore.content import Document, Text, html, sheet
from xaicore.findings.explanation import TOP_CLASSES, Explained
from xaicore.live.side_by_side import Request
from xaicore.sizes import size_of


def as_html(explained: Explained) -> bytes:
    document = Document(
        title="Why the model answered so",
        chapters=[[explained.finding()]],
        closing=[Text("Made by XAI Bench, which hid parts of the image and asked the model each time.", "note")],
    )
    return html.document(document).encode(errors="replace")


def as_png(explained: Explained) -> bytes:
    return sheet.render(explained.finding())


def _finished(explained: Explained) -> list[Request]:
    return [request for request in explained.requests if request in explained.current.finished]


def stem_of(method: str) -> str:
    """Return the start of the names of a method's files."""
    return method.replace(":", "-")


def most_trusted(explained: Explained) -> str:
    """Return the method that the verdict puts first among those with a map, or else the first of them."""
    methods = [request.method for request in _finished(explained)]
    recommended = [catalog.family(name) for name in explained.verdict.to_use] if explained.verdict else []
    return next((method for method in (*recommended, *methods) if method in methods), "")


def _method_summary(explained: Explained, request: Request) -> dict[str, Any]:
    explanation = explained.current.explanations[request]
    fields = {
        "class": explained.current.model.classes[request.target],
        "target": request.target,
        "settings": dict(explanation.settings),
        "fill": explained.current.fill,
        "seed": explanation.seed,
        "model_calls": explanation.model_calls,
        "note": explanation.note,
        "sentence": explained.sentence_of(request),
    }
    if explanation.mask is not None:
        fields["sufficient_area"] = float(explanation.mask.mean())
    return fields


def summary(explained: Explained) -> dict[str, Any]:
    """Return what ``result.json`` holds."""
    model = explained.current.model
    probabilities = explained.current.probabilities

    def answer(label: int) -> dict[str, Any]:
        return {"class": model.classes[label], "probability": float(probabilities[label])}

    return {
        **answer(explained.current.predicted),
        "top": [answer(label) for label in np.argsort(-probabilities)[:TOP_CLASSES]],
        "model": model.name,
        "size": model.preprocessor.size.option,
        "methods": {request.method: _method_summary(explained, request) for request in _finished(explained)},
    }


def as_json(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, indent=2).encode()


def _npy(values: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def maps(explained: Explained) -> dict[str, bytes]:
    """Return pictures and arrays by file name, all in the frame of ``input.png``."""
    picture = explained.current.picture
    files = {"input.png": drawing.png(picture)}
    for request in _finished(explained):
        explanation = explained.current.explanations[request]
        stem = stem_of(request.method)
        files[f"{stem}.png"] = drawing.png(explained.heatmap(explanation))
        files[f"{stem}.npy"] = _npy(explanation.map)
        for region, mask in (("sufficient", explanation.mask), ("necessary", explanation.necessary)):
            if mask is not None:
                files[f"{stem}-{region}.png"] = drawing.png(drawing.spotlight(picture, mask))
                files[f"{stem}-{region}.npy"] = _npy(mask)
    return files


def over_the_original(explained: Explained, original: np.ndarray) -> dict[str, bytes]:
    """Return each map over the grey H×W image that the model's input was scaled and cut from."""
    window = explained.current.model.preprocessor.framing.window(size_of(original))
    files = {}
    for request in _finished(explained):
        colours = explained.colours(explained.current.explanations[request])
        files[f"{stem_of(request.method)}-original.png"] = drawing.png(drawing.in_window(colours, original, *window))
    return files


def as_zip(explained: Explained) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in maps(explained).items():
            archive.writestr(name, content)
        archive.writestr("result.json", as_json(summary(explained)))
    return file.getvalue()
