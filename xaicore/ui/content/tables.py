"""The tables of the scorecard, for pages and the report alike."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from xaicore import catalog
from xaicore.sizes import Size
from xaicore.stats.ranking import Ranking
from xaicore.store.reader import Results
from xaicore.ui.content import wording
from xaicore.ui.content.markup import Entry, Table, method_entry
from xaicore.verdict import scorecard
from xaicore.verdict.analysis import WEAK_ACCURACY, Analysis, Weights
from xaicore.verdict.words import joined, plural

Linker = Callable[[str, str], str]
"""From a method and a metric to the address of its best and worst images."""

_COLUMNS = 6
_MARKS = {"random": "▼", "edges": "▽"}


def unlinked(method: str, metric: str) -> str:
    return ""


def _rank(rank: float | None, count: int, digits: int = 1, link: str = "") -> Entry:
    return (
        Entry("–") if rank is None else Entry(f"{rank:.{digits}f}", shade=(count - rank) / max(1, count - 1), link=link)
    )


def _heading(analysis: Analysis, metric: str, small: str) -> Entry:
    idle = ". Tells nothing here: no method beats the controls" * analysis.compared[metric].tells_nothing
    return Entry(catalog.metric(metric).label, small + idle)


def _plain_if_idle(analysis: Analysis, metric: str, entry: Entry) -> Entry:
    return replace(entry, shade=0) if analysis.compared[metric].tells_nothing else entry


def _method(analysis: Analysis, name: str) -> Entry:
    return replace(method_entry(name), small="outdated" * (name in analysis.outdated))


def mean_ranks(analysis: Analysis) -> pd.DataFrame:
    """Methods down, the ranked metrics across."""
    compared = {metric: analysis.compared[metric] for metric in catalog.RANKED if metric in analysis.compared}
    columns = {
        metric: {name: ranks[0].mean() for name, ranks in each.ranks.items()} for metric, each in compared.items()
    }
    return pd.DataFrame(columns, index=analysis.ranked)


def ranks(analysis: Analysis, ranking: Ranking, link: Linker = unlinked) -> Table:
    frame, count = mean_ranks(analysis).loc[list(ranking.overall)], len(ranking.overall)
    header = [
        _heading(analysis, metric, catalog.metric(metric).question if metric in ranking.weights else "Not counted")
        for metric in frame.columns
    ]
    rows = [
        [
            _method(analysis, name),
            _rank(overall, count, 2),
            *(
                _plain_if_idle(analysis, metric, _rank(None if pd.isna(rank) else rank, count, link=link(name, metric)))
                for metric, rank in frame.loc[name].items()
            ),
        ]
        for name, overall in ranking.overall.items()
    ]
    numbers = frame.assign(overall=pd.Series(ranking.overall)).reset_index(names="method")
    caption = (
        f"Mean rank; 1 is best and {count} worst. {scorecard.weighting(ranking.weights)} {wording.extent(analysis)}"
    )
    return Table("ranks", caption, ["Method", "Overall", *header], rows, numbers)


def scores(
    analysis: Analysis,
    metrics: Sequence[str],
    normalised: bool = False,
    link: Linker = unlinked,
    name: str = "scores",
) -> Table:
    compared = [analysis.compared[metric] for metric in metrics if metric in analysis.compared]
    rows, numbers = [], []
    for method in analysis.methods:
        row = [_method(analysis, method)]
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
            row.append(_plain_if_idle(analysis, each.metric, Entry(text, spread, shade, link(method, each.metric))))
            numbers.append(
                (method, each.metric, score, low, high, share, each.images, ", ".join(map(catalog.label, weak)))
            )
        rows.append(row)
    header = [
        _heading(
            analysis,
            e.metric,
            f"{'1 is best' if normalised else wording.direction(e.metric)}; {plural(e.images, 'image')}",
        )
        for e in compared
    ]
    what = (
        "Each score on a scale from the worst in its column (0) to the best (1)"
        if normalised
        else "Mean scores, with the range that holds 95% of redraws of the images"
    )
    caption = (
        f"{what}. Darker is better. Controls are maps that explain nothing, and take no rank. "
        f"{_MARKS['random']} is not clearly better "
        f"than Random. {_MARKS['edges']} beats Random, but not clearly Edges. {wording.extent(analysis, metrics)}"
    )
    columns = ["method", "metric", "value", "low", "high", "from_worst_to_best", "images", "not_better_than"]
    return Table(name, caption, ["Method", *header], rows, pd.DataFrame(numbers, columns=columns))


def gaps(results: Results, analysis: Analysis) -> Table:
    rows = [
        [method_entry(row.method), catalog.metric(row.metric).label, str(row.images), str(row.reason)]
        for row in results.gaps(analysis.study.id).itertuples()
    ]
    caption = "On the scorecard, a method without a score counts as chance on that image."
    return Table("missing-scores", caption, ["Method", "Quality", "Images", "Why there is no score"], rows, prose=True)


def leader_entry(ranking: Ranking) -> Entry:
    leaders = ranking.leaders
    return method_entry(leaders[0]) if len(leaders) == 1 else Entry(joined(map(catalog.label, leaders)))


def holds(analysis: Analysis, ranking: Ranking, weights: Weights, others: Sequence[Analysis]) -> Table:
    variations, rows = scorecard.variations(analysis, weights, others), []
    for kind, change, varied in variations:
        same = "No" if ranking.leader not in varied.leaders else "Yes" if len(varied.leaders) == 1 else "Shared"
        still = Entry(same, shade=1.0 if varied.winner == ranking.leader else 0.35 * (same == "Yes"))
        rows.append([Entry(change, kind), replace(leader_entry(varied), small=scorecard.outcome(varied)), still])
    leader = catalog.label(ranking.leader)
    leads = sum(varied.leaders == [ranking.leader] for *_, varied in variations)
    wins = sum(varied.winner == ranking.leader for *_, varied in variations)
    caption = (
        f"{leader} leads in {leads} of these {len(rows)} variations, and is a clear winner in {wins or 'none'}. "
        + "No other model was scored on these images. " * all(kind != "Another model" for kind, *_ in variations)
        + wording.extent(analysis)
    )
    return Table("scorecard-variations", caption, ["What changes", "Leader", f"Still {leader}?"], rows)


def agreement(analysis: Analysis) -> Table:
    frame = mean_ranks(analysis).corr(method="spearman")
    labels = [catalog.metric(metric).label for metric in frame.columns]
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
    decided = [(analysis, ranking) for analysis in analyses if (ranking := analysis.decide(weights))]
    # The leaders first, and then those that are in most studies, best first.
    counted = Counter(name for _, ranking in decided for name in ranking.overall)
    wanted = dict.fromkeys([*(ranking.leader for _, ranking in decided), *dict(counted.most_common())])
    methods = catalog.in_order(set(list(wanted)[:_COLUMNS]))
    rows, numbers = [], []
    for analysis, ranking in decided:
        cells = [_rank(ranking.overall.get(name), len(ranking.overall), 2) for name in methods]
        accuracy = wording.accuracy(analysis)
        counts = wording.extent(analysis)
        rows.append(
            [
                Entry(wording.study_name(analysis.study), f"{accuracy}; {counts}"),
                *cells,
                Entry(scorecard.outcome(ranking)),
            ]
        )
        numbers.append(
            {
                "study": wording.study_name(analysis.study),
                "extent": counts,
                **ranking.overall,
                "clear_winner": ranking.winner and catalog.label(ranking.winner),
            }
        )
    header = ["Study", *map(method_entry, methods), "How sure"]
    caption = f"Overall mean rank in each study; 1 is best. {scorecard.weighting(weights)}"
    caption += f" Of {len(wanted)} methods, {_COLUMNS} are shown here." * (len(wanted) > _COLUMNS)
    return Table("studies", caption, header, rows, pd.DataFrame(numbers))


def accuracy_frame(results: Results) -> pd.DataFrame:
    measured = results.accuracy()
    first = {study.classifier.id: study for study in reversed(results.studies())}
    rows = [
        {
            "dataset": c.dataset,
            "model": c.model,
            "study": first[key].name,
            "pixels": c.preprocessor.size.option,
            **measured.loc[key],
        }
        for key, c in results.classifiers().items()
        if key in first and key in measured.index
    ]
    return pd.DataFrame(rows, columns=["dataset", "model", "study", "pixels", *measured.columns])


def _sizes_by_area(column: pd.Series) -> pd.Series:
    return column.map(lambda size: Size.of(size).area) if column.name == "pixels" else column


def percent(mean: float, deviation: float) -> str:
    return f"{100 * mean:.1f}" + ("" if pd.isna(deviation) else f" ± {100 * deviation:.1f}")


def accuracy(results: Results) -> Table:
    frame = accuracy_frame(results).sort_values(["dataset", "model", "pixels"], key=_sizes_by_area, kind="stable")
    rows = [
        [
            catalog.dataset_label(row.dataset),
            Entry(catalog.model_label(row.model), "" if row.study.startswith("standard") else row.study),
            str(row.pixels),
            Entry(percent(row.mean, row.deviation), "weak" * (row.mean < WEAK_ACCURACY)),
            *(f"{count:,.0f}" if count else "–" for count in (row.seeds, row.train_images, row.test_images)),
        ]
        for row in frame.itertuples()
    ]
    header = ["Images", "Classifier", "Pixels", "Accuracy, %", "Training runs", "Trained on", "Tested on"]
    caption = "The share of test images classified correctly, ± one standard deviation over training runs."
    numbers = frame.rename(columns={"mean": "accuracy", "seeds": "training_runs"})
    return Table("accuracy", caption, header, rows, numbers)
