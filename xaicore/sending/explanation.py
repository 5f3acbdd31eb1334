"""One image's explanation as files: a page that opens offline, one labelled picture, and the maps as numbers."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from xaicore import drawing
from xaicore.content import Document, Text, html, sheet
from xaicore.findings.explanation import TOP_CLASSES, Explained
from xaicore.live.side_by_side import Request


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


def _method_summary(explained: Explained, request: Request) -> dict[str, Any]:
    explanation = explained.current.explanations[request]
    fields = {
        "class": explained.current.model.classes[request.target],
        "target": request.target,
        "settings": dict(explanation.settings),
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
        stem = request.method.replace(":", "-")
        files[f"{stem}.png"] = drawing.png(explained.style.heatmap(explanation.map, picture))
        files[f"{stem}.npy"] = _npy(explanation.map)
        for region, mask in (("sufficient", explanation.mask), ("necessary", explanation.necessary)):
            if mask is not None:
                files[f"{stem}-{region}.png"] = drawing.png(drawing.spotlight(picture, mask))
                files[f"{stem}-{region}.npy"] = _npy(mask)
    return files


def as_zip(explained: Explained) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in maps(explained).items():
            archive.writestr(name, content)
        archive.writestr("result.json", as_json(summary(explained)))
    return file.getvalue()
