"""The findings that a run prints."""

from collections.abc import Collection, Sequence
from pathlib import Path

from precompute.console import say
from xaicore.content import text
from xaicore.findings import scorecard
from xaicore.findings.verdict import finding as verdict_finding
from xaicore.findings.verdict import how_to_add
from xaicore.verdict import commands
from xaicore.verdict.analysis import Analysis


def verdict(analysis: Analysis) -> str:
    return text.render([verdict_finding(analysis)])


def print_findings(analyses: Sequence[Analysis], announced: Collection[str], results: Path) -> None:
    """End on each study's verdict. One that was announced before the scorecard is only recalled."""
    for analysis in analyses:
        study = analysis.study
        if analysis.compared:
            say(f"\n{text.render([scorecard.finding(analysis)])}")
        if study.id in announced:
            if analysis.compared:
                say(f"\n{text.headline(verdict_finding(analysis))}")
        elif not analysis.scores.images:
            say(f"\n{study.address}: accuracy {analysis.accuracy.in_full}")
        else:
            say(f"\n{verdict(analysis)}")
            if analysis.recommendation is None:
                say(text.render([how_to_add(commands.to_add_verdict(study, str(results)))]))
