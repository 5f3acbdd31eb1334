"""The check for classes or splits whose files came from different sources."""

from collections.abc import Iterable

from precompute.pipeline.stage import Task
from precompute.preparation.subject import Subject
from precompute.stages.data_check import CheckStage
from xaicore.checks import sources
from xaicore.checks.examples import Illustrator
from xaicore.records.checks import Sources


class SourcesStage(CheckStage):
    activity = "Comparing the files of the classes"
    kind = "sources"

    def check(self, subject: Subject) -> Iterable[Iterable[Task]]:
        dataset = subject.dataset
        has_files = any(facts.format for facts in dataset.facts.values())
        found = sources.find(dataset, subject.classifier.classes) if has_files else []
        illustrator = Illustrator(dataset, subject.classifier)
        examples = {each.giveaway.address: illustrator.of_source(each) for each in found}
        self.keep(subject, Sources(giveaways=[each.giveaway for each in found], has_files=has_files), examples=examples)
        return ()
