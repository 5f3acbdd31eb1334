"""After the audit: going through all images, training images too, for those that carry a suspect cue."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from precompute.pipeline.stage import Stage, Task
from precompute.preparation.studies import OpenStudy
from xaicore.audit import carriers, interventions
from xaicore.audit.carriers import Sought
from xaicore.audit.examiner import Examiner
from xaicore.audit.second_opinion import Describer
from xaicore.data.dataset import Dataset
from xaicore.data.sample import Sample
from xaicore.data.source import Item
from xaicore.data.survey import each
from xaicore.models.model import Model
from xaicore.progress import Watch

_VALUES_A_PART = 16 << 20
_IMAGES_A_PART = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class CarriersTask(Task):
    """One part of the dataset."""

    shares_batches = False
    part: int
    parts: int
    cues: list[Sought]
    samples: list[Sample]

    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[list[list[str]]], None]) -> None:
        model, *general = models
        describer = Describer(general[0], model.preprocessor.display, watch) if general else None
        deliver(carriers.names(self.cues, self.samples, Examiner(model, watch), describer))


class CarriersStage(Stage):
    activity = "Listing the images that carry a cue"

    def rounds(self) -> Iterator[Iterable[Task]]:
        one_for_each_model = {study.subject: study for study in self.context.studies.values()}
        for study in one_for_each_model.values():
            yield self._tasks(study)

    def _tasks(self, study: OpenStudy) -> Iterator[CarriersTask]:
        subject, results = study.subject, self.context.writer.read
        classifier, dataset = subject.classifier, subject.dataset
        items = sorted([*dataset.test, *dataset.train], key=lambda item: item.name)
        step = max(1, min(_IMAGES_A_PART, _VALUES_A_PART // classifier.preprocessor.values_per_image))
        parts = math.ceil(len(items) / step)
        listed = results.parts_listed(classifier.id)
        held = results.interventions_held(classifier.id)
        unfinished = [key for key in held if len(listed.get(key, ())) < parts]
        cues = {
            key: interventions.from_arrays(results.intervention(classifier.id, *key), classifier.preprocessor.size)
            for key in unfinished
        }
        if not self.context.assistants:
            cues = {key: cue for key, cue in cues.items() if cue.kind != "object"}
        for part in range(parts):
            missing = [Sought(key[0], cue, len(held)) for key, cue in cues.items() if part not in listed.get(key, ())]
            if missing:
                self.context.progress(self.activity, part, parts)
                samples = self._read(study, items[part * step : (part + 1) * step], missing)
                models = (study.id, *self.context.assistants)
                yield CarriersTask(studies=models, seconds=0, part=part, parts=parts, cues=missing, samples=samples)

    def _read(self, study: OpenStudy, items: list[Item], cues: list[Sought]) -> list[Sample]:
        classifier = study.subject.classifier
        labels = {name: label for label, name in enumerate(classifier.classes)}
        sought = [item for item in items if any(cue.is_in_class(labels[item.label]) for cue in cues)]
        framing = classifier.preprocessor.framing
        return list(each(lambda item: study.subject.dataset.sample(item, framing, classifier.classes), sought))

    def store(self, task: CarriersTask, results: list[list[list[str]]]) -> None:
        subject = self.context.studies[task.studies[0]].subject
        found = {
            (label, cue.id): _with_duplicates(names, subject.dataset)
            for (label, cue, _), names in zip(task.cues, results[0], strict=True)
        }
        self.context.writer.add_carriers(subject.classifier.id, found, task.part, task.parts)


def _with_duplicates(names: list[str], dataset: Dataset) -> list[str]:
    """Add the files that hold the same pixels. The audit leaves those out, but they carry the cue too."""
    return sorted(copy for name in names for copy in dataset.copies_of(name))
