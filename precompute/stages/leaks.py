"""The check for test images that the model has met in training."""

from collections.abc import Iterable

from precompute.pipeline.stage import Context, Task
from precompute.preparation.subject import Subject
from precompute.stages.data_check import CheckStage
from xaicore import catalog
from xaicore.checks.copies import of_dataset
from xaicore.checks.examples import Illustrator
from xaicore.checks.leaks import LeakSearch
from xaicore.checks.mistakes import Answered
from xaicore.records import check_words


def left_out_positions(context: Context, subject: Subject) -> frozenset[int]:
    leaks = context.writer.read.checks(subject.classifier.id).leaks
    return leaks.left_out if leaks else frozenset()


def answered(context: Context, subject: Subject) -> Answered:
    results, classifier = context.writer.read, subject.classifier
    leaks = results.checks(classifier.id).leaks
    leaked, left_out = (frozenset(leaks.positions), leaks.left_out) if leaks else ((), ())
    return Answered(subject.dataset.test, results.predicted(classifier.id), classifier.classes, leaked, left_out)


class LeaksStage(CheckStage):
    activity = "Looking for leaks"
    kind = "leaks"

    def check(self, subject: Subject) -> Iterable[Iterable[Task]]:
        dataset = subject.dataset
        families = of_dataset.families(dataset, self.context.progress)
        search = LeakSearch(dataset, families, has_our_head=subject.classifier.trained, repair=subject.used_by_repair)
        leaks = search.result(answered(self.context, subject).are_right, subject.classifier.classes)
        examples = {"leak": Illustrator(dataset, subject.classifier).of_leaks(search.leaked)}
        self.keep(subject, leaks, examples=examples, pairs=search.pairs())
        return ()


class LeaksOfARun(LeaksStage):
    """A run shows an accuracy too. A named dataset keeps its published split, so that figures can be compared."""

    def check(self, subject: Subject) -> Iterable[Iterable[Task]]:
        source = subject.dataset.source
        has_splits = subject.classifier.trained or any(item.split for item in source.items)
        if subject.used_by_repair.trained_on or (has_splits and source.name not in catalog.DATASETS):
            super().check(subject)
            leaks = self.context.writer.read.checks(subject.classifier.id).leaks
            if leaks and leaks.leaked:
                self.context.say(f"{check_words.leak(leaks)} The accuracy leaves them out.")
        return ()
