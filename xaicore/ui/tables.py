"""The tables of a study, for pages and the report alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from xaicore import catalog, verdict
from xaicore.stats import Standing
from xaicore.store.reader import Results
from xaicore.ui import wording
from xaicore.ui.markup import Entry, Table, method_entry
from xaicore.verdict import Analysis, Weights

Linker = Callable[[str, str], str]
"""From a method and a metric to the address of its best and worst images."""

_MARKS = {"random": "▼", "edges": "▽"}


def _unlinked(method: str, metric: str) -> str:
    return ""


def _rank(rank: float | None, count: int, digits: int = 1, link: str = "") -> Entry:
    return (
        Entry("–") if rank is None else Entry(f"{rank:.{digits}f}", shade=(count - rank) / max(1, count - 1), link=link)
    )


def mean_ranks(analysis: Analysis) -> pd.DataFrame:
    """Methods down, the ranked metrics across."""
    compared = {metric: analysis.compared[metric] for metric in catalog.RANKED if metric in analysis.compared}
    columns = {
        metric: {name: ranks[0].mean() for name, ranks in each.ranks.items()} for metric, each in compared.items()
    }
    return pd.DataFrame(columns, index=analysis.ranked)


def ranks(analysis: Analysis, standing: Standing, link: Linker = _unlinked) -> Table:
    frame, count = mean_ranks(analysis).loc[list(standing.overall)], len(standing.overall)
    header = [
        Entry(
            catalog.METRICS[metric].label,
            catalog.METRICS[metric].question if metric in standing.weights else "Not counted",
        )
        for metric in frame.columns
    ]
    rows = [
        [
            method_entry(name),
            _rank(overall, count, 2),
            *(
                _rank(None if pd.isna(rank) else rank, count, link=link(name, metric))
                for metric, rank in frame.loc[name].items()
            ),
        ]
        for name, overall in standing.overall.items()
    ]
    numbers = frame.assign(overall=pd.Series(standing.overall)).reset_index(names="method")
    numbers["extent"] = wording.extent(analysis)
    numbers["weights"] = " ".join(f"{metric}={weight:g}" for metric, weight in standing.weights.items())
    caption = (
        f"Mean rank; 1 is best and {count} worst. {verdict.weighting(standing.weights)} {wording.extent(analysis)}"
    )
    return Table("ranks", caption, ["Method", "Overall", *header], rows, numbers)


def scores(
    analysis: Analysis,
    metrics: Sequence[str],
    normalised: bool = False,
    link: Linker = _unlinked,
    name: str = "scores",
) -> Table:
    compared = [analysis.compared[metric] for metric in metrics if metric in analysis.compared]
    rows, numbers = [], []
    for method in analysis.methods:
        row = [method_entry(method)]
        for each in compared:
            if method not in each.means:
                row.append(Entry("–"))
                continue
            score, (low, high), share = (
                float(each.score(method)[0]),
                each.interval(method),
                each.normalised(method),
            )
            weak = analysis.not_above(method, each.metric)
            spread = "" if normalised else f"{wording.number(low)} to {wording.number(high)}"
            text = wording.number(share if normalised else score) + (f" {_MARKS[weak[0]]}" if weak else "")
            shade = _rank(each.ranks[method][0].mean(), len(each.ranks)).shade if method in each.ranks else 0
            row.append(Entry(text, spread, shade, link(method, each.metric)))
            numbers.append((method, each.metric, score, low, high, share, each.images, " ".join(weak)))
        rows.append(row)
    header = [
        Entry(
            catalog.METRICS[e.metric].label,
            f"{'1 is best' if normalised else wording.direction(e.metric)}; {verdict.plural(e.images, 'image')}",
        )
        for e in compared
    ]
    what = (
        "Each score against the best method's"
        if normalised
        else "Mean scores, with the range that holds 95% of redraws of the images"
    )
    caption = (
        f"{what}. Controls are maps that explain nothing, and take no rank. {_MARKS['random']} is not clearly better "
        f"than Random. {_MARKS['edges']} beats Random, but not clearly Edges. {wording.extent(analysis, metrics)}"
    )
    columns = ["method", "metric", "score", "low", "high", "normalised", "images", "not_better_than"]
    return Table(name, caption, ["Method", *header], rows, pd.DataFrame(numbers, columns=columns))


def gaps(results: Results, analysis: Analysis) -> Table:
    rows = [
        [method_entry(row.method), catalog.METRICS[row.metric].label, str(row.images), str(row.reason)]
        for row in results.gaps(analysis.study.id).itertuples()
    ]
    caption = f"Methods are compared only on images where all of them have a score. {wording.extent(analysis)}"
    return Table("missing-scores", caption, ["Method", "Quality", "Images", "Why there is no score"], rows, prose=True)


def leader_entry(standing: Standing) -> Entry:
    leaders = standing.leaders
    return method_entry(leaders[0]) if len(leaders) == 1 else Entry(verdict.joined(map(catalog.label, leaders)))


def holds(analysis: Analysis, standing: Standing, weights: Weights, others: Sequence[Analysis]) -> Table:
    variations, rows = verdict.variations(analysis, weights, others), []
    for kind, change, varied in variations:
        same = "No" if standing.leader not in varied.leaders else "Yes" if len(varied.leaders) == 1 else "Shared"
        still = Entry(same, shade=1.0 if varied.winner == standing.leader else 0.35 * (same == "Yes"))
        rows.append([Entry(change, kind), replace(leader_entry(varied), small=verdict.outcome(varied)), still])
    leader = catalog.label(standing.leader)
    leads = sum(varied.leaders == [standing.leader] for *_, varied in variations)
    wins = sum(varied.winner == standing.leader for *_, varied in variations)
    caption = (
        f"{leader} leads in {leads} of these {len(rows)} variations, and is a clear winner in {wins or 'none'}. "
        + "No other model was scored on these images. " * all(kind != "Another model" for kind, *_ in variations)
        + wording.extent(analysis)
    )
    return Table("variations", caption, ["What changes", "Leader", f"Still {leader}?"], rows)


def agreement(analysis: Analysis) -> Table:
    frame = mean_ranks(analysis).corr(method="spearman")
    labels = [catalog.METRICS[metric].label for metric in frame.columns]
    rows = [
        [
            label,
            *(
                Entry("–")
                if pd.isna(value) or i == j
                else Entry(f"{value:+z.1f}".replace("-", "−"), shade=max(0, value))
                for j, value in enumerate(values)
            ),
        ]
        for i, (label, values) in enumerate(zip(labels, frame.to_numpy(), strict=True))
    ]
    caption = (
        "+1 means that two qualities put the methods in the same order, and −1 in the opposite order. "
        f"With {len(analysis.ranked)} methods, only values near ±1 say much. {wording.extent(analysis)}"
    )
    return Table("agreement", caption, ["Quality", *labels], rows, frame.reset_index(names="metric"))


def across(analyses: Sequence[Analysis], weights: Weights) -> Table:
    decided = [(analysis, standing) for analysis in analyses if (standing := analysis.decide(weights))]
    methods = catalog.in_order({name for _, standing in decided for name in standing.overall})
    rows, numbers = [], []
    for analysis, standing in decided:
        cells = [_rank(standing.overall.get(name), len(standing.overall), 2) for name in methods]
        accuracy = f"Accuracy {analysis.accuracy:.0%}" + " (weak)" * (analysis.accuracy < verdict.WEAK_ACCURACY)
        counts = wording.extent(analysis)
        rows.append(
            [
                Entry(wording.study_name(analysis.study), f"{accuracy}; {counts}"),
                *cells,
                Entry(verdict.outcome(standing)),
            ]
        )
        numbers.append(
            {
                "study": analysis.study.address,
                "extent": counts,
                **standing.overall,
                "winner": standing.winner,
            }
        )
    header = ["Study", *map(method_entry, methods), "How sure"]
    caption = f"Overall mean rank in each study; 1 is best. {verdict.weighting(weights)}"
    return Table("studies", caption, header, rows, pd.DataFrame(numbers))


def accuracy_frame(results: Results) -> pd.DataFrame:
    measured = results.accuracy()
    first = {study.classifier.id: study for study in reversed(results.studies())}
    rows = [
        {
            "dataset": c.dataset,
            "model": c.model,
            "study": first[key].name,
            "pixels": c.framing.size,
            **measured.loc[key],
        }
        for key, c in results.classifiers().items()
        if key in first and key in measured.index
    ]
    return pd.DataFrame(rows, columns=["dataset", "model", "study", "pixels", *measured.columns])


def percent(mean: float, deviation: float) -> str:
    return f"{100 * mean:.1f}" + ("" if pd.isna(deviation) else f" ± {100 * deviation:.1f}")


def accuracy(results: Results) -> Table:
    frame = accuracy_frame(results).sort_values(["dataset", "model", "pixels"], kind="stable")
    rows = [
        [
            catalog.dataset_label(row.dataset),
            Entry(catalog.model_label(row.model), "" if row.study.startswith("standard") else row.study),
            str(row.pixels),
            Entry(percent(row.mean, row.deviation), "weak" * (row.mean < verdict.WEAK_ACCURACY)),
            *(f"{count:,.0f}" if count else "–" for count in (row.seeds, row.train_images, row.test_images)),
        ]
        for row in frame.itertuples()
    ]
    header = ["Images", "Classifier", "Pixels", "Accuracy, %", "Training runs", "Trained on", "Tested on"]
    caption = "The share of test images classified correctly, ± one standard deviation over training runs."
    return Table("accuracy", caption, header, rows, frame)
