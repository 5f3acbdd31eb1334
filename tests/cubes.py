"""Made-up scores, for testing what is concluded from scores."""

import numpy as np

from xaicore import catalog
from xaicore.records import Classifier, Finished, Framing, Head, Look, MapRow, Sample, ScoreRow, StoredStudy
from xaicore.stats import Cube
from xaicore.store.writer import Writer

CLASSIFIER = Classifier("c", "scenes", "resnet18", ("a", "b"), Framing(32, 3), Look(), (0.5,) * 3, (0.2,) * 3, "w")


def cube(scores):
    """From {metric: {method: seeds × images}}."""
    values = np.array([list(methods.values()) for methods in scores.values()], float)
    seeds, images = values.shape[2:]
    methods = list(next(iter(scores.values())))
    return Cube(
        list(scores), methods, list(range(seeds)), [f"i{n}" for n in range(images)], values, np.isfinite(values)
    )


def noise(rng, methods, metrics, images, lead=0.0):
    """Three seeds that mostly agree, as heads on one backbone do."""
    values = rng.normal(size=(metrics, methods, 1, images)) + rng.normal(0, 0.2, (metrics, methods, 3, images))
    values[:, 0] += lead
    names = catalog.DEFAULT_METHODS[:methods]
    return cube({m: dict(zip(names, v, strict=True)) for m, v in zip(catalog.RANKED, values, strict=False)})


def write(path, scores, accuracy=0.9):
    study = StoredStudy("s", "standard", CLASSIFIER, len(scores.seeds), {}, {}, [])
    with Writer(path) as writer:
        writer.add_classifier(CLASSIFIER, [Head(seed, None, None, accuracy, 10, 10) for seed in scores.seeds])
        writer.save_study(study)
        writer.add_images("c", {n: Sample(name, 0, name, None) for n, name in enumerate(scores.images)})
        for index, image in enumerate(scores.images):
            rows = [
                ScoreRow(
                    seed,
                    scores.methods[method],
                    scores.metrics[metric],
                    *((value, None) if value == value else (None, "Flat.")),
                )
                for (metric, method, seed), value in np.ndenumerate(scores.values[..., index])
            ]
            maps = [MapRow(0, method, 0, 0.9, None, None, 1.5, 200) for method in scores.methods]
            writer.add("s", image, Finished(maps, rows))
    return path
