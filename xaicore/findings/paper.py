"""Our results beside those of the remote-sensing benchmark that this one follows."""

from collections.abc import Sequence

import numpy as np

from xaicore import catalog
from xaicore.content import Entry, Table
from xaicore.findings import entries, names, wording
from xaicore.findings.accuracy import Accuracy, measured
from xaicore.sizes import Size
from xaicore.stats.ranking import Ranking
from xaicore.stats.scores import loss
from xaicore.store.reader import Results
from xaicore.verdict import scorecard
from xaicore.verdict.analysis import Analysis
from xaicore.words import MISSING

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
_SIZE = Size(224, 224)
_CLOSE_POINTS = 3
"""Accuracies within so many percentage points count as the same."""


def _our_accuracy(ours: Accuracy | None) -> Entry:
    if ours is None:
        return Entry("not run")
    return Entry(
        ours.in_per_cent, f"{ours.size.option} px; {ours.train_images:,} to train, {ours.test_images:,} to test"
    )


def _accuracy_agrees(ours: Accuracy | None, their_per_cent: float) -> str:
    if ours is None:
        return MISSING
    gap = 100 * ours.mean - their_per_cent
    if abs(gap) <= _CLOSE_POINTS:
        return f"Within {_CLOSE_POINTS} points"
    return f"{abs(gap):.0f} points {'higher' if gap > 0 else 'lower'}"


def accuracy(results: Results) -> Table:
    accuracies = measured(results)
    rows = []
    for dataset, models in ACCURACY.items():
        for model, (mean, deviation) in models.items():
            ours = [each for each in accuracies if (each.classifier.dataset, each.classifier.model) == (dataset, model)]
            same_size = next((each for each in ours if each.size == _SIZE), None)
            other_size = next((each for each in ours if each.size != _SIZE), None)
            rows.append(
                [
                    Entry(catalog.dataset_label(dataset)),
                    Entry(catalog.model_label(model)),
                    Entry(f"{mean:.2f} ± {deviation:.2f}"),
                    _our_accuracy(same_size),
                    _our_accuracy(other_size),
                    Entry(_accuracy_agrees(same_size, mean)),
                ]
            )
    header = entries.headings("Images", "Classifier", "Paper, 224 px", "Ours, 224 px", "Ours, smaller", "Agreement")
    caption = (
        "Accuracy in per cent. The paper trained on all 27,000 EuroSAT images, so a smaller copy falls short of it. "
        "It used 4 MSTAR classes at another angle, and its code never loads FocalNet's pretrained weights."
    )
    return Table(name="paper-accuracy", header=header, rows=rows, caption=caption, prose=True)


def _best(metric: str, row: Sequence[float | None]) -> str:
    return catalog.label(_COLUMNS[loss(metric, np.array(row)).argmin()])


def _same_best(metric: str, ours: Sequence[float | None], theirs: Sequence[float]) -> Entry:
    if None in ours or len(set(theirs)) == 1:
        return Entry(MISSING)
    our_best = _best(metric, ours)
    their_best = _best(metric, theirs)
    if our_best == their_best:
        return Entry("Yes", our_best)
    return Entry("No", f"{our_best}; paper {their_best}")


def _our_score(analysis: Analysis, method: str, metric: str) -> float | None:
    comparison = analysis.compared.get(metric)
    if comparison is None or method not in comparison.means:
        return None
    return float(comparison.score(method)[0])


def scores(analysis: Analysis) -> Table:
    """Set the scores of UC Merced under ConvNeXt beside the paper's."""
    rows = []
    for metric, theirs in SCORES.items():
        ours = [_our_score(analysis, method, metric) for method in _COLUMNS]
        pairs = [
            entries.number(our_score, note=f"paper {their_score:.3f}", more={"in the paper": their_score})
            for our_score, their_score in zip(ours, theirs, strict=True)
        ]
        quality = Entry(catalog.metric(metric).label, wording.direction(metric))
        rows.append([quality, *pairs, _same_best(metric, ours, theirs), Entry(_COMPARABLE[metric])])
    return Table(
        name="paper-scores",
        header=[Entry("Quality"), *map(entries.method, _COLUMNS), Entry("Same best?"), Entry("Comparable?")],
        rows=rows,
        caption=f"UC Merced under ConvNeXt: our scores above the paper's Table 2. Ours: {wording.extent(analysis)}",
        prose=True,
    )


def _winner_agrees(ranking: Ranking, their_winner: str) -> str:
    if their_winner in ranking.leaders:
        return "Same leader"
    return "Not ruled out" if their_winner in ranking.rivals else "No"


def winners(analyses: Sequence[Analysis]) -> Table:
    """Set our leaders beside the paper's winners, from analyses of its five methods under ConvNeXt."""
    rows = []
    for analysis in analyses:
        their_winner = WINNERS[analysis.study.classifier.dataset]
        ranking = analysis.decide()
        if ranking is None or their_winner not in ranking.overall:
            continue
        rows.append(
            [
                Entry(names.of_study(analysis.study), wording.extent(analysis)),
                entries.method(their_winner),
                entries.leaders(ranking),
                Entry(scorecard.certainty(ranking)),
                Entry(f"{ranking.overall[their_winner]:.2f} against {ranking.overall[ranking.leader]:.2f}"),
                Entry(_winner_agrees(ranking, their_winner)),
            ]
        )
    return Table(
        name="paper-winners",
        header=entries.headings(
            "Study", "Paper's winner", "Our leader", "How sure", "Their mean ranks here", "Agreement"
        ),
        rows=rows,
        caption="Among the paper's five methods, with all qualities counted alike.",
        prose=True,
    )
