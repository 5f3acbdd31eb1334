"""The terminal, the report and the CSV files state the same advice and figures, for every shipped study."""

import html
import io
import re
import subprocess
import sys

import pandas as pd
import pytest

from precompute.outcome import Verdict
from xaicore import catalog
from xaicore.content import Table, leaves, spreadsheet, text
from xaicore.findings import scorecard, verdict
from xaicore.sending import report
from xaicore.store.reader import SHIPPED, Results
from xaicore.verdict.analysis import analyse

with Results(SHIPPED) as shipped:
    STUDIES = {study.address: study for study in shipped.studies(scored=True)}


def number(written):
    return float(written.replace("−", "-"))


def rows_in_report(page, name):
    """Return each row's first text, with the texts of its other entries. A note follows its text in brackets."""
    body = re.search(rf'data-name="{name}">.*?<tbody>(.*?)</tbody>', page)[1]
    body = body.replace("<small>", " (").replace("</small>", ")")
    rows = [re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row) for row in body.split("</tr>")[:-1]]
    rows = [[html.unescape(re.sub("<.*?>", "", entry)) for entry in row] for row in rows]
    return {first: others for first, *others in rows}


def rows_in_terminal(printed, count):
    lines = printed.splitlines()
    start = next(at for at, line in enumerate(lines) if line.startswith("Method  ")) + 1
    rows = [re.split(" {2,}", line) for line in lines[start : start + count]]
    return {re.sub(r"^\w+", lambda method: catalog.label(method[0]), first): others for first, *others in rows}


def stated_everywhere(finding, page):
    """Check the sentences and the table, and return the table's rows as they are shown, with its CSV."""
    printed = text.render([finding])
    for sentence in (finding.headline, *finding.sentences):
        assert sentence in printed
        assert sentence in html.unescape(page)
    tables = [block for block in leaves([finding]) if isinstance(block, Table)]
    if not tables:
        return {}, None
    (table,) = tables
    shown = rows_in_report(page, table.name)
    assert shown == rows_in_terminal(printed, len(table.rows))
    return shown, pd.read_csv(io.BytesIO(spreadsheet.render(table))).set_index("Method")


@pytest.mark.parametrize("address", STUDIES)
def test_the_terminal_the_report_and_the_csv_agree(address):
    study = STUDIES[address]
    with Results(SHIPPED) as results:
        analysis = analyse(results, study)
        page = report.render(results, [study], {}, images=False)
        stored = results.view("verdicts", [study.id]).dropna(subset="score")

    ranks, ranks_csv = stated_everywhere(scorecard.finding(analysis), page)
    assert [method.removesuffix(" (outdated)") for method in ranks] == list(ranks_csv.index)
    for shown, (_, saved) in zip(ranks.values(), ranks_csv.iterrows(), strict=True):
        assert number(shown[0]) == pytest.approx(saved.Overall, abs=0.0056)
        assert list(map(number, shown[1:])) == pytest.approx(list(saved.iloc[1 : len(shown)]), abs=0.051)

    finding = verdict.finding(analysis)
    scores, scores_csv = stated_everywhere(finding, page)
    assert bool(scores) == (not stored.empty)
    for row in stored.itertuples():
        method = catalog.label(row.method)
        advice, score, cause, removal, pictures = scores[method]
        saved = scores_csv.loc[method]
        assert (saved.Advice, saved.Status, saved.Pictures) == (advice, row.status, int(pictures))
        assert (advice == "Use") == (row.method in analysis.recommendation.to_use)
        assert (advice == "Avoid") == (row.method in analysis.recommendation.to_avoid)
        figures = [*map(number, re.findall(r"−?\d\.\d\d", score)), number(cause), number(removal)]
        columns = ["Score", "95% from", "95% to", "Finds a cause", "Predicts hiding"]
        assert figures == pytest.approx(list(saved[columns]), abs=0.0051)
        assert list(saved[columns[:3]]) == pytest.approx([row.score, row.low, row.high], abs=1e-4)


@pytest.mark.parametrize("file_is_there", [True, False])
def test_a_notebook_shows_the_same_and_needs_the_file_only_for_its_picture(tmp_path, file_is_there):
    with Results(SHIPPED) as results:
        analysis = analyse(results, STUDIES["planted/resnet18/quick"])
    outcome = Verdict(SHIPPED if file_is_there else tmp_path / "moved.duckdb", (analysis,))
    page = outcome._repr_html_()
    scores, _ = stated_everywhere(verdict.finding(analysis), page)
    assert scores == rows_in_terminal(repr(outcome), len(analysis.scores.methods))
    assert ("We pasted two pieces" in page) == file_is_there


def test_the_terminal_loads_nothing_of_the_pages():
    code = """
import sys
from precompute import summary
from xaicore.store.reader import SHIPPED, Results
from xaicore.verdict.analysis import analyse

with Results(SHIPPED) as results:
    summary.print_findings([analyse(results, results.studies(scored=True)[0])], [], SHIPPED)
print(sorted({"altair", "streamlit", "torch", "xaicore.ui"} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert re.search(r"^saliency +Avoid ", printed, re.MULTILINE)
    assert printed.splitlines()[-1] == "[]"
