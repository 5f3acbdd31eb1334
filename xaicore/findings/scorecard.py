"""The paper's scorecard: the ranks, whether the first place holds, and the same across studies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from xaicore import catalog, words
from xaicore.content import Block, Chart, Columns, Controls, Entry, Finding, Section, Table
from xaicore.findings import entries, names, qualities, wording
from xaicore.findings.view import USUAL, View
from xaicore.stats.ranking import Ranking
from xaicore.verdict import scorecard, variations
from xaicore.verdict.analysis import Analysis
from xaicore.verdict.variations import Neighbours

TITLE = "The paper's scorecard"
INTRODUCTION = (
    "A published study ranks methods on six general qualities. A map that explains nothing can do well on several "
    "of them, so they describe a method, and the verdict does not rest on them."
)
BELOW_RANKS = Controls("below the ranks")

_METHODS_ACROSS = 6
"""More columns than this make the table of all studies wider than a page."""
_SHADE_OF_UNSURE_LEAD = 0.35


def finding(analysis: Analysis, view: View = USUAL) -> Finding:
    headline, sentences = scorecard.tell(analysis, view.weights)
    ranking = analysis.decide(view.weights)
    details = []
    if ranking:
        radar = _radar(analysis, ranking, view)
        details.append(Columns([[radar], [_ranks(analysis, ranking, view), BELOW_RANKS]], widths=(1, 2.3)))
    return Finding(
        subject=f"{TITLE} on {analysis.study.address}",
        headline=headline,
        sentences=sentences,
        tone="aside",
        details=details,
    )


def _mean_ranks(analysis: Analysis) -> pd.DataFrame:
    """Return the ranks with the methods down and the ranked metrics across."""
    columns = {
        metric: {name: analysis.mean_rank(name, metric) for name in analysis.compared[metric].ranks}
        for metric in catalog.RANKED
        if metric in analysis.compared
    }
    return pd.DataFrame(columns, index=analysis.ranked)


def _radar(analysis: Analysis, ranking: Ranking, view: View) -> Chart:
    def draw() -> Any:
        from xaicore.findings import radar  # Altair is slow to import, and the terminal draws no chart

        # Grey lines for every other method would hide the coloured ones.
        colours = replace(view.featured, whole=False).colours(ranking.overall)
        return radar.draw(_mean_ranks(analysis).dropna(axis=1), colours, ranking.leader)

    return Chart(
        name="radar",
        title="The scorecard's ranks",
        note="Further out is better. On the page, click a name to pick it out.",
        draw=draw,
        stretches=False,
    )


def _ranks(analysis: Analysis, ranking: Ranking, view: View) -> Table:
    ranks = _mean_ranks(analysis)
    methods = len(ranking.overall)
    header = entries.headings("Method", "Overall")
    for metric in ranks.columns:
        note = catalog.metric(metric).question if metric in ranking.weights else "Not counted"
        header.append(qualities.heading(analysis, metric, note))

    rows = []
    for name, overall in ranking.overall.items():
        row = [qualities.method(analysis, name), entries.rank(overall, methods, digits=2)]
        for metric, rank in ranks.loc[name].items():
            entry = entries.rank(rank, methods, digits=1, link=view.link(name, metric))
            row.append(replace(entry, shade=0) if analysis.compared[metric].tells_nothing else entry)
        rows.append(row)

    caption = words.paragraph(
        f"Mean rank; 1 is best and {methods} worst.", scorecard.weighting(ranking.weights), wording.extent(analysis)
    )
    return Table(name="ranks", header=header, rows=rows, caption=caption)


def holds(analysis: Analysis, neighbours: Neighbours, view: View = USUAL) -> list[Block]:
    """Build "Does its first place hold?" and "Which qualities agree?", if there are methods to compare."""
    ranking = analysis.decide(view.weights)
    if ranking is None or len(ranking.overall) == 1:
        return []
    first_place = Section("Does its first place hold?", [_variations(analysis, ranking, neighbours, view)])
    agreement = Section("Which qualities agree?", [_agreement(analysis)])
    return [Columns([[first_place], [agreement]], gap="large")]


def _still_leads(leader: str, varied: Ranking) -> Entry:
    if leader not in varied.leaders:
        return Entry("No")
    if len(varied.leaders) > 1:
        return Entry("Shared")
    return Entry("Yes", shade=1 if varied.winner == leader else _SHADE_OF_UNSURE_LEAD)


def _variations(analysis: Analysis, ranking: Ranking, neighbours: Neighbours, view: View) -> Table:
    varied = variations.of_scorecard(analysis, view.weights, neighbours.analyses)
    rows = [
        [
            Entry(variation.change, variation.kind),
            entries.leaders(variation.outcome, note=scorecard.certainty(variation.outcome)),
            _still_leads(ranking.leader, variation.outcome),
        ]
        for variation in varied
    ]
    leader = catalog.label(ranking.leader)
    leads = sum(variation.outcome.leaders == [ranking.leader] for variation in varied)
    wins = sum(variation.outcome.winner == ranking.leader for variation in varied)
    sentences = [
        f"{leader} leads in {leads} of these {len(rows)} variations, and is a clear winner in {wins or 'none'}.",
        wording.withheld(neighbours),
    ]
    kinds = [variation.kind for variation in varied]
    kinds += [variations.difference(analysis.study, study)[0] for study in neighbours.withheld]
    if variations.ANOTHER_MODEL not in kinds:
        sentences.append("No other model was scored on these images.")
    return Table(
        name="scorecard-variations",
        header=entries.headings("What changes", "Leader", f"Still {leader}?"),
        rows=rows,
        caption=words.paragraph(*sentences, wording.extent(analysis)),
    )


def _correlation(value: float) -> Entry:
    return Entry(f"{value:+z.1f}".replace("-", "−"), value=value, shade=max(0, value))


def _agreement(analysis: Analysis) -> Table:
    correlations = _mean_ranks(analysis).corr(method="spearman")
    rows = []
    for metric in correlations.index:
        row = [Entry(catalog.metric(metric).label)]
        for other, value in correlations.loc[metric].items():
            row.append(entries.number(None) if other == metric or pd.isna(value) else _correlation(value))
        rows.append(row)
    caption = (
        "+1 means that two qualities put the methods in the same order, and −1 in the opposite order. "
        f"With {len(analysis.ranked)} methods, only values near ±1 say much. {wording.extent(analysis)}"
    )
    header = [Entry("Quality"), *(row[0] for row in rows)]
    return Table(name="agreement", header=header, rows=rows, caption=caption)


def _most_notable_first(rankings: Sequence[Ranking]) -> list[str]:
    """Return the leaders, and then the methods that are in most studies."""
    studies_with = Counter(name for ranking in rankings for name in ranking.overall)
    leaders = [ranking.leader for ranking in rankings]
    commonest = [name for name, _ in studies_with.most_common()]
    return list(dict.fromkeys(leaders + commonest))


def across(analyses: Sequence[Analysis], view: View = USUAL) -> Table:
    decided = {analysis: analysis.decide(view.weights) for analysis in analyses}
    rankings = {analysis: ranking for analysis, ranking in decided.items() if ranking}
    methods = _most_notable_first(list(rankings.values()))
    shown = catalog.in_order(set(methods[:_METHODS_ACROSS]))

    rows = []
    for analysis, ranking in rankings.items():
        study = Entry(names.of_study(analysis.study), f"{wording.accuracy(analysis)}; {wording.extent(analysis)}")
        ranks = [entries.rank(ranking.overall.get(name), len(ranking.overall), digits=2) for name in shown]
        not_shown = {catalog.label(name): rank for name, rank in ranking.overall.items() if name not in shown}
        rows.append([study, *ranks, Entry(scorecard.certainty(ranking), more=not_shown)])

    caption = words.paragraph("Overall mean rank in each study; 1 is best.", scorecard.weighting(view.weights))
    if len(methods) > len(shown):
        caption += f" Of {len(methods)} methods, {len(shown)} are shown here."
    header = [Entry("Study"), *map(entries.method, shown), Entry("How sure")]
    return Table(name="studies", header=header, rows=rows, caption=caption)
