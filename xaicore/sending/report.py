"""The findings as one HTML file that needs nothing else."""

from collections.abc import Sequence
from datetime import date

from xaicore import catalog, words
from xaicore.content import Block, Document, Finding, FromImages, Link, Section, Text, html
from xaicore.errors import UserError
from xaicore.findings import (
    audit,
    checks,
    composites,
    cues,
    first_page,
    gallery,
    glossary,
    names,
    qualities,
    repair,
    scorecard,
    verdict,
    wording,
)
from xaicore.findings.view import USUAL, Featured, View
from xaicore.records import StoredStudy
from xaicore.store.reader import SHIPPED, Results
from xaicore.verdict import commands, coverage, fitness
from xaicore.verdict.analysis import Analysis, Weights, analyse
from xaicore.verdict.audits import Audit, model_groups
from xaicore.verdict.variations import Neighbours, neighbours

_VERDICT_TITLE = "Which explanation can be trusted?"
_AUDIT_TITLE = "Is the model fit to ship?"
_MOST_CLASSES = 20
"""An audit, and the examples of the first study, show up to so many classes."""
_EXAMPLES_OF_FURTHER_STUDIES = 2


def render(
    results: Results,
    studies: Sequence[StoredStudy],
    weights: Weights,
    *,
    only: Sequence[str] | None = None,
    featured: Featured = USUAL.featured,
    title: str = "",
    note: str = "",
    images: bool = True,
) -> str:
    """Report on these studies and the audits of their classifiers. The first study gets the most room."""
    groups = model_groups(results, [study.classifier.id for study in studies], images)
    scored = {study.id for study in results.studies(scored=True)}
    analyses = [analyse(results, study, only) for study in studies if study.id in scored]
    if not analyses and not groups:
        raise UserError("This results file has no scores to report yet. Compute some with 'xaibench run'.")

    opening = []
    if note.strip():
        opening.append(Text(note.strip(), "warning"))
    if not images:
        opening.append(
            Text("This report was saved without the images. Any picture in it is a generated scene.", "note")
        )

    chapters = [chapter for group in groups for chapter in _model_group(results, group)]
    closing: list[Block] = []
    if analyses:
        view = View(weights=weights, featured=featured)
        introduction = _introduction(only)
        if groups:
            introduction = [Section(_VERDICT_TITLE, introduction, level=1)]
        chapters.append([*introduction, _first_study(results, analyses, view, only)])
        chapters += [[_further_study(results, analysis, view)] for analysis in analyses[1:]]
        closing += _reference(analyses)
    closing.append(_signature())

    usual_title = _AUDIT_TITLE if groups else _VERDICT_TITLE
    document = Document(title=title.strip() or usual_title, opening=opening, chapters=chapters, closing=closing)
    return html.document(document, with_images=images)


def _signature() -> Text:
    return Text(f"Written by XAI Bench on {date.today().isoformat()}.", "note")


def of_unchecked(models: Sequence[str]) -> bytes:
    """Stand in for a check whose budget ran out before it began."""
    finding = Finding(
        headline=fitness.HEADLINES["incomplete"].format(words.joined(models)),
        sentences=[
            "The time ran out before any test was run.",
            "Next step: Run the same command with a longer budget.",
        ],
        tone="caution",
    )
    document = Document(title=_AUDIT_TITLE, chapters=[[finding]], closing=[_signature()])
    return html.document(document).encode(errors="replace")


def _model_group(results: Results, group: Sequence[Audit]) -> list[list[Block]]:
    """Return chapters. Each model's first page comes before any tables, and that of the one to prefer first of all."""
    if len(group) == 1:
        return [first_page.blocks(results, group[0]), [Section("In detail", _audit(results, group[0]), level=2)]]
    best = fitness.preferred(group)
    first, *others = (first_page.blocks(results, model) for model in sorted(group, key=lambda model: model is not best))
    details = [Section(f"{model.name} in detail", _audit(results, model), level=2) for model in group]
    comparison = Section("The models side by side", audit.comparison(results, group), level=2)
    return [[first_page.choice(group), *first], *others, [comparison, *details]]


def _audit(results: Results, model: Audit) -> list[Block]:
    blocks: list[Block] = [
        *first_page.further_concerns(results, model),
        *repair.in_full(results, model),
        Section("Every class", [audit.classes(model)]),
        *checks.mistakes(results, model),
        *checks.data(model),
        Section("Shortcuts", [Text(audit.INTRODUCTION), Text(words.paragraph(*coverage.method(model)))]),
    ]
    for audited in model.doubtful_first[:_MOST_CLASSES]:
        class_name = model.classifier.classes[audited.label]
        blocks.append(Section(class_name, cues.of_class(results, model, audited.label, shortened=True)))
    if len(model.classes) > _MOST_CLASSES:
        blocks.append(Text(f"Only the {_MOST_CLASSES} most doubtful classes are shown in full.", "note"))
    return blocks


def _introduction(only: Sequence[str] | None) -> list[Block]:
    sentences = f"{verdict.INTRODUCTION} The glossary explains each method and term."
    blocks: list[Block] = [Text(sentences, link=Link("glossary", "#glossary"))]
    if only:
        blocks.append(Text(f"Only these methods are judged here: {words.methods(only)}."))
    return blocks


def _neighbours(results: Results, analyses: Sequence[Analysis], only: Sequence[str] | None) -> Neighbours:
    """Return what the first study is compared with. A study that is not sent is named only if it is a shipped one."""
    sent = {analysis.study.id: analysis for analysis in analyses}
    is_public = results.path.resolve() == SHIPPED.resolve()
    named = []
    withheld = []
    for study in neighbours(analyses[0].study, results.studies(scored=True)):
        if study.id in sent:
            named.append(sent[study.id])
        elif is_public:
            named.append(analyse(results, study, only))
        else:
            withheld.append(study)
    return Neighbours(analyses=named, withheld=withheld)


def _first_study(results: Results, analyses: Sequence[Analysis], view: View, only: Sequence[str] | None) -> Section:
    analysis = analyses[0]
    others = _neighbours(results, analyses, only)
    blocks = _verdict(analysis, view, composites.picture_of_the_test(results, analysis))
    blocks += verdict.holds(analysis, others)
    if len(analyses) > 1:
        tables = [verdict.across(analyses), scorecard.across(analyses, view)]
        blocks.append(Section("All studies at a glance", [table for table in tables if table.rows]))
    if analysis.weights():
        ranks = [Text(scorecard.INTRODUCTION), *_scorecard(analysis, view), *scorecard.holds(analysis, others, view)]
        blocks.append(Section(scorecard.TITLE, ranks))
    blocks += _own_metrics(analysis)
    blocks.append(gallery.examples(results, analysis, view, _MOST_CLASSES))
    return Section(names.of_study(analysis.study), blocks, level=2)


def _further_study(results: Results, analysis: Analysis, view: View) -> Section:
    blocks = _verdict(analysis, view, composites.picture_of_the_test(results, analysis, illustrated=False))
    if analysis.weights():
        blocks.append(Section(scorecard.TITLE, _scorecard(analysis, view)))
    blocks += _own_metrics(analysis)
    blocks.append(gallery.examples(results, analysis, view, _EXAMPLES_OF_FURTHER_STUDIES))
    return Section(names.of_study(analysis.study), blocks, level=2)


def _verdict(analysis: Analysis, view: View, picture: Sequence[Block]) -> list[Block]:
    blocks: list[Block] = [Text(wording.subject(analysis), "note"), verdict.finding(analysis, view, picture)]
    if analysis.recommendation is None:
        # The whole command names the files of the dataset and the model.
        how_to_add = FromImages(
            analysis.study.classifier,
            make=lambda: [verdict.how_to_add(commands.to_add_verdict(analysis.study))],
            instead=lambda: [verdict.how_to_add(["xaibench run … --metrics cause removal"])],
        )
        blocks.append(how_to_add)
    return blocks


def _scorecard(analysis: Analysis, view: View) -> list[Block]:
    return [scorecard.finding(analysis, view), qualities.scores(analysis, catalog.RANKED)]


def _own_metrics(analysis: Analysis) -> list[Block]:
    own = [metric for metric in analysis.compared if metric not in catalog.METRICS]
    if not own:
        return []
    return [Section(qualities.FURTHER_TITLE, [qualities.scores(analysis, own, name="further-scores")])]


def _reference(analyses: Sequence[Analysis]) -> list[Block]:
    """Explain the methods and the metrics that the report shows, and no others."""
    methods = {method for analysis in analyses for method in analysis.scores.methods}
    computed = {metric for analysis in analyses for metric in analysis.scores.metrics}
    never_shown = set(catalog.METRICS) - {*catalog.TESTS, *catalog.RANKED}
    tables = [
        glossary.words(),
        glossary.methods(catalog.in_order(methods)),
        glossary.metrics(catalog.metrics_in_order(computed - never_shown)),
    ]
    provenance = glossary.provenance([analysis.study for analysis in analyses])
    return [
        Section("Glossary", [table for table in tables if table.rows], level=2, anchor="glossary"),
        Section("Where these results come from", [provenance], level=2),
    ]
