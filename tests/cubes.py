"""Made-up scores, for testing what is concluded from scores."""

import numpy as np

from tests import helpers
from xaicore import catalog
from xaicore.data.sample import Sample
from xaicore.records import Classifier, Head, MapRow, ResultRows, ScoreRow, StoredStudy
from xaicore.stats.scores import ScoreArray
from xaicore.store.writer import Writer

UNTRIED = -np.inf
CLASSIFIER = Classifier(
    id="c",
    dataset="scenes",
    model="resnet18",
    classes=("a", "b"),
    preprocessor=helpers.preprocessing(mean=0.5, std=0.2),
    weights="w",
)


def cube(scores):
    """From {metric: {method: seeds × images}}. NaN is a cell without a score, and UNTRIED one not computed."""
    values = np.array([list(methods.values()) for methods in scores.values()], float)
    seeds, images = values.shape[2:]
    methods = list(next(iter(scores.values())))
    tried, names = values != UNTRIED, [f"i{n}" for n in range(images)]
    return ScoreArray(list(scores), methods, list(range(seeds)), names, np.where(tried, values, np.nan), tried)


def two_tests(images, **means):
    """Steady scores around each method's (cause, removal), with the controls."""
    rng = np.random.default_rng(0)
    scores = {}
    for at, test in enumerate(catalog.TESTS):
        wobbles = {name: rng.normal(0, 0.03, images) for name in (*means, *catalog.CONTROLS)}
        centres = means | {"random": (0, 0), "edges": (0, 0.2)}
        scores[test] = {name: (centres[name][at] + wobble - wobble.mean())[None] for name, wobble in wobbles.items()}
    scores["cause"] |= {name: np.zeros((1, images)) for name in catalog.CONTROLS}
    return scores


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
                if scores.tried[metric, method, seed, index]
            ]
            maps = [MapRow(0, method, 0, 0.9, None, None, 1.5, 200) for method in scores.methods]
            writer.add("s", image, ResultRows(maps, rows))
    return path
