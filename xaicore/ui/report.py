"""The findings as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from datetime import date
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from xaicore import catalog, verdict
from xaicore.errors import UserError
from xaicore.records import StoredStudy
from xaicore.store.reader import Results
from xaicore.ui import charts, gallery, glossary, markup, tables, wording
from xaicore.verdict import Analysis, Weights

TITLE = "Which explanation can be trusted?"
_EXAMPLES = 2


def _section(results: Results, analysis: Analysis, weights: Weights, images: bool) -> dict[str, Any]:
    told, standing = verdict.tell(analysis, weights), analysis.decide(weights)
    section: dict[str, Any] = {
        "name": wording.study_name(analysis.study),
        "subject": wording.subject(analysis),
        "verdict": markup.verdict(told.headline, told.sentences),
        "scores": tables.scores(analysis, catalog.RANKED).html(),
        "examples": [],
    }
    if standing:
        # As an image, an SVG can run no script and load nothing.
        section["radar"] = base64.b64encode(charts.svg(charts.radar(analysis, standing)).encode()).decode()
        section["ranks"] = tables.ranks(analysis, standing).html()
    for image in list(results.pictured(analysis.study.id))[:_EXAMPLES]:
        shown = gallery.exhibit(results, analysis.study, image, images=images)
        if not shown.seeds:
            continue
        section["bare"] = shown.picture is None
        parts = shown.original() + shown.heatmaps(shown.seeds[0], only=analysis.ranked)
        section["examples"].append((shown.answer(shown.seeds[0]), markup.figures(parts, "small")))
    return section


def render(
    results: Results,
    studies: Sequence[StoredStudy],
    weights: Weights,
    only: Sequence[str] | None = None,
    title: str = "",
    note: str = "",
    images: bool = True,
) -> str:
    if not studies:
        raise UserError("This results file has no scores to report yet. Compute some with 'xaibench run'.")
    analyses = [verdict.analyse(results, study, only) for study in studies]
    holds = None
    if (standing := analyses[0].decide(weights)) and len(standing.overall) > 1:
        near = [analyses[studies.index(study)] for study in verdict.neighbours(studies[0], studies)]
        holds = tables.holds(analyses[0], standing, weights, near).html()
    return (
        Environment(autoescape=True)
        .from_string(markup.asset("report.html"))
        .render(
            title=title.strip() or TITLE,
            note=note.strip(),
            today=date.today().isoformat(),
            style=Markup(markup.asset("style.css")),
            introduction=wording.INTRODUCTION,
            only=only and verdict.joined(map(catalog.label, only)),
            sections=[_section(results, analysis, weights, images) for analysis in analyses],
            holds=holds,
            across=tables.across(analyses, weights).html() if len(analyses) > 1 else None,
            legend=markup.legend(),
            methods=glossary.methods(catalog.in_order({name for a in analyses for name in a.methods})).html(),
            metrics=glossary.metrics(catalog.RANKED).html(),
            words=glossary.words().html(),
            provenance=glossary.provenance(studies).html(),
        )
    )
