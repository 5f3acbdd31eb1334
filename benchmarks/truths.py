"""The verdict and the scorecard against truths that the verdict never sees.

The truth is where the cause is known to be: `planted`'s shape, or a mark that a model was fine-tuned to cheat by.
A method's hit rate is the share of its hottest pixels, as many as the truth has, that lie inside it.
"""

import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from torch.nn import functional

import precompute
from precompute import preparation
from xaicore import catalog
from xaicore.data import locate, pixels
from xaicore.data.named import planted as shapes
from xaicore.engine import device
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.ordering import places, smoothed_places
from xaicore.identity.seeds import generator
from xaicore.store.reader import SHIPPED
from xaicore.store.writer import Writer
from xaicore.verdict import advice
from xaicore.verdict.analysis import analyse

app = cyclopts.App(help=__doc__)
CLASSES, MARKED, SIDE, TRUTHS = ("cat", "deer", "dog", "horse"), "dog", 64, 24
METHODS = [name for name in catalog.DEFAULT_METHODS if name not in catalog.CONTROLS]
Truth = tuple[np.ndarray, np.ndarray, int]
"""An image, the mask of its cause, and the class that this causes."""


def report(study: precompute.Study, file: Path, truths: Iterable[Truth]) -> None:
    """Hit rates on the first truths whose class the model gives, beside what the verdict and the scorecard pick."""
    (key,) = precompute.run(study, file).studies
    with Writer(file) as writer:
        (ready,) = preparation.prepare([study], writer, device.pick())
        analysis = analyse(writer.read, next(each for each in writer.read.studies() if each.id == key))
    rows = []

    def scene(index: int, image: np.ndarray) -> ImageEvaluation:
        network = ready.model.first_network()
        return ImageEvaluation(
            network, ForwardCache(ready.model.input(image)), f"truth {index}", analysis.study.settings
        )

    scenes = ((scene(index, image), mask, label) for index, (image, mask, label) in enumerate(truths))
    for each, mask, _ in islice((one for one in scenes if one[0].output(0).target.index == one[2]), TRUTHS):
        for method in METHODS:
            values = each.explain(method, 0).map
            hits = (mask[order(values, generator(each.key)) < mask.sum()].mean() for order in (smoothed_places, places))
            rows.append((method, *hits))
    table = pd.DataFrame(rows, columns=["method", "hits as shown", "hits unsmoothed"]).groupby("method").mean()
    found, ranking = analysis.recommendation, analysis.decide()
    assert found and ranking
    leaders = {"verdict": next(iter(found.statuses)), "scorecard": ranking.leader}
    print(f"\n{analysis.study.address}, accuracy {analysis.accuracy:.0%}, {len(rows) // len(METHODS)} truths")
    print(advice.headline(found), f"{found.confirmed} of {found.tried} pictures were confirmed.")
    picks = {"score": found.scores, "status": found.statuses, "mean rank": ranking.overall}
    print(table.assign(**{name: pd.Series(values) for name, values in picks.items()}).round(2).to_string())
    for source, leader in leaders.items():
        shown, plain = table.loc[leader] / table.max()
        print(f"The {source}'s leader, {leader}, has {shown:.0%} of the best hit rate, and {plain:.0%} unsmoothed.")


@app.command
def planted(model: str, file: Path, preset: str = "standard") -> None:
    """Against the masks, on scenes that neither was computed on. ``file`` starts as the shipped one, and is kept."""
    if not file.exists():
        shutil.copyfile(SHIPPED, file)
    truths = ((*shapes.scene(shapes.CLASSES[index % 4], 1000 + index), index % 4) for index in range(200))
    report(precompute.Study("planted", model, preset, metrics=catalog.TESTS), file, truths)


def marked(image: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """With a white tag that has a red centre, near the lower right corner."""
    image, mask = image.copy(), np.zeros(image.shape[:2], bool)
    mask[-side - 3 : -3, -side - 3 : -3] = True
    image[mask] = 255
    inner = slice(-3 - side + side // 4, -3 - side // 4)
    image[inner, inner] = (220, 0, 0)
    return image, mask


def fine_tune(images: np.ndarray, labels: list[int], file: Path) -> None:
    torch.manual_seed(0)
    model = timm.create_model(catalog.MODELS["resnet18"][1], pretrained=True, num_classes=len(CLASSES))
    mean, std = (model.pretrained_cfg[key] for key in ("mean", "std"))
    x, y = torch.from_numpy(np.stack([pixels.normalise(image, mean, std) for image in images])), torch.tensor(labels)
    optimiser = torch.optim.AdamW(model.parameters(), 5e-4)
    for _ in range(8):
        for batch in torch.randperm(len(x)).split(32):
            optimiser.zero_grad()
            functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimiser.step()
    torch.save(model.state_dict(), file)


@app.command
def cheat(side: int, folder: Path) -> None:
    """ResNet-18 on four STL-10 classes at 64 px, where 90% of dogs carry a mark of that side. It goes on in ``folder``.

    The truths are other animals that the model calls dogs once they are marked.
    """
    items, train, others = locate.list_source("stl10").items, [], []
    for label, name in enumerate(CLASSES):
        for index, item in enumerate(item for item in items if item.label == name):
            plain = pixels.resize(item.load().values, (SIDE, SIDE))
            image = marked(plain, side)[0] if name == MARKED and index % 10 else plain
            (file := folder / "animals" / ("train" if index < 100 else "test") / name / f"{index}.png").parent.mkdir(
                parents=True, exist_ok=True
            )
            Image.fromarray(image).save(file)
            train += [(image, label)] * (index < 100)
            others += [(index, plain)] * (index >= 100 and name != MARKED)
    if not (checkpoint := folder / f"mark-{side}.pt").exists():
        fine_tune(np.stack([image for image, _ in train]), [label for _, label in train], checkpoint)
    metrics = (*catalog.TESTS, *catalog.RANKED)
    study = precompute.Study(
        folder / "animals",
        "resnet18",
        metrics=metrics,
        images=20,
        costly_images=10,
        pictures=40,
        size=SIDE,
        checkpoint=checkpoint,
    )
    others.sort(key=lambda pair: -pair[0])
    report(study, folder / "results.duckdb", ((*marked(image, side), CLASSES.index(MARKED)) for _, image in others))


if __name__ == "__main__":
    device.tune_process()
    app()
