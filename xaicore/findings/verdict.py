"""The verdict: which methods to use, with its chart, its scores, a picture of the test, and whether it holds."""

from collections.abc import Sequence
from typing import Any

from xaicore import catalog, words
from xaicore.content import (
    Block,
    Chart,
    Columns,
    Commands,
    Controls,
    Entry,
    Finding,
    Section,
    Table,
)
from xaicore.findings import entries, names, wording
from xaicore.findings.view import USUAL, View
from xaicore.stats.recommendation import Recommendation
from xaicore.verdict import advice, variations
from xaicore.verdict.analysis import Analysis
from xaicore.verdict.variations import Neighbours

INTRODUCTION = (
    "Heatmaps claim to show why an image classifier gave its answer, but the methods that make them disagree. "
    "We changed the images and asked the model, to see which method tells the truth."
)
BELOW_CHART = Controls("below the verdict's chart")

_CHART_NOTE = (
    "The dot is the mean of two tests: finding a cause that we pasted in, and foretelling what hiding a part does. "
    "The bar is its 95% range. Controls are maps that ignore the model."
)


def finding(analysis: Analysis, view: View = USUAL, picture: Sequence[Block] = ()) -> Finding:
    """Build the verdict. The ``picture`` of the test stands beside its chart."""
    headline, sentences = advice.tell(analysis)
    subject = f"Verdict on {analysis.study.address} (accuracy {analysis.accuracy.in_full})"
    recommendation = analysis.recommendation
    if recommendation is None:
        return Finding(subject=subject, headline=headline, sentences=sentences)
    chart = _chart(analysis, recommendation, headline, view)
    return Finding(
        subject=subject,
        headline=headline,
        sentences=sentences,
        evidence=[Columns([[chart, BELOW_CHART], picture], widths=(1.25, 1), gap="large")],
        details=[Section("The scores of the two tests", [scores(analysis, recommendation, view)], folded=True)],
    )


def how_to_add(commands: Sequence[str]) -> Commands:
    return Commands("Whoever has the images and the model can run the two tests with:", commands)


def _extent(analysis: Analysis, recommendation: Recommendation) -> str:
    classifier = analysis.study.classifier
    seed = ", in the first training run" if classifier.trained else ""
    images = words.plural(recommendation.tried, "image")
    sentences = [f"Tested on {images} at {classifier.preprocessor.size} pixels{seed}."]
    if recommendation.confirmed < recommendation.tried:
        sentences.append(f"The model confirmed the pasted pieces on {recommendation.confirmed}.")
    if any(0 < recommendation.pictures(name) < recommendation.confirmed for name in recommendation.out):
        sentences.append("Methods that were far behind were stopped early.")
    return words.paragraph(*sentences)


def _chart(analysis: Analysis, recommendation: Recommendation, headline: str, view: View) -> Chart:
    def draw() -> Any:
        from xaicore.findings import charts  # Altair is slow to import, and the terminal draws no chart

        return charts.verdict(recommendation, view.featured)

    note = words.paragraph(_CHART_NOTE, _extent(analysis, recommendation))
    left_out = view.featured.left_out(recommendation.statuses)
    if left_out:
        note += f" The table has {len(left_out)} more methods."
    return Chart(name="verdict", title=headline, note=note, draw=draw)


def scores(analysis: Analysis, recommendation: Recommendation, view: View = USUAL) -> Table:
    advised = advice.advice(recommendation)
    rows = []
    for name, score in recommendation.scores.items():
        advice_entry = Entry(
            advised.get(name, words.MISSING),
            more={"Status": recommendation.statuses.get(name, "control")},
            shade=1 if name in recommendation.to_use else 0,
        )
        tests = [
            entries.number(value, digits=2, link=view.link(name, test))
            for test, value in zip(catalog.TESTS, recommendation.tests(name), strict=True)
        ]
        rows.append(
            [
                entries.method(name),
                advice_entry,
                entries.with_interval(entries.number(score, digits=2), recommendation.interval(name), digits=2),
                *tests,
                entries.count(recommendation.pictures(name)),
            ]
        )
    header = [
        Entry("Method"),
        Entry("Advice"),
        Entry("Score", "Mean of the two tests, with its 95% range"),
        *(Entry(catalog.metric(test).label, catalog.metric(test).question) for test in catalog.TESTS),
        Entry("Pictures"),
    ]
    caption = f"Higher is better, and noise scores 0. {_extent(analysis, recommendation)}"
    return Table(name="verdict-scores", header=header, rows=rows, caption=caption)


def _still_holds(recommendation: Recommendation, varied: Recommendation) -> str:
    best = next(iter(varied.statuses))
    if best in recommendation.having("recommended", "level"):
        return "Yes"
    if any(name in varied.statuses and name not in varied.out for name in recommendation.to_use):
        return "Not ruled out"
    return "No"


def holds(analysis: Analysis, neighbours: Neighbours) -> list[Block]:
    """Build "Does the verdict hold?", if the verdict names a method to use."""
    recommendation = analysis.recommendation
    if recommendation is None or not recommendation.to_use:
        return []
    rows = []
    answers = []
    for variation in variations.of_verdict(analysis, neighbours.analyses):
        varied = variation.outcome
        best = next(iter(varied.statuses))
        score = f"{words.number(varied.scores[best], 2)} on {words.plural(varied.pictures(best), 'picture')}"
        answer = _still_holds(recommendation, varied)
        answers.append(answer)
        rows.append(
            [
                Entry(variation.change, variation.kind),
                entries.method(best, note=score),
                Entry(answer, shade=1 if answer == "Yes" else 0),
            ]
        )
    to_use = words.methods(recommendation.to_use, "or")
    tally = (
        f"{to_use} scores highest in {answers.count('Yes')} of these {len(rows)} variations, and is clearly beaten in "
        f"{answers.count('No') or 'none'}."
    )
    table = Table(
        name="variations",
        header=entries.headings("What changes", "Highest score", f"Still {to_use}?"),
        rows=rows,
        caption=words.paragraph(tally, wording.withheld(neighbours)),
    )
    return [Section("Does the verdict hold?", [table])]


def across(analyses: Sequence[Analysis]) -> Table:
    rows = []
    for analysis in analyses:
        recommendation = analysis.recommendation
        if recommendation:
            study = Entry(names.of_study(analysis.study), wording.accuracy(analysis))
            verdict = Entry(advice.headline(recommendation), words.plural(recommendation.confirmed, "picture"))
            rows.append([study, verdict])
    return Table(
        name="verdicts",
        header=entries.headings("Study", "Verdict"),
        rows=rows,
        caption="A verdict holds for one dataset and one classifier.",
        prose=True,
    )
