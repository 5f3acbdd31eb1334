"""Responsibility against ReX, its authors' tool, on photos where a pasted and partly covered object decides the class.

    pip install --no-deps rex-xai==0.4.1 anytree fastcache imutils sqlalchemy tabulate toml
    python benchmarks/rex.py ROWS.csv

Both get the default model, the same normalised pixels and the mask value 0, and are otherwise at their defaults.
The objects are from STL-10 and the photos from UC Merced. ROWS.csv keeps what is finished.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from scipy.stats import gmean

import xaicore
from xaicore.data import locate, pixels
from xaicore.data.pasting import Region, Square, paste, random_outline
from xaicore.engine import device
from xaicore.engine.ordering import places

Found = tuple[np.ndarray, np.ndarray, int]
"""The map, the region, and the model calls for both."""


def scenes(model: xaicore.Model, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """With what can be seen of the object. Each gets the class of the uncovered object on grey."""
    rng, size = np.random.default_rng(seed), model.preprocessor.size.height
    objects, photos = (locate.list_source(name).items for name in ("stl10", "ucmerced"))
    while True:
        side = int(rng.integers(72, 112))
        region = Region(Square(*rng.integers(size - side, size=2).tolist(), side), random_outline(side, rng))
        thing, photo = (
            pixels.resize(items[rng.integers(len(items))].load().values, (n, n))
            for items, n in ((objects, side), (photos, size))
        )
        seen, black = np.zeros((2, size, size), bool)
        seen[region.square.window] = region.outline
        at, thick = int(rng.integers(side - side // 6)), side // 6
        (
            black[region.square.top + at :][:thick]
            if rng.random() < 0.5
            else black[:, region.square.left + at :][:, :thick]
        )[:] = True
        scene, without = (np.where(black[..., None], 0, each) for each in (paste(photo, thing, region), photo))
        alone = paste(photo * 0 + 116, thing, region)
        whole, on_grey, bare = (model.probabilities(model.logits(each)) for each in (scene, alone, without))
        if whole.argmax() == on_grey.argmax() and whole.max() > 0.3 and bare[whole.argmax()] < 0.02:
            yield scene, seen & ~black


def with_rex(model: xaicore.Model, x: torch.Tensor, seed: int, confidences: Sequence[float]) -> Iterator[Found]:
    from rex_xai.explanation.explanation import Explanation
    from rex_xai.explanation.rex import calculate_responsibility, predict_target
    from rex_xai.input.config import CausalArgs
    from rex_xai.input.input_data import Data
    from rex_xai.responsibility.prediction import default_prediction_function

    calls = 0

    def counted(images: torch.Tensor) -> torch.Tensor:
        nonlocal calls
        calls += len(images)
        return model.backbone.module(images)

    arguments = CausalArgs()
    arguments.seed, arguments.progress_bar = seed, False
    predict = default_prediction_function(counted)
    data = Data(x, (1, *x.shape), "cpu", mode="RGB")
    data.data = x[None]
    data.set_mask_value(arguments.mask_value)
    data.target = predict_target(data, arguments, predict)
    maps, statistics = calculate_responsibility(data, arguments, predict)
    for_the_map = calls
    for arguments.minimum_confidence_threshold in confidences:
        calls, explanation = for_the_map, Explanation(maps, predict, data, arguments, statistics)
        explanation.extract()
        yield (
            explanation.target_map.numpy(),
            explanation.sufficiency_mask.reshape(-1, *x.shape[1:]).any(dim=0).numpy(),
            calls,
        )


def with_ours(model: xaicore.Model, x: torch.Tensor, seed: int, confidences: Sequence[float]) -> Iterator[Found]:
    for confidence in confidences:
        made = xaicore.explain(model, x, seed=seed, confidence=confidence)
        yield made.map, made.mask, made.model_calls


def best_overlap(heat: np.ndarray, truth: np.ndarray) -> float:
    """The highest intersection over union of the truth with the map's hottest pixels, however many those are."""
    inside = np.cumsum(truth.ravel()[np.argsort(places(heat, np.random.default_rng(0)), axis=None)])
    return float((inside / (truth.sum() + np.arange(1, truth.size + 1) - inside)).max())


def main(
    rows: Path,
    *,
    photos: int = 20,
    seed: int = 1,
    confidences: tuple[float, ...] = (0.5,),
    tools: tuple[str, ...] = ("Responsibility", "ReX"),
) -> None:
    device.tune_process()
    model = xaicore.load("mobilenet", device="cpu")
    done = pd.read_csv(rows).to_dict("records") if rows.exists() else []
    for number, (scene, truth) in enumerate(islice(scenes(model, seed), photos), 1):
        x = model.input(scene)
        for tool in (tool for tool in tools if not any((row["photo"], row["tool"]) == (number, tool) for row in done)):
            found = (with_rex if tool == "ReX" else with_ours)(model, x, number, confidences)
            for confidence, (heat, mask, calls) in zip(confidences, found, strict=True):
                whole, alone = model.backbone.module(torch.stack([x, x * torch.from_numpy(mask)])).softmax(dim=1)
                keeps = bool(alone.argmax() == whole.argmax() and alone.max() >= confidence * whole.max() - 1e-4)
                overlaps = {
                    "overlap": best_overlap(heat, truth),
                    "smoothed": best_overlap(ndimage.gaussian_filter(heat, 7), truth),
                    "peak": truth.ravel()[heat.argmax()],
                }
                facts = {"area": mask.mean(), "pieces": ndimage.label(mask)[1], "calls": calls, "keeps": keeps}
                done.append({"photo": number, "tool": tool, "confidence": confidence, **overlaps, **facts})
            pd.DataFrame(done).to_csv(rows, index=False)
    table = pd.DataFrame(done).set_index(["photo", "confidence"])
    table = table.assign(
        ratio=table.area.to_numpy() / table[table.tool == tools[-1]].area.reindex(table.index).to_numpy()
    )
    summary = table.groupby(["confidence", "tool"]).agg(
        photos=("area", "size"),
        found=("overlap", lambda overlaps: (overlaps >= 0.5).mean()),
        found_smoothed=("smoothed", lambda overlaps: (overlaps >= 0.5).mean()),
        peak_inside=("peak", "sum"),
        median_area=("area", "median"),
        area_ratio=("ratio", gmean),
        median_pieces=("pieces", "median"),
        mean_calls=("calls", "mean"),
        keeps=("keeps", "sum"),
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    cyclopts.run(main)
