"""Which method makes an audit's maps."""

from dataclasses import replace

from precompute.pipeline.stage import Context
from precompute.preparation.studies import OpenStudy
from precompute.preparation.subject import Subject
from xaicore import catalog
from xaicore.models.identity import is_same
from xaicore.records import Classifier, StoredStudy
from xaicore.stats.recommendation import recommend


def study_for_maps(context: Context, subject: Subject) -> tuple[OpenStudy, str]:
    """Return the trusted method with the study of its verdict, or else with a quick one."""
    stored, method = trusted_method(context, subject)
    if stored:
        return context.existing_study(subject, stored), method
    return context.study(subject, replace(subject.request, preset="quick")), method


def trusted_method(context: Context, subject: Subject) -> tuple[StoredStudy | None, str]:
    """Return the method that a verdict on this model recommends, or else LIME.

    The study is the verdict's, if it is the subject's own and so holds the settings that were tested.
    """
    results = context.writer.read
    method = "lime"
    for stored in results.studies(scored=True):
        is_its_own = stored.classifier.id == subject.classifier.id
        if not is_its_own and not _is_under_another_name(context, subject, stored.classifier):
            continue
        found = recommend(results.score_array(stored))
        usable = [name for name in (found.to_use if found else ()) if catalog.method(name).role != "own"]
        if usable and is_its_own:
            return stored, usable[0]
        if usable:
            method = catalog.family(usable[0])
    return None, method


def _is_under_another_name(context: Context, subject: Subject, other: Classifier) -> bool:
    mine = subject.classifier
    renamed = replace(other, id=mine.id, model=mine.model, namesake=mine.namesake)
    if mine.trained or renamed != mine:
        return False
    return is_same(subject.model, other, context.writer.read, watch=context.watch)
