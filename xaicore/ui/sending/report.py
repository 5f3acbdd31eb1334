"""The findings as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from datetime import date
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from xaicore import catalog
from xaicore.errors import UserError
from xaicore.records import StoredStudy
from xaicore.store.clearance import Clearance, clearance
from xaicore.store.reader import Results
from xaicore.ui.content import audits, charts, composites, gallery, glossary, markup, tables, verdict_tables, wording
from xaicore.ui.content.featured import USUAL, best_first
from xaicore.verdict import advice, reliance, scorecard, words
from xaicore.verdict.analysis import Analysis, Weights, analyse, neighbours

TITLE = "Which explanation can be trusted?"
AUDIT_TITLE = "What does the model rely on?"
_CLASSES = 20
"""The most that an audit, or the first study's examples, show."""


def _encoded(chart: charts.Chart) -> str:
    """As an image, an SVG can run no script and load nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(charts.svg(chart).encode()).decode()


def _section(
    results: Results, analysis: Analysis, weights: Weights, images: bool, near: Sequence[Analysis] | None
) -> dict[str, Any]:
    """``near`` is given for the first study alone, which gets its variations too."""
    images = clearance(analysis.study.classifier, images) == Clearance.IMAGES
    told, found, ranking = advice.tell(analysis), analysis.recommendation, analysis.decide(weights)
    section: dict[str, Any] = {
        "name": wording.study_name(analysis.study),
        "subject": wording.subject(analysis),
        "verdict": markup.verdict(told.headline, told.sentences[:1] if found else told.sentences),
        "examples": [],
    }
    if found:
        section["chart"] = _encoded(charts.verdict(found))
        section["left_out"] = USUAL.left_out(found.statuses)
        section["points"] = markup.points(told.sentences[1:])
        section["tests"] = verdict_tables.scores(analysis, found).html()
        if near is not None or (images and results.composites_shown(analysis.study)):
            section["picture"] = composites.picture_of_the_test(results, analysis, images)
        if near is not None and found.to_use:
            section["holds"] = verdict_tables.holds(analysis, found, near).html()
    else:
        section["commands"] = advice.commands(analysis.study) if images else ["xaibench run … --metrics cause removal"]
    if analysis.weights():
        section["scorecard"] = markup.verdict(*scorecard.tell(analysis, weights), kind="scorecard")
        section["scores"] = tables.scores(analysis, catalog.RANKED).html()
    if own := [metric for metric in analysis.compared if metric not in catalog.METRICS]:
        section["own"] = tables.scores(analysis, own, name="further-scores").html()
    if ranking:
        section["radar"] = _encoded(charts.radar(analysis, ranking))
        section["ranks"] = tables.ranks(analysis, ranking).html()
        if near is not None and len(ranking.overall) > 1:
            section["first_place"] = tables.holds(analysis, ranking, weights, near).html()
    by_class: dict[int, str] = {}
    featured = set(USUAL.coloured(best_first(analysis)))
    for image, (label, _) in results.pictured(analysis.study.id).items():
        by_class.setdefault(label, image)
    for image in list(by_class.values())[: (2 if near is None else _CLASSES) * images]:
        shown = gallery.exhibit(results, analysis.study, image)
        if not shown.seeds:
            continue
        section["bare"] = shown.picture is None
        left_out = set(shown.of_seed(shown.seeds[0])) - featured
        parts = shown.original() + shown.heatmaps(shown.seeds[0], without=left_out)
        section["examples"].append((shown.answer(shown.seeds[0]), markup.figures(parts, "small")))
    return section


def _audits(results: Results, group: Sequence[reliance.Audit], images: bool) -> dict[str, Any]:
    views = [audits.AuditView(results, each, clearance(each.classifier, images) == Clearance.IMAGES) for each in group]

    def details(view: audits.AuditView, label: int) -> tuple[str, Markup]:
        each = view.of_class(label)
        cues = [cue for at, cue in enumerate(each.cues) if cue.moves or cue.by_class or at < 2]
        bands = view.bands(each)
        return view.audit.classifier.classes[label], audits.figures_of(cues, "cues").html() + view.heatmap(each) + (
            bands.html() if bands else ""
        )

    return {
        "comparison": audits.comparison(views) if len(views) > 1 else None,
        "models": [
            {
                "name": wording.classifier_name(view.audit.classifier),
                "opening": view.opening(),
                "table": view.classes().html(),
                "classes": [details(view, each.label) for each in view.audit.doubtful_first[:_CLASSES]],
                "more": len(view.audit.classes) > _CLASSES,
            }
            for view in views
        ],
    }


def render(
    results: Results,
    studies: Sequence[StoredStudy],
    weights: Weights,
    only: Sequence[str] | None = None,
    title: str = "",
    note: str = "",
    images: bool = True,
) -> str:
    model_groups = reliance.model_groups(results, [study.classifier.id for study in studies])
    scored = {study.id for study in results.studies(scored=True)}
    studies = [study for study in studies if study.id in scored]
    if not (studies or model_groups):
        raise UserError("This results file has no scores to report yet. Compute some with 'xaibench run'.")
    analyses = [analyse(results, study, only) for study in studies]
    near = [analyses[studies.index(study)] for study in neighbours(studies[0], studies)] if studies else []
    verdicts, ranks = verdict_tables.across(analyses), tables.across(analyses, weights)
    return (
        Environment(autoescape=True)
        .from_string(markup.asset("report.html"))
        .render(
            title=title.strip() or (AUDIT_TITLE if model_groups else TITLE),
            audits=[_audits(results, group, images) for group in model_groups],
            how=audits.HOW,
            most=_CLASSES,
            note=note.strip(),
            today=date.today().isoformat(),
            style=Markup(markup.asset("style.css")),
            introduction=wording.INTRODUCTION,
            bare=not images,
            only=only and words.methods(only),
            sections=[_section(results, a, weights, images, None if at else near) for at, a in enumerate(analyses)],
            across=[table.html() for table in (verdicts, ranks) if table.rows and len(analyses) > 1],
            chart_note=wording.VERDICT_CHART,
            scorecard=wording.SCORECARD,
            legend=markup.legend(),
            methods=glossary.methods(catalog.in_order({name for a in analyses for name in a.scores.methods})).html(),
            metrics=glossary.metrics((*catalog.TESTS, *catalog.RANKED)).html(),
            words=glossary.words().html(),
            provenance=glossary.provenance(studies).html(),
        )
    )
