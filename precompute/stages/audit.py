"""The audit: one task for each class, under all the models that see the same images alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from precompute.pipeline import estimate
from precompute.pipeline.stage import Context, Planned, Stage, Task
from precompute.preparation.studies import OpenStudy
from precompute.preparation.subject import Subject
from xaicore import catalog
from xaicore.audit import one_class
from xaicore.audit.selection import MAPPED, ClassImages, Selection
from xaicore.data.sample import Sample
from xaicore.errors import UserError
from xaicore.identity.seeds import identity
from xaicore.models.identity import is_same
from xaicore.models.model import Model
from xaicore.progress import Watch
from xaicore.records import Classifier, ResultRows
from xaicore.stats.recommendation import recommend
from xaicore.verdict.words import plural

_CLASSES_WITH_IMAGES = 30
"""So many classes keep some held-out images in the file, for a reader's own box."""


class _Member(NamedTuple):
    study: OpenStudy
    method: str

    @property
    def seconds_a_class(self) -> float:
        maps = estimate.cost_of_maps(self.method, self.study.stored.settings, MAPPED)
        cost = maps._replace(passes=maps.passes + one_class.PASSES_A_CLASS)
        return estimate.seconds(self.study.subject.model, cost)


@dataclass(eq=False)
class _Group:
    id: str
    members: list[_Member]
    selection: Selection
    missing: dict[str, int]
    """The classes to audit, each with its place in the order of all."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassTask(Task):
    shares_batches = False
    group: str
    briefs: list[one_class.Brief]
    images: ClassImages
    classes: int
    kept: list[Sample]
    """The held-out images that the file keeps."""

    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[object], None]) -> None:
        deliver(
            one_class.audit_class(models, self.briefs, self.images, group=self.group, classes=self.classes, watch=watch)
        )


class AuditStage(Stage):
    activity = "Auditing"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.classes = 0
        """The classes that have been stored."""
        comparable = defaultdict(list)
        for subject in context.subjects:
            of = subject.classifier
            comparable[of.dataset, of.preprocessor.framing, of.classes, of.trained].append(self._member(subject))
        self._groups = [self._group(members) for members in comparable.values()]

    def _member(self, subject: Subject) -> _Member:
        """Maps come from the method that a verdict on this model recommends, or else from a quick LIME."""
        results = self.context.writer.read
        method = "lime"
        for stored in results.studies(scored=True):
            is_its_own = stored.classifier.id == subject.classifier.id
            if not is_its_own and not self._is_under_another_name(subject, stored.classifier):
                continue
            found = recommend(results.score_array(stored))
            usable = [name for name in (found.to_use if found else ()) if catalog.method(name).role != "own"]
            if usable and is_its_own:
                return _Member(self.context.existing_study(subject, stored), usable[0])
            if usable:
                method = catalog.family(usable[0])
        return _Member(self.context.study(subject, replace(subject.request, preset="quick")), method)

    def _is_under_another_name(self, subject: Subject, other: Classifier) -> bool:
        mine = subject.classifier
        renamed = replace(other, id=mine.id, model=mine.model, namesake=mine.namesake)
        if mine.trained or renamed != mine:
            return False
        return is_same(subject.model, other, self.context.writer.read, watch=self.context.watch)

    def _group(self, members: list[_Member]) -> _Group:
        results = self.context.writer.read
        first = members[0].study.subject
        classifiers = [member.study.subject.classifier.id for member in members]
        key = identity(one_class.REVISION, sorted(zip(classifiers, (each.method for each in members), strict=True)))
        selection = Selection(first.dataset, first.classifier)
        if len(selection.classes) < 2:
            raise UserError(f"An audit needs test images of two classes, and {first.dataset.name} has them of one.")
        audited = results.audited()
        labels = {name: label for label, name in enumerate(first.classifier.classes)}
        done = {
            name
            for name in selection.classes
            if all(audited.get(classifier, {}).get(labels[name]) == key for classifier in classifiers)
        }
        order = []
        if len(done) < len(selection.classes):
            order = selection.doubtful_first(map(results.predicted, classifiers), key, self.context.watch)
        return _Group(key, members, selection, {name: place for place, name in enumerate(order) if name not in done})

    def planned(self, study: OpenStudy) -> Planned | None:
        for group in self._groups:
            for member in group.members:
                if member.study is study and group.missing:
                    classes = plural(len(group.selection.classes), "class", "classes")
                    what = f"The audit, with {catalog.label(member.method)}: {len(group.missing)} of {classes} to do"
                    return Planned(what, len(group.missing) * member.seconds_a_class)
        return None

    def rounds(self) -> Iterator[Iterable[Task]]:
        for group in self._groups:
            yield (self._task(group, name) for name in list(group.missing))

    def _task(self, group: _Group, name: str) -> ClassTask:
        place = group.missing.pop(name)
        images = group.selection.images(name)
        kept = min(2 * MAPPED, max(4, group.selection.most // 8)) if place < _CLASSES_WITH_IMAGES else 0
        return ClassTask(
            studies=tuple(member.study.id for member in group.members),
            seconds=sum(member.seconds_a_class for member in group.members),
            group=group.id,
            briefs=[self._brief(member, name) for member in group.members],
            images=images,
            classes=len(group.selection.classes),
            kept=images.held_out[:kept],
        )

    def _brief(self, member: _Member, name: str) -> one_class.Brief:
        subject = member.study.subject
        answered = zip(subject.dataset.test, self.context.writer.read.predicted(subject.classifier.id), strict=False)
        return one_class.Brief(
            method=member.method,
            settings=member.study.stored.settings,
            baselines=subject.baselines([member.method]),
            answers=Counter(answer for item, answer in answered if item.label == name and answer >= 0),
        )

    def store(self, task: ClassTask, results: list[list[one_class.ClassResult]]) -> None:
        writer = self.context.writer
        audits = {}
        for key, result in zip(task.studies, results[0], strict=True):
            subject = self.context.studies[key].subject
            positions = {item.name: position for position, item in enumerate(subject.dataset.test)}
            mapped = [sample for sample in task.images.searched if sample.name in result.maps]
            writer.add_images(subject.classifier.id, {positions[each.name]: each for each in (*mapped, *task.kept)})
            for image, row in result.maps.items():
                if not any(old.method == row.method and old.map is not None for old in writer.read.maps(key, image)):
                    writer.add(key, image, ResultRows(maps=[row], scores=[]))
            audits[subject.classifier] = result.audit
        writer.add_audits(audits)  # last, since this marks the class as done
        self.classes += 1
