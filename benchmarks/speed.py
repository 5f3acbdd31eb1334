"""XAI Bench against the script in baseline.py: ConvNeXt, `standard`, five methods, six metrics, three seeds."""

import argparse
import copy
import shutil
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from baseline import Script, with_head
from torch import nn

import precompute
from precompute import console
from xaicore import catalog
from xaicore.data import pixels, regions
from xaicore.engine import device, randomise
from xaicore.engine.network import Network
from xaicore.live import models
from xaicore.progress import silent
from xaicore.store.reader import Results

TOLERANCE = 0.005


def ours(study: precompute.Study, file: Path, where: str) -> dict[str, float]:
    """Timed from the printed plan on, since loading the model is not timed on the other side either."""
    marks: list[float] = []
    outcome = precompute.run(
        study, file, device=where, progress=silent, say=lambda text: marks.append(time.perf_counter())
    )
    seconds = time.perf_counter() - marks[-1]
    return {"seconds": seconds, "passes": outcome.passes, "in model": outcome.model_seconds / seconds}


def theirs(results: Results, costly: int, where: str) -> tuple[list[dict[str, float]], dict[tuple, float]]:
    """Time and passes for each seed, and the scores."""
    study, passes = results.studies()[0], Counter[str]()
    classifier, heads = study.classifier, results.heads(study.classifier.id)
    size = classifier.preprocessor.size
    stock = timm.create_model(catalog.MODELS["convnext"][1], pretrained=True, num_classes=0)
    stock = stock.eval().to(where, memory_format=torch.channels_last)
    stock.register_forward_pre_hook(lambda module, inputs: passes.update(all=len(inputs[0])))
    backbone = models.backbone("convnext", 3, size, where).backbone
    randomised: list[nn.Module] = []
    blank = torch.zeros(3, *size, device=where)
    for depth in next(randomise.scrambled(Network(backbone, tuple(heads)), blank, study.settings["randomization"])):
        randomised.append(with_head(copy.deepcopy(stock), depth.heads[0].weight, depth.heads[0].bias))
        randomised[-1][0].load_state_dict(depth.backbone.module.state_dict())
    costs, scores = [], {}
    for head in heads:
        model, started = with_head(stock, head.weight, head.bias), time.perf_counter()
        passes.clear()
        for index, sample in enumerate(results.samples(classifier.id, results.score_array(study).images)):
            x = torch.from_numpy(
                pixels.normalise(sample.pixels, classifier.preprocessor.mean, classifier.preprocessor.std)
            ).to(where)
            region = regions.region_of(sample, classifier.preprocessor.display)
            script = Script(model, randomised, "0.stages.3", study.settings, x, sample.key, region)
            for method in catalog.PAPER_METHODS:
                found = script.scores(method, index < costly)
                scores |= {(head.seed, sample.name, method, metric): value for metric, value in found.items()}
        costs.append({"seconds": time.perf_counter() - started, "passes": passes["all"]})
        print(f"The script has finished seed {head.seed}.", flush=True)
    return costs, scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="eurosat-rgb", help="a dataset of colour images")
    parser.add_argument("--images", type=int, default=5)
    parser.add_argument("--costly-images", type=int, default=1, help="`standard` has 21 in 100 on this dataset")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    device.tune_process()  # for both sides
    study = precompute.Study(options.data, "convnext", methods=catalog.PAPER_METHODS, metrics=catalog.RANKED)
    study = replace(study, images=options.images, costly_images=options.costly_images)
    with tempfile.TemporaryDirectory() as folder:
        three, one = Path(folder, "three.duckdb"), Path(folder, "one.duckdb")
        with console.progress_bar() as progress:
            precompute.run(replace(study, images=0), three, device=options.device, progress=progress)
        shutil.copy(three, one)
        if options.device != "cpu":  # a GPU loads each kernel on first use, which would slow whichever side is first
            ours(replace(study, images=1), Path(shutil.copy(three, Path(folder, "warm.duckdb"))), options.device)
        rows = {
            "XAI Bench, 3 seeds": ours(study, three, options.device),
            "XAI Bench, 1 seed": ours(replace(study, seeds=1), one, options.device),
        }
        with Results(three) as results:
            costs, expected = theirs(results, options.costly_images, options.device)
            mine = results.scores(results.studies()[0].id).set_index(["seed", "image", "method", "metric"]).value
    rows |= {"script, 3 seeds": pd.DataFrame(costs).sum().to_dict(), "script, 1 seed": costs[0]}
    table = pd.DataFrame(rows).T
    print(f"{options.images} images, {options.costly_images} of them costly, {torch.get_num_threads()} threads")
    print(table.round(2).to_string(na_rep=""))
    for seeds in ("3 seeds", "1 seed"):
        ratio = table.loc[f"script, {seeds}"] / table.loc[f"XAI Bench, {seeds}"]
        print(f"{seeds}: {ratio.seconds:.1f} times faster, with {ratio.passes:.1f} times fewer passes")
    print(f"Three seeds cost {table.seconds.iloc[0] / table.seconds.iloc[1]:.2f} times one.")
    # A score that exists on one side only counts as a gap of about 9.
    gaps = {key: abs(np.nan_to_num(mine[key], nan=9) - np.nan_to_num(value, nan=9)) for key, value in expected.items()}
    worst = max(gaps, key=gaps.__getitem__)
    print(f"{len(gaps)} scores differ by at most {gaps[worst]:.1e}, at {worst}.")
    sys.exit(int(gaps[worst] > TOLERANCE))


if __name__ == "__main__":
    main()
