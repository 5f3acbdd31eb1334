"""Whether a model is fit to ship, on one page: the outcome, its reasons, the worst mistakes, and what to do."""

from collections.abc import Mapping, Sequence
from functools import partial

from xaicore.content import Block, Columns, Finding, FromImages, Text, text
from xaicore.content.blocks import Tone
from xaicore.findings import checks, cues, repair
from xaicore.records import Outcome
from xaicore.records.audits import OUTCOMES
from xaicore.records.checks import WORST_MISTAKES
from xaicore.records.concerns import Concern
from xaicore.stats.recommendation import Recommendation
from xaicore.store.reader import Results
from xaicore.verdict import advice, coverage, fitness, reliance, repairs
from xaicore.verdict.analysis import verdict_on
from xaicore.verdict.audits import Audit, Suspect
from xaicore.words import joined, paragraph, plural

TONES: dict[Outcome, Tone] = {"fails": "alarm", "doubtful": "caution", "incomplete": "caution", "passes": "advice"}
_MOST_REASONS = 3
_MISTAKES_SHOWN = 4
_MOST_FURTHER = 8
_LEVELS = {"fault": "Fault", "doubt": "Doubt"}


def reasons(audit: Audit) -> list[Concern]:
    """Choose the gravest concern of each kind, and then the next ones."""
    firsts = list({concern.kind: concern for concern in reversed(audit.concerns)}.values())
    chosen = sorted(audit.concerns, key=lambda concern: concern not in firsts)[:_MOST_REASONS]
    return [concern for concern in audit.concerns if concern in chosen]


def _others(audit: Audit) -> list[Concern]:
    shown = reasons(audit)
    return [concern for concern in audit.concerns if concern not in shown]


def _row(headline: str, sentences: Sequence[str], pictures: FromImages | None = None) -> Columns:
    words = Finding(headline=headline, sentences=sentences, tone="aside")
    return Columns([[words], [pictures] if pictures else []], widths=(1.05, 0.95))


def _lists(sentences: Mapping[str, Sequence[str]], widths: tuple[float, float]) -> list[Block]:
    """Put the lists that are not empty side by side, each under its heading."""
    findings = [Finding(headline=heading, sentences=said, tone="list") for heading, said in sentences.items() if said]
    return [Columns([[finding] for finding in findings], widths=widths[: len(findings)])] if findings else []


def _reason(results: Results, audit: Audit, concern: Concern, *more: str) -> Columns:
    headline = f"{_LEVELS[concern.level]}: {fitness.title(audit, concern)}"
    if concern.topic == "cue" and concern.cue and concern.label is not None:
        suspect = Suspect(concern.label, concern.cue)
        sentences = [concern.sentence, reliance.support(audit, suspect)]
        pictures = FromImages(audit.classifier, partial(cues.in_brief, results, audit, suspect))
    else:
        sentences = [concern.sentence]
        pictures = checks.pictures(results, audit, concern.examples or WORST_MISTAKES, slice(4))
    return _row(headline, [paragraph(*sentences, *more)], pictures)


def _repair(results: Results, audit: Audit) -> list[Block]:
    if audit.checks.repair is None:
        return []
    effects = [repairs.effect(audit, change) for change in audit.checks.repair.changes[:_MOST_REASONS]]
    pictures = checks.pictures(results, audit, "repair 0", slice(3), note=repair.MAPS)
    return [_row(repairs.headline(audit), [*effects, *repairs.shortfalls(audit)], pictures)]


def _mistakes(results: Results, audit: Audit) -> list[Block]:
    if not audit.checks.mistakes or not audit.checks.mistakes.worst:
        return []
    sentence = checks.worst_mistakes(audit, _MISTAKES_SHOWN)
    note = checks.about_maps(audit.checks.mistakes)
    heatmaps = checks.pictures(results, audit, WORST_MISTAKES, slice(1, 2 * _MISTAKES_SHOWN, 2), note=note)
    return [_row("Its worst mistakes", [sentence], heatmaps)]


def _heatmap_advice(verdict: Recommendation | None) -> str:
    if verdict is None:
        return "No heatmap method has yet been shown to tell the truth about this model. “xaibench check” tests them."
    return f"A heatmap shows what drove an answer. We tested the methods that draw one. {advice.headline(verdict)}"


def _remarks(audit: Audit) -> list[str]:
    remarks = [checks.small_leak(audit)]
    others = _others(audit)
    remarks += [f"{_LEVELS[each.level]}: {fitness.title(audit, each)}" for each in others[:_MOST_REASONS]]
    if len(others) > _MOST_REASONS:
        remarks.append(f"{plural(len(others) - _MOST_REASONS, 'more fault or doubt', 'more faults and doubts')}.")
    if audit.checks.leaks and audit.checks.leaks.repaired_on:
        images = plural(len(audit.checks.leaks.repaired_on), "test image was", "test images were")
        remarks.append(f"{images} used to repair this model, so no figure here counts them.")
    remarks.append(checks.conflicts(audit.checks.leaks))
    if audit.accepted:
        remarks.append(f"Accepted by a person as harmless: {joined(each.address for each in audit.accepted)}.")
    return [remark for remark in remarks if remark]


def blocks(results: Results, audit: Audit) -> list[Block]:
    shown = reasons(audit)
    outcome = Finding(
        headline=fitness.headline(audit),
        sentences=[fitness.accuracy(audit), f"Next step: {fitness.next_step(audit)}"],
        tone=TONES[audit.outcome],
    )
    page: list[Block] = [Text(fitness.subject(audit), "note"), outcome, *_repair(results, audit)]
    page += [_reason(results, audit, concern) for concern in shown]
    unchecked = [*coverage.untested(audit), *(() if shown else coverage.not_checked(audit))]
    page += _lists(
        {"Also worth knowing": _remarks(audit), "What was not checked": unchecked},
        widths=(1.3, 0.7) if shown else (0.7, 1.3),
    )
    page += _mistakes(results, audit)

    closing = {
        "Which heatmap to use": [_heatmap_advice(verdict_on(results, audit.classifier))],
        "After the next step": list(dict.fromkeys(fitness.step(audit, concern) for concern in shown[1:])),
    }
    return [*page, *_lists(closing, widths=(0.7, 1.3))]


def further_concerns(results: Results, audit: Audit) -> list[Block]:
    """Build the concerns that the first page has no room for, each with what to do."""
    others = _others(audit)
    shown: list[Block] = [_reason(results, audit, each, fitness.step(audit, each)) for each in others[:_MOST_FURTHER]]
    if len(others) > _MOST_FURTHER:
        rest = plural(len(others) - _MOST_FURTHER, "more fault or doubt is", "more faults and doubts are")
        shown.append(Text(f"{rest} in the results file's view “findings”.", "note"))
    return shown


def choice(group: Sequence[Audit]) -> Finding:
    """Build which of several models to prefer."""
    gravest = min((audit.outcome for audit in group), key=OUTCOMES.index)
    return Finding(
        headline=fitness.which_to_prefer(group), tone="advice" if fitness.preferred(group) else TONES[gravest]
    )


def announcement(audit: Audit) -> str:
    """Return the outcome in one line, for a terminal."""
    return paragraph(fitness.headline(audit), *(fitness.title(audit, concern) for concern in audit.concerns[:1]))


def as_text(results: Results, audit: Audit) -> str:
    extent = Finding(headline="How shortcuts were sought", sentences=coverage.method(audit))
    every = [*blocks(results, audit), *further_concerns(results, audit), *([extent] if extent.sentences else [])]
    return "\n\n".join(text.render([block]) for block in every)
