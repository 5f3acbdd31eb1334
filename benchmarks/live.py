"""How long the live page's two maps take under its default model, here and at an earlier commit.

python benchmarks/live.py [COMMIT]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

_TIMED = """
import time, skimage.data
from xaicore.data import pixels
from xaicore.data.raster import Raster
from xaicore.live import models
from xaicore.ui.explain.source import PHOTO_MODELS
import xaicore.engine.methods.lime
{}
started, first = time.perf_counter(), []
shown = Shown(model, frame(Raster(skimage.data.chelsea(), 255)))
requests = [Request(method, shown.predicted) for method in ("lime", "responsibility")]
shown.explain(requests, lambda *_: shown.explanations and first.append(time.perf_counter() - started))
print(first[0], time.perf_counter() - started)
"""
_HERE = """
from xaicore.live.side_by_side import Request, SideBySide as Shown
model = models.named(PHOTO_MODELS[0])
frame = model.preprocessor.frame
"""
_RELEASED = """
from xaicore.live.sitting import Request, Sitting as Shown
model = models.imagenet(PHOTO_MODELS[0])
frame = lambda raster: pixels.frame(raster, model.framing)
"""


def main(commit: str = "87b3170") -> None:
    here, totals = Path(__file__).parents[1], []
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.run(["git", "archive", commit], cwd=here, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "x", "-C", old], input=archive, check=True)
        for label, code, start in ((commit, old, _RELEASED), ("Here", here, _HERE)):
            command, environment = [sys.executable, "-c", _TIMED.format(start)], os.environ | {"PYTHONPATH": str(code)}
            first, both = map(float, subprocess.check_output(command, cwd=code, env=environment).split())
            print(f"{label}: the first map after {first:.1f} s, and both after {both:.1f} s.")
            totals.append(both)
    print(f"That is {totals[1] / totals[0]:.0%} of the time.")


if __name__ == "__main__":
    main(*sys.argv[1:])
