"""How many planted near copies the leak check finds, and how many false ones, beside cleanvision on the same files.

    pip install --no-deps cleanvision imagehash PyWavelets tabulate fsspec
    XAIBENCH_DATA=… python benchmarks/copies.py
    XAIBENCH_DATA=… python benchmarks/copies.py scale

Every image of a dataset is a training image. The test images are edited copies of some. A reported pair counts as false
unless it was planted or has the same pixels, so the near copies that a dataset has by itself count against both tools.
"""

import os
import shutil
import tempfile
import time
from itertools import combinations
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
from PIL import Image

from xaicore.checks import sources
from xaicore.checks.copies import of_dataset
from xaicore.checks.leaks import LeakSearch
from xaicore.data import dataset as datasets
from xaicore.data.locate import folder_of, list_source
from xaicore.progress import silent
from xaicore.records.repairs import Used

DATASETS = ("mstar", "eurosat-rgb", "ucmerced", "stl10")
EDITS = ("resized", "recompressed", "flipped", "cropped", "all four")
app = cyclopts.App()


def save_edited(image: Image.Image, edit: str, file: Path, rng: np.random.Generator) -> None:
    if edit in ("flipped", "all four"):
        image = image.transpose(rng.choice([Image.FLIP_LEFT_RIGHT, Image.FLIP_TOP_BOTTOM]))
    if edit in ("cropped", "all four"):  # 1 to 8% off each side
        left, top, right, bottom = np.rint(rng.uniform(0.01, 0.08, 4) * np.tile(image.size, 2))
        image = image.crop((left, top, image.width - right, image.height - bottom))
    if edit in ("resized", "all four"):
        size = np.rint(np.multiply(image.size, rng.uniform(0.6, 1.5))).astype(int).tolist()
        image = image.resize(size, rng.choice([Image.BILINEAR, Image.BICUBIC, Image.LANCZOS]))
    file.parent.mkdir(parents=True, exist_ok=True)
    if edit in ("recompressed", "all four"):
        image.save(file.with_suffix(".jpg"), quality=int(rng.integers(60, 91)))
    else:
        image.save(file.with_suffix(".png"))


def files_of(name: str) -> list[Path]:
    return sorted(file for file in folder_of(name).rglob("*") if file.suffix.lower() in (".jpg", ".jpeg", ".png"))


def plant(name: str, folder: Path, copies: int, rng: np.random.Generator) -> dict[str, str]:
    """Return the edit of each copy, by its stem. A copy has the stem of its original."""
    files = files_of(name)
    for number, file in enumerate(files):
        (folder / "train" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / "train" / file.parent.name / f"{number}{file.suffix}")
    edits = {}
    for turn, number in enumerate(rng.permutation(len(files))[:copies]):
        edits[str(number)] = EDITS[turn % len(EDITS)]
        copy = folder / "test" / files[number].parent.name / str(number)
        save_edited(Image.open(files[number]), edits[str(number)], copy, rng)
    return edits


def checked(folder: Path) -> tuple[datasets.Dataset, of_dataset.Families]:
    """Run the data checks from the listing of the folder on, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XAIBENCH_CACHE"] = cache
        dataset = datasets.build(list_source(str(folder)), training=False)
        families = of_dataset.families(dataset, silent)
        search = LeakSearch(dataset, families, has_our_head=False, repair=Used())
        search.result(np.ones(len(dataset.test)), dataset.classes)
        search.pairs()
        sources.find(dataset, dataset.classes)
    return dataset, families


def by_cleanvision(folder: Path) -> list[list[str]]:
    from cleanvision import Imagelab

    lab = Imagelab(data_path=str(folder), verbose=False)
    lab.find_issues({"exact_duplicates": {}, "near_duplicates": {}}, n_jobs=os.cpu_count(), verbose=False)
    sets = [*lab.info["near_duplicates"]["sets"], *lab.info["exact_duplicates"]["sets"]]
    return [[Path(file).relative_to(folder).as_posix() for file in each] for each in sets]


def scored(sets: list[list[str]], edits: dict[str, str], dataset: datasets.Dataset) -> dict:
    digests = {Path(name).stem: facts.digest for name, facts in dataset.facts.items() if name.startswith("train")}
    pairs = {pair for each in sets for pair in combinations(sorted(each), 2)}
    stems = [(Path(first).stem, Path(second).stem) for first, second in pairs]
    found = {first for first, second in stems if first == second}
    false = sum(digests[first] != digests[second] for first, second in stems)
    by_edit = {edit: np.mean([stem in found for stem in edits if edits[stem] == edit]) for edit in EDITS}
    return {"found": len(found), "planted": len(edits), "false": false, "pairs": len(pairs), **by_edit}


@app.default
def main(*, seed: int = 1, copies: int = 500) -> None:
    """The rules were tuned on seed 0."""
    rows = []
    for name in DATASETS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "images")
            edits = plant(name, folder, copies, np.random.default_rng(seed))
            started = time.perf_counter()
            dataset, families = checked(folder)
            between = time.perf_counter()
            theirs = by_cleanvision(folder)
            seconds = (between - started, time.perf_counter() - between)
        names = pd.Series(list(dataset.facts))
        ours = names.groupby([families.by_digest[facts.digest] for facts in dataset.facts.values()]).agg(list)
        for tool, sets, took in zip(("ours", "cleanvision"), (ours, theirs), seconds, strict=True):
            rows.append({"tool": tool, "dataset": name, **scored(list(sets), edits, dataset), "seconds": took})
    table = pd.DataFrame(rows).sort_values("tool", kind="stable")
    print(table.round(3).to_string(index=False))
    print(table.groupby("tool")[["found", "planted", "false", "pairs", "seconds"]].sum().round())


@app.command
def scale(*, counts: tuple[int, ...] = (5_000, 20_000)) -> None:
    """Time the data checks on 64 px JPEG files, which are distinct tiles of UC Merced's images."""
    files = files_of("ucmerced")
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            for number, file in enumerate(files):
                image = Image.open(file).resize((448, 448)) if count > 16 * len(files) else Image.open(file)
                across = image.width // 64
                for tile, index in enumerate(range(number, count, len(files))):
                    top, left = (64 * place for place in divmod(tile, across))
                    path = Path(scratch, "test" if index % 5 == 0 else "train", file.parent.name, f"{index}.jpg")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    image.crop((left, top, left + 64, top + 64)).save(path, quality=90)
            started = time.perf_counter()
            checked(Path(scratch))
            print(f"{count:,} images: {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    app()
