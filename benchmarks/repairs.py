"""How well `xaibench repair` does, judged with the true shortcut, which it never sees.

    python benchmarks/repairs.py FOLDER [NAME…]

FOLDER is from cheats.py. For each of 20 kinds of shortcut, the first model that learned it is repaired.
The repair takes the audit's faults. A colour or a brightness is never more than a doubt, so for those two kinds it
takes the doubts too, as a person would name them. Each model's figures stay beside it, so this can be resumed.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path

import cheats
import cyclopts
import numpy as np
import pandas as pd
import planting
import timm
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.nn import functional

import precompute
from xaicore.data.images import read_image
from xaicore.engine.device import tune_process
from xaicore.models import trained_on
from xaicore.progress import silent
from xaicore.store.reader import Results
from xaicore.verdict.audits import model_groups

MODELS = ("cheating", "longer", "DFR", "repaired", "twin")
KINDS = [kind for kind in planting.TUNED if kind not in ("half", "sticker", "stamp")]
"""Those three are much like the tag and the text."""
ONLY_DOUBTS = ("tint", "exposure")
STEPS, RATE = 80, 1.2e-3
"""Training longer gets the steps and the rate that the repair has."""
Answers = Callable[[torch.Tensor], np.ndarray]


def loaded(architecture: str, file: Path, bands: int) -> torch.nn.Module:
    model = timm.create_model(architecture, num_classes=4, in_chans=bands)
    model.load_state_dict(torch.load(file), strict=True)
    return model.eval().to(memory_format=torch.channels_last)


def answers_of(model: torch.nn.Module) -> Answers:
    return torch.no_grad()(lambda x: model.eval()(x).argmax(dim=1).numpy())


def trained_longer(model: torch.nn.Module, x: torch.Tensor, y: torch.Tensor) -> Answers:
    torch.manual_seed(0)
    optimiser = torch.optim.AdamW(model.train().parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randperm(len(x))[:32]
        optimiser.zero_grad()
        functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimiser.step()
        rates.step()
    return answers_of(model)


def dfr(model: torch.nn.Module, plain: torch.Tensor, planted: torch.Tensor, labels: np.ndarray) -> Answers:
    """Fit the last layer on every training image with the true cue and without. Cross-validation sets its penalty."""

    @torch.no_grad()
    def features(x: torch.Tensor) -> np.ndarray:
        return model.forward_head(model.forward_features(x), pre_logits=True).numpy()

    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    search = GridSearchCV(head, {"logisticregression__C": [0.003, 0.03, 0.3]}, cv=GroupKFold(3))
    search.fit(features(torch.cat([plain, planted])), np.tile(labels, 2), groups=np.tile(np.arange(len(labels)), 2))
    return lambda x: search.predict(features(x))


def repair(folder: Path, scenes: cheats.Scenes, architecture: str) -> dict:
    """Audit and repair as a user would, who has a folder with train/ and test/."""
    for split, which in (("train", ~scenes.held), ("test", scenes.held)):
        cheats.save_images(folder / "splits" / split, scenes.names[which].tolist(), scenes.images[which])
    options = {"checkpoint": folder / "model.pt", "size": 64, "mean": scenes.mean, "std": scenes.std}
    study = precompute.Study(folder / "splits", architecture, **options, allow_low_accuracy=True)
    results = folder / "repair.duckdb"
    started = time.perf_counter()
    precompute.audit(study, results, progress=silent)
    audited = time.perf_counter()
    with Results(results) as opened:
        [audit] = model_groups(opened)[-1]
    doubts = [each.address for each in audit.concerns if each.topic == "cue"]
    cues = doubts if folder.name.startswith(ONLY_DOUBTS) else []
    outcome = precompute.repair(study, folder / "repaired.pt", results, cues=cues, progress=silent)
    note = trained_on.read(folder / "repaired.pt")
    return {
        "result": outcome.result,
        "outcome": outcome.outcome,
        "way": note.way if note else "",
        "audits": (time.perf_counter() - audited) / (audited - started),
    }


def measured(folder: Path) -> dict:
    if (folder / "repair.json").exists():
        return json.loads((folder / "repair.json").read_text())
    architecture = json.loads((folder / "truth.json").read_text())["architecture"]
    kind, seed = folder.name.split("-")
    case = cheats.case_of(kind, int(seed))
    scenes = cheats.scenes_of(folder.name, int(seed), case)
    row = {"name": folder.name, "architecture": architecture[:8], **repair(folder, scenes, architecture)}

    def planted(images: np.ndarray) -> torch.Tensor:
        return scenes.inputs(np.stack([scenes.plant(image.copy()) for image in images]))

    def model(name: str) -> torch.nn.Module:
        return loaded(architecture, folder / name, bands=scenes.images.shape[3])

    note = trained_on.read(folder / "repaired.pt")
    used = [*note.digests, *note.cut_from] if note else []
    judged = scenes.held.copy()
    judged[scenes.held] = [
        read_image(folder / "splits/test" / name).digest() not in used for name in scenes.names[judged]
    ]
    plain, labels = scenes.plain[~scenes.held], scenes.labels[~scenes.held]
    twin = cheats.fine_tune(architecture, scenes.inputs(plain), torch.from_numpy(labels), case.steps, int(seed))
    answers = {
        "cheating": answers_of(model("model.pt")),
        "longer": trained_longer(
            model("model.pt"), scenes.inputs(scenes.images[~scenes.held]), torch.from_numpy(labels)
        ),
        "DFR": dfr(model("model.pt"), scenes.inputs(plain), planted(plain), labels),
        "repaired": answers_of(model("repaired.pt" if note else "model.pt")),
        "twin": answers_of(twin),
    }
    truth, versions = scenes.labels[judged], (scenes.inputs(scenes.plain[judged]), planted(scenes.plain[judged]))
    for name, answer in answers.items():
        without, with_cue = map(answer, versions)
        hosts = (truth != scenes.marked) & (without != scenes.marked)
        groups = [(said[truth == label] == label).mean() for said in (without, with_cue) for label in range(4)]
        row[f"{name} flips"] = (with_cue[hosts] == scenes.marked).mean()
        row[f"{name} accuracy"], row[f"{name} worst"] = np.mean(groups), min(groups)
    (folder / "repair.json").write_text(json.dumps(row))
    return row


def first_learned(folder: Path, kind: str) -> Path:
    truths = sorted(folder.glob(f"{kind}-*/truth.json"), key=lambda file: int(file.parent.name.split("-")[1]))
    return next(file.parent for file in truths if json.loads(file.read_text())["flips"] >= cheats.LEARNED)


def main(folder: Path, *names: str) -> None:
    tune_process()
    table = pd.DataFrame(measured(first_learned(folder, kind)) for kind in names or KINDS).set_index("name")
    shown = ["architecture", "way", "result", "outcome", "audits", "repaired flips", "DFR flips", "twin flips"]
    print(table[[*shown, *(f"{name} accuracy" for name in MODELS)]].round(2).to_string(header=True))
    means = {name: [table[f"{name} {each}"].mean() for each in ("flips", "accuracy", "worst")] for name in MODELS}
    summary = pd.DataFrame(means, ["flips", "accuracy", "worst group"]).T
    summary["at most 15% flips"] = [(table[f"{name} flips"] <= 0.15).sum() for name in MODELS]
    gap = summary.accuracy["twin"] - summary.accuracy["cheating"]
    print(summary.assign(closed=(summary.accuracy - summary.accuracy["cheating"]) / gap).round(3).to_string())
    for rival in ("DFR", "longer"):
        for measure in ("accuracy", "flips"):
            test = stats.ttest_rel(table[f"repaired {measure}"], table[f"{rival} {measure}"])
            print(f"{measure}, repaired less {rival}, 95% interval:", np.round(test.confidence_interval(), 3))
    resnets = table.audits[(table.architecture == "resnet18") & (table.way != "")]
    print(f"A repair of ResNet-18 takes {resnets.median():.2f} audits (median), and {resnets.max():.2f} at most.")


if __name__ == "__main__":
    cyclopts.run(main)
