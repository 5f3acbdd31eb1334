"""What a verdict costs: its model passes against the scorecard's, its time under `quick`, and its pictures."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cyclopts
import duckdb

import precompute
from precompute import preparation
from xaicore import catalog, config
from xaicore.composites import search
from xaicore.composites.pool import Pool
from xaicore.engine import device
from xaicore.store.reader import SHIPPED, Results
from xaicore.store.writer import Writer

app = cyclopts.App(help=__doc__)
STANDARD = config.PRESETS["standard"]


def heads_only(file: Path) -> Path:
    """The shipped file without its scores, to spare the training."""
    with duckdb.connect(shutil.copyfile(SHIPPED, file)) as connection:
        for (table,) in connection.execute("SHOW TABLES").fetchall():
            if table in ("cells", "pasted"):
                connection.execute(f"DELETE FROM {table}")
    return file


@app.command
def passes(data: str = "ucmerced", model: str = "convnext", keep: Path | None = None) -> None:
    """The verdict is run whole. The scorecard would take hours, so it is counted on three images and scaled."""
    study = precompute.Study(data, model)
    with tempfile.TemporaryDirectory() as folder:
        file = heads_only(Path(folder, "r.duckdb"))
        outcome = precompute.run(replace(study, metrics=catalog.TESTS), file, say=print)
        if keep:
            shutil.copyfile(file, keep)
        with Results(file) as results:
            stored = next(each for each in results.studies() if each.id in outcome.studies)
            head = results.heads(stored.classifier.id)[0]
        six = replace(study, metrics=catalog.RANKED, costly_images=1)
        costly = precompute.run(replace(six, images=1), file).passes
        cheap = precompute.run(replace(six, images=3), file).passes / 2
        fresh = heads_only(Path(folder, "fresh.duckdb"))
        cheap_of_nine = (
            precompute.run(replace(study, metrics=catalog.SCORECARD, images=3, costly_images=0), fresh).passes / 3
        )
    # Both sides need the features that the head is trained on, those held out for validation included.
    training = round(head.train_images / (1 - config.resolve()["training"]["validation"])) + head.test_images
    verdict = outcome.passes + outcome.search_passes + training
    print(f"The verdict: {verdict:,} passes, with {outcome.search_passes:,} for pictures and {training:,} for the head")
    for name, each in (("The run's whole scorecard", cheap_of_nine), ("Its six ranked qualities alone", cheap)):
        total = catalog.DATASETS[data].sample * each + (STANDARD.costly_images or 0) * (costly - cheap) + training
        print(f"{name}: about {total:,.0f} passes, of which the verdict is {verdict / total:.1%}")


@app.command
def quick() -> None:
    """From the command's start, with nothing cached but the weights, until it prints the verdict."""
    with tempfile.TemporaryDirectory() as folder:
        words = "-m precompute run --data planted --model resnet18 --preset quick"
        started, fresh = time.perf_counter(), os.environ | {"XAIBENCH_CACHE": folder}
        command = [sys.executable, *words.split(), "--results", Path(folder, "r.duckdb")]
        with subprocess.Popen(command, env=fresh, stdout=subprocess.PIPE, text=True) as run:
            for line in run.stdout or ():
                if line.startswith("Verdict"):
                    print(f"{time.perf_counter() - started:.0f} s: {line}", end="", flush=True)


@app.command
def confirmed(*studies: str) -> None:
    """For each dataset/model, how many of a verdict's pictures the model confirms."""
    with tempfile.TemporaryDirectory() as folder, Writer(heads_only(Path(folder, "r.duckdb"))) as writer:
        for name in studies:
            study = precompute.Study(*name.split("/"), seeds=1)
            (ready,) = preparation.prepare([study], writer, device.pick())
            pool = Pool(ready.model, ready.donors())
            pictures = [search.find_composite(pool, ready.sample(at), at) for at in ready.hosts(STANDARD.pictures)]
            print(f"{name}: {sum(picture is not None for picture in pictures)} of {len(pictures)}", flush=True)


if __name__ == "__main__":
    device.tune_process()
    app()
