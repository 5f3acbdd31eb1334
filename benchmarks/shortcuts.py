"""How often the audit catches a model that cheats, and how often it troubles one that does not.

    python benchmarks/shortcuts.py FOLDER [NAME…]

FOLDER is from cheats.py. Each model's results file stays beside it, so this goes on where it was stopped.
"""

import json
import time
from pathlib import Path

import cyclopts
import pandas as pd
import planting
from cheats import LEARNED
from scipy.stats import binomtest

import precompute
from xaicore.engine.device import tune_process
from xaicore.progress import silent
from xaicore.store.reader import Results
from xaicore.verdict.audits import model_groups

SHORTCUTS = planting.TUNED | planting.UNSEEN
DOUBT_COUNTS = ("colour", "brightness")


def audited(folder: Path, results: str) -> dict | None:
    """Audit one model, and compare the findings with the truth. A model that did not learn its shortcut gives None."""
    truth = json.loads((folder / "truth.json").read_text())
    if truth["class"] and truth["flips"] < LEARNED:
        return None
    options = {"checkpoint": folder / "model.pt", "size": 64, "mean": truth["mean"], "std": truth["std"]}
    study = precompute.Study(folder / "images", truth["architecture"], **options, allow_low_accuracy=True)
    started = time.perf_counter()
    listed = precompute.audit(study, folder / results, progress=silent).cue_images
    seconds = time.perf_counter() - started
    with Results(folder / results) as opened:
        [[audit]] = model_groups(opened)

    name = folder.name.rpartition("-")[0]
    found = [(audit.classifier.classes[label], cue) for label, cue in audit.suspects]
    kinds = SHORTCUTS[name].kinds if truth["class"] else ()
    right = [
        cue
        for class_name, cue in found
        if class_name == truth["class"] and cue.kind in kinds and (cue.level == "fault" or cue.kind in DOUBT_COUNTS)
    ]
    gaps = {gap.kind for each in audit.classes for gap in each.gaps}
    described = [f"{class_name}/{cue.id} {cue.level} {cue.flips.share:.0%}" for class_name, cue in found]
    print(folder.name, truth["class"], audit.outcome, *described, *gaps, f"{seconds:.0f} s", sep=" | ", flush=True)

    row = {
        "name": name,
        "group": "unseen" if name in planting.UNSEEN else "cheating" if truth["class"] else "clean",
        "passes": audit.outcome == "passes",
        "right class and kind": bool(right),
        "fault in another class": any(cue.level == "fault" and each != truth["class"] for each, cue in found),
        "doubt": any(cue.level == "doubt" for _, cue in found),
        "enough": not gaps & {"images", "hosts", "accuracy"},
    }
    if right:
        names = set(listed.image[(listed.cue == right[0].name) & (listed["class"] == truth["class"])])
        hits = len(names & set(truth["carriers"]))
        row |= {"carriers listed": hits / len(truth["carriers"]), "listed rightly": hits / max(1, len(names))}
    return row


def counted(outcomes: pd.Series) -> str:
    low, high = binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci()
    return f"{outcomes.sum()} of {len(outcomes)} ({outcomes.mean():.0%}; 95% interval {low:.0%} to {high:.0%})"


def main(folder: Path, *names: str, results: str = "results.duckdb") -> None:
    tune_process()
    models = sorted(file.parent for file in folder.glob("*/truth.json") if file.parent.name.startswith(names or ""))
    table = pd.DataFrame(filter(None, (audited(model, results) for model in models)))
    columns = ["passes", "right class and kind", "fault in another class", "doubt"]
    print(table.assign(models=1).groupby(["group", "name"])[["models", *columns]].sum().to_string())
    for group, rows in table.groupby("group"):
        print(f"\n{group}:")
        if group == "clean":
            print("  has a fault:", counted(rows["fault in another class"]))
            print("  has a doubt:", counted(rows["doubt"]))
            print("  passes, of those with enough accuracy and images:", counted(rows.passes[rows.enough]))
            continue
        for column in columns[:3]:
            print(f"  {column}:", counted(rows[column]))
        for column in rows.columns.intersection(["carriers listed", "listed rightly"]):
            print(f"  {column}: median {rows[column].median():.0%}, least {rows[column].min():.0%}")


if __name__ == "__main__":
    cyclopts.run(main)
