"""The scores behind the scorecard's ranks: their means, their spread, their gaps and their cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xaicore import catalog
from xaicore.content import Chart, Entry, Stacking, Table
from xaicore.findings import entries, wording
from xaicore.findings.view import USUAL, View
from xaicore.stats.ranking import Comparison, Ranking
from xaicore.store.reader import Results
from xaicore.verdict.analysis import Analysis
from xaicore.words import MISSING, plural

FURTHER_TITLE = "Further measures, outside the rank"

_MARKS = {"random": "▼", "edges": "▽"}
"""A score gets the mark of the first control that it does not clearly beat."""
_NORMALISED = "From worst to best"
_MOST_TICKS = 300


def heading(analysis: Analysis, metric: str, note: str) -> Entry:
    if analysis.compared[metric].tells_nothing:
        note += ". Tells nothing here: no method beats the controls"
    return Entry(catalog.metric(metric).label, note)


def method(analysis: Analysis, name: str) -> Entry:
    if name not in analysis.outdated:
        return entries.method(name)
    return replace(entries.method(name, note="outdated"), value=catalog.label(name), more={"Outdated": True})


def _score(analysis: Analysis, comparison: Comparison, name: str, normalised: bool, view: View) -> Entry:
    if name not in comparison.means:
        return Entry(MISSING)
    metric = comparison.metric
    score = float(comparison.score(name)[0])
    relative = comparison.normalised(name)
    unbeaten = comparison.not_above(name)

    shade = 0.0
    if name in comparison.ranks and not comparison.tells_nothing:
        shade = entries.shade_of_rank(analysis.mean_rank(name, metric), len(comparison.ranks))
    shown = relative if normalised else score
    entry = entries.number(shown, more={"Score": score}, shade=shade, link=view.link(name, metric))
    entry = entries.with_interval(entry, comparison.interval(name))
    more = {
        **entry.more,
        "Direction": wording.direction(metric),
        _NORMALISED: "" if relative is None else relative,
        "Images": comparison.images,
        "Not better than": ", ".join(map(catalog.label, unbeaten)),
    }
    text = f"{entry.text} {_MARKS[unbeaten[0]]}" if unbeaten else entry.text
    note = "" if normalised else entry.note  # the interval is on the scale of the measured score
    return replace(entry, text=text, note=note, more=more)


def scores(
    analysis: Analysis, metrics: Sequence[str], view: View = USUAL, *, normalised: bool = False, name: str = "scores"
) -> Table:
    compared = [analysis.compared[metric] for metric in metrics if metric in analysis.compared]
    header = [Entry("Method")]
    for comparison in compared:
        direction = "1 is best" if normalised else wording.direction(comparison.metric)
        header.append(heading(analysis, comparison.metric, f"{direction}; {plural(comparison.images, 'image')}"))

    rows = []
    for each in analysis.methods:
        means = [_score(analysis, comparison, each, normalised, view) for comparison in compared]
        rows.append([method(analysis, each), *means])

    scale = "Mean scores, with the range that holds 95% of redraws of the images"
    if normalised:
        scale = "Each score on a scale from the worst in its column (0) to the best (1)"
    caption = (
        f"{scale}. Darker is better. Controls are maps that explain nothing, and take no rank. "
        f"{_MARKS['random']} is not clearly better than Random. {_MARKS['edges']} beats Random, but not clearly Edges. "
        + wording.extent(analysis, metrics)
    )
    stacking = Stacking(column="Quality", value=_NORMALISED if normalised else "Score")
    return Table(name=name, header=header, rows=rows, caption=caption, stacking=stacking)


def gaps(results: Results, analysis: Analysis) -> Table:
    rows = [
        [
            entries.method(gap.method),
            Entry(catalog.metric(gap.metric).label),
            entries.count(gap.images),
            Entry(str(gap.reason)),
        ]
        for gap in results.gaps(analysis.study.id).itertuples()
    ]
    return Table(
        name="missing-scores",
        header=entries.headings("Method", "Quality", "Images", "Why there is no score"),
        rows=rows,
        caption="On the scorecard, a method without a score counts as chance on that image.",
        prose=True,
    )


def spread(analysis: Analysis, metric: str, view: View = USUAL) -> Chart:
    def draw() -> Any:
        from xaicore.findings import charts  # Altair is slow to import, and the terminal draws no chart

        return charts.spread(analysis, metric, view.featured, _MOST_TICKS)

    note = f"Each tick is one image, up to {_MOST_TICKS}. The dot is the mean, and the bar its 95% range."
    return Chart(
        name="spread",
        title=wording.metric_name(metric),
        note=f"{note} {wording.extent(analysis, [metric])}",
        draw=draw,
    )


def cost(analysis: Analysis, ranking: Ranking, view: View = USUAL) -> Chart:
    def draw() -> Any:
        from xaicore.findings import charts

        return charts.cost(analysis, ranking, view.featured)

    machine = "graphics card" if analysis.study.on_gpu else "machine"
    return Chart(
        name="cost",
        title="What each method costs",
        note=f"Times are from the {machine} that ran the study. {wording.extent(analysis)}",
        draw=draw,
    )
