"""Our results beside those of the remote-sensing benchmark that this one follows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.sizes import Size
from xaicore.stats.scores import loss
from xaicore.store.reader import Results
from xaicore.ui.content import tables, wording
from xaicore.ui.content.markup import Entry, Table, method_entry
from xaicore.verdict import scorecard
from xaicore.verdict.analysis import Analysis

# The paper's Table 1 (per cent, ± deviation), Table 2, and section 3.3.
ACCURACY = {
    "ucmerced": {"convnext": (96.74, 1.25), "vit": (96.42, 0.58), "focalnet": (96.90, 0.39)},
    "eurosat": {"convnext": (97.06, 0.00), "vit": (92.56, 1.21), "focalnet": (88.92, 1.03)},
    "mstar": {"convnext": (82.27, 3.53), "vit": (55.08, 7.73), "focalnet": (34.43, 6.16)},
}
_COLUMNS = ("lime", "hirescam", "gradientshap", "saliency", "occlusion")
SCORES = {
    "robustness": (0.131, 0.178, 0.006, 0.031, 0.246),
    "faithfulness": (0.031, 0.020, 0.020, 0.028, 0.056),
    "localization": (0.392, 0.437, 0.398, 0.412, 0.413),
    "complexity": (0.401, 0.652, 0.566, 0.445, 0.443),
    "randomization": (0.022, 0.346, 0.189, 0.098, 0.041),
    "axiomatic": (0, 0, 0, 0, 0),
}
WINNERS = {"ucmerced": "occlusion", "eurosat": "gradientshap", "mstar": "hirescam"}
_COMPARABLE = {
    "robustness": "No: the paper's code explains again with a placeholder that returns zeros.",
    "faithfulness": "Barely: the paper's values are near what a useless map gets under its settings.",
    "localization": "No: an overflow in the paper's code turns its region inside out.",
    "complexity": "Yes, apart from the image size and each method's settings.",
    "randomization": "No: the same placeholder.",
    "axiomatic": "No: the paper tests for exact equality, so every method gets 0.",
}
_CLOSE = 3  # points of accuracy


def accuracy(results: Results) -> Table:
    ours, rows = tables.accuracy_frame(results), []
    for dataset, models in ACCURACY.items():
        for model, (mean, deviation) in models.items():
            found = ours[(ours.dataset == dataset) & (ours.model == model)].sort_values(
                "pixels", key=lambda sizes: sizes.map(lambda size: Size.of(size).area)
            )
            full, smaller = found[found.pixels == 224], found[found.pixels != 224]
            cells = [
                next(
                    (
                        Entry(
                            tables.percent(r.mean, r.deviation),
                            f"{r.pixels} px; {r.train_images:,.0f} to train, {r.test_images:,.0f} to test",
                        )
                        for r in part.itertuples()
                    ),
                    Entry("not run"),
                )
                for part in (full, smaller)
            ]
            gap = 100 * full["mean"].iloc[0] - mean if len(full) else None
            agrees = (
                "–"
                if gap is None
                else f"Within {_CLOSE} points"
                if abs(gap) <= _CLOSE
                else f"{abs(gap):.0f} points {'higher' if gap > 0 else 'lower'}"
            )
            rows.append(
                [
                    catalog.dataset_label(dataset),
                    catalog.model_label(model),
                    f"{mean:.2f} ± {deviation:.2f}",
                    *cells,
                    agrees,
                ]
            )
    caption = (
        "Accuracy in per cent. The paper trained on all 27,000 EuroSAT images, so a smaller copy falls short of it. "
        "It used 4 MSTAR classes at another angle, and its code never loads FocalNet's pretrained weights."
    )
    return Table(
        "paper-accuracy",
        caption,
        ["Images", "Classifier", "Paper, 224 px", "Ours, 224 px", "Ours, smaller", "Agreement"],
        rows,
        prose=True,
    )


def _same_best(metric: str, ours: Sequence[float | None], theirs: Sequence[float]) -> Entry:
    if None in ours or len(set(theirs)) == 1:
        return Entry("–")
    mine, other = (catalog.label(_COLUMNS[loss(metric, np.array(row)).argmin()]) for row in (ours, theirs))
    return Entry("Yes", mine) if mine == other else Entry("No", f"{mine}; paper {other}")


def scores(analysis: Analysis) -> Table:
    """For UC Merced under ConvNeXt."""
    rows, numbers = [], []
    for metric, theirs in SCORES.items():
        each = analysis.compared.get(metric)
        ours = [float(each.score(name)[0]) if each and name in each.means else None for name in _COLUMNS]
        cells = [Entry(wording.number(mine), f"paper {other:.3f}") for mine, other in zip(ours, theirs, strict=True)]
        name = Entry(catalog.metric(metric).label, wording.direction(metric))
        rows.append([name, *cells, _same_best(metric, ours, theirs), _COMPARABLE[metric]])
        numbers += [(metric, *row) for row in zip(_COLUMNS, ours, theirs, strict=True)]
    caption = f"UC Merced under ConvNeXt: our scores above the paper's Table 2. Ours: {wording.extent(analysis)}"
    frame = pd.DataFrame(numbers, columns=["metric", "method", "value", "in_the_paper"])
    return Table(
        "paper-scores",
        caption,
        ["Quality", *map(method_entry, _COLUMNS), "Same best?", "Comparable?"],
        rows,
        frame,
        prose=True,
    )


def winners(analyses: Sequence[Analysis]) -> Table:
    """For analyses of the paper's five methods under ConvNeXt."""
    rows = []
    for analysis in analyses:
        theirs, ranking = WINNERS[analysis.study.classifier.dataset], analysis.decide()
        if ranking and theirs in ranking.overall:
            agrees = (
                "Same leader" if theirs in ranking.leaders else "Not ruled out" if theirs in ranking.rivals else "No"
            )
            name = Entry(wording.study_name(analysis.study), wording.extent(analysis))
            place = f"{ranking.overall[theirs]:.2f} against {ranking.overall[ranking.leader]:.2f}"
            rows.append(
                [
                    name,
                    method_entry(theirs),
                    tables.leader_entry(ranking),
                    scorecard.outcome(ranking),
                    place,
                    agrees,
                ]
            )
    header = ["Study", "Paper's winner", "Our leader", "How sure", "Their mean ranks here", "Agreement"]
    return Table(
        "paper-winners",
        "Among the paper's five methods, with all qualities counted alike.",
        header,
        rows,
        prose=True,
    )
