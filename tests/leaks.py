"""A file with a private study among others, and a search of whatever was sent from it."""

import base64
import io
import re
import zlib

import duckdb
import numpy as np
from PIL import Image

import precompute
from precompute import commands
from tests import toys
from xaicore import catalog

SIDE, OWN_METHOD = 32, "tests.toys:with_reference"
SECRETS = [b"patient_", b"classified", b"flat_model", b"outlines_of"]


def private_file(home):
    """The study ward/mobilenet has names, masks, maps, pasted pictures, LIME runs, and an error that names a file."""
    file, folder = home / "results.duckdb", toys.write_folder(home / "ward", each=8)
    for image in list(folder.glob("*/*.png")):
        mask = home / "outlines_of" / image.parent.name / f"patient_{image.name}"
        mask.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(toys.picture(image.parent.name, int(image.stem[-1]))[1]).save(mask)
        image.rename(image.with_name(mask.name))
    cheap = {"methods": ["saliency"], "metrics": ["complexity"]}
    precompute.run(toys.study(toys.write_folder(home / "classified"), **cheap), file)
    precompute.run(toys.study(folder, model="tests.toys:flat_model", **cheap), file)
    methods = ["saliency", "gradientshap", "tests.toys:input_times_gradient", "edges", OWN_METHOD]
    settings = toys.FAST | {OWN_METHOD: {"reference": "red/patient_red0.png"}}
    study = toys.study(
        folder, model="mobilenet", seeds=1, masks=home / "outlines_of", methods=methods,
        metrics=[*catalog.TESTS, "localization"], settings=settings,
    )  # fmt: skip
    precompute.run(study, file)
    commands.lime(study, file, commands.LimeOptions(only=["red"], segmenters=["slic"], images=2))
    return file


def found_in(content, scratch):
    """What should not have left: secret words, and anything as large as an image."""
    texts, shapes = [content], []
    if content[8:12] == b"DUCK":
        (file := scratch / "sent.duckdb").write_bytes(content)
        with duckdb.connect(file, read_only=True) as connection:
            tables = [name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
            values = [
                value for table in tables for row in connection.execute(f"FROM {table}").fetchall() for value in row
            ]
        file.unlink()
        texts += [value.encode() for value in values if isinstance(value, str)]
        shapes = [np.load(io.BytesIO(zlib.decompress(value))).shape for value in values if isinstance(value, bytes)]
    for kind, encoded in re.findall(rb"data:image/([\w+]+);base64,([\w+/=]+)", content):
        texts.append(base64.b64decode(encoded))
        shapes += [Image.open(io.BytesIO(texts[-1])).size] if kind == b"png" else []
    words = {word.decode() for word in SECRETS if any(word in text for text in texts)}
    # The illustration from generated scenes is drawn at 288 pixels too, so it is told apart by its caption.
    pictures = [shape for shape in shapes if len(shape) > 1][
        6 * (b"An illustration, on a generated scene" in content) :
    ]
    return words | ({"pictures"} if pictures else set())
