"""Time and peak memory of `xaibench run` as the images grow, and of listing a very large folder."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from xaicore.data.locate import list_source


def measured(results: Path, *options: object) -> str:
    command = [sys.executable, "-m", "precompute", "run", "--results", results, "--model", "convnext", *options]
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{time.perf_counter() - started:.0f} s, {gigabytes:.2f} GB"


def listing(folder: Path, files: int) -> str:
    for index in range(files):
        (inner := folder / f"class {index % 10}").mkdir(parents=True, exist_ok=True)
        (inner / f"{index}.jpg").touch()
    started = time.perf_counter()
    count = len(list_source(str(folder)).items)
    return f"Listing {count:,} files: {time.perf_counter() - started:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="eurosat")
    parser.add_argument("--images", type=int, default=1, help="the smaller count; one image is costly in both runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for count in (options.images, 10 * options.images):
            arguments = (
                Path(folder, f"{count}.duckdb"),
                "--data",
                options.data,
                "--pictures",
                0,
                "--costly-images",
                1,
                "--images",
            )
            measured(*arguments, 0)
            print(f"{count} images: {measured(*arguments, count)}", flush=True)
        print(f"The same again: {measured(*arguments, count)}")
        print(listing(Path(folder, "many"), 100_000))


if __name__ == "__main__":
    main()
