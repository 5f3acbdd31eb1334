"""How often the audit flags the right class of a model that cheats, and anything in one that does not.

    python benchmarks/shortcuts.py FOLDER [NAME…]

FOLDER is from cheats.py. Each model's results file stays beside it, so this goes on where it was stopped.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import precompute
from xaicore.engine.device import tune_process
from xaicore.progress import silent


def audited(folder: Path) -> dict | None:
    truth, kind = json.loads((folder / "truth.json").read_text()), folder.name.partition("-")[0]
    if truth["class"] and truth["flips"] < 0.5:
        return None  # the model did not learn it
    study = precompute.Study(
        folder / "images", "resnet18", checkpoint=folder / "model.pt", size=64, mean=truth["mean"], std=truth["std"]
    )
    started = time.perf_counter()
    cues = precompute.audit(study, folder / "results.duckdb", progress=silent).cues
    suspects = cues[cues.suspect]
    flagged = [f"{row['class']}: {row.cue}, {row.flips:.0%}" for _, row in suspects.iterrows()]
    print(
        folder.name,
        truth["dataset"],
        truth["class"],
        f"{truth.get('flips', 0):.0%}",
        flagged,
        f"{time.perf_counter() - started:.0f} s",
        flush=True,
    )
    return {
        "kind": kind,
        "models": 1,
        "right class": truth["class"] in set(suspects["class"]),
        "another class": bool(set(suspects["class"]) - {truth["class"]}),
    }


def main(folder: Path, names: list[str]) -> None:
    tune_process()
    models = sorted(
        file.parent for file in folder.glob("*/truth.json") if file.parent.name.startswith(tuple(names) or "")
    )
    print(pd.DataFrame(filter(None, map(audited, models))).groupby("kind").sum().to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
