"""The audit: one task for each model and class. Models that are compared then get each other's suspect cues."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from precompute.pipeline import estimate
from precompute.pipeline.stage import Context, Planned, Stage, Task
from precompute.preparation.studies import OpenStudy
from precompute.stages import acceptance
from precompute.stages.leaks import left_out_positions
from precompute.stages.trusted_method import study_for_maps
from xaicore import catalog
from xaicore.audit import interventions, one_class, second_opinion
from xaicore.audit.search import Borrowed
from xaicore.audit.selection import MAPPED, ClassImages, Selection
from xaicore.data.sample import Sample
from xaicore.errors import UserError
from xaicore.identity.seeds import identity
from xaicore.models.model import Model
from xaicore.progress import Watch
from xaicore.records import ClassAudit, Classifier, CueResult, ResultRows
from xaicore.records.audits import REVISION
from xaicore.words import plural

_CLASSES_WITH_IMAGES = 30
"""So many classes keep some held-out images in the file, for a reader's own box."""
_SECONDS_BESIDE_THE_MODEL = 2.5
"""About what the search and the second opinion take for one class."""


@dataclass(eq=False)
class _Member:
    study: OpenStudy
    method: str
    selection: Selection = field(init=False)
    missing: list[str] = field(default_factory=list)
    """The classes to audit."""
    order: list[str] = field(default_factory=list)
    """All classes, the most doubtful first, if any is missing."""

    @property
    def classifier(self) -> Classifier:
        return self.study.subject.classifier

    @property
    def seconds_a_class(self) -> float:
        maps = estimate.cost_of_maps(self.method, self.study.stored.settings, MAPPED)
        cost = maps._replace(passes=maps.passes + one_class.PASSES_A_CLASS)
        return estimate.seconds(self.study.subject.model, cost) + _SECONDS_BESIDE_THE_MODEL


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassTask(Task):
    shares_batches = False
    brief: one_class.Brief
    images: ClassImages
    kept: list[Sample]
    """The held-out images that the file keeps."""

    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[one_class.ClassResult], None]) -> None:
        model, *general = models
        deliver(one_class.audit_class(model, next(iter(general), None), self.brief, self.images, watch))


class AuditStage(Stage):
    activity = "Auditing"

    def __init__(
        self, context: Context, accepted: Sequence[str] = (), on_fault: Callable[[Context], None] | None = None
    ) -> None:
        super().__init__(context)
        self._accepted = accepted
        self._on_fault = on_fault
        self.classes = 0
        """The audits of a class that have been stored."""
        comparable = defaultdict(list)
        for subject in context.subjects:
            of = subject.classifier
            comparable[of.dataset, of.classes, of.trained].append(_Member(*study_for_maps(context, subject)))
        self._groups = list(comparable.values())
        for group in self._groups:
            if len({item.label for item in group[0].study.subject.dataset.test}) < 2:
                dataset = group[0].classifier.dataset
                raise UserError(f"An audit needs test images of two classes, and {dataset} has them of one.")
        try:
            context.assistants["second opinion"] = second_opinion.load(context.device)
        except UserError as error:
            context.say(f"The audit goes on without its second opinion, and so cannot pass a model. {error}")
        for group in self._groups:
            self._register(group)
            for member in group:
                self._plan(member)

    def _stored(self, member: _Member) -> dict[str, ClassAudit]:
        audits = self.context.writer.read.audits(member.classifier.id)
        return {member.classifier.classes[audit.label]: audit for audit in audits}

    def _is_current(self, audit: ClassAudit | None, leaked: int) -> bool:
        if audit is None or audit.revision < REVISION or audit.leaked != leaked:
            return False
        worth_another_try = {"answers", "maps", "second opinion"} if self.context.assistants else {"answers", "maps"}
        return not any(gap.kind in worth_another_try for gap in audit.gaps)

    def _register(self, group: list[_Member]) -> None:
        writer = self.context.writer
        classifiers = [member.classifier.id for member in group]
        key = identity(sorted(classifiers))
        earlier = {writer.read.audited().get(classifier) for classifier in classifiers}
        # Models that were compared with others before stay so, when only some of them are audited again.
        writer.group_audits(classifiers, (earlier.pop() if len(earlier) == 1 else None) or key)

    def _plan(self, member: _Member) -> None:
        leaked = left_out_positions(self.context, member.study.subject)
        selection = member.selection = Selection(member.study.subject.dataset, member.classifier, leaked)
        stored = self._stored(member)
        member.missing = [
            name for name in selection.classes if not self._is_current(stored.get(name), len(selection.leaked[name]))
        ]

    def _put_in_order(self, member: _Member) -> None:
        if member.missing:
            predicted = self.context.writer.read.predicted(member.classifier.id)
            member.order = member.selection.doubtful_first(predicted, member.classifier.id, self.context.watch)
            member.missing.sort(key=member.order.index)

    def planned(self, study: OpenStudy) -> Planned | None:
        for member in (member for group in self._groups for member in group):
            if member.study is study and member.missing:
                classes = plural(len(member.selection.classes), "class", "classes")
                what = f"The audit, with {catalog.label(member.method)}: {len(member.missing)} of {classes} to do"
                return Planned(what, len(member.missing) * member.seconds_a_class)
        return None

    def rounds(self) -> Iterator[Iterable[Task]]:
        for group in self._groups:
            for member in group:
                self._plan(member)  # again, since the leaks are known by now
                self._put_in_order(member)
            yield self._missing_tasks(group)
            if len(group) > 1:
                yield (task for member in group for task in self._comparing_tasks(member, group))
        for name in self._accepted:
            acceptance.accept(self.context, name)

    def _missing_tasks(self, group: list[_Member]) -> Iterator[ClassTask]:
        """The models take turns, so that a budget is shared among them."""
        while any(member.missing for member in group):
            for member in group:
                if member.missing:
                    yield self._task(member, member.missing.pop(0))

    def _comparing_tasks(self, member: _Member, group: list[_Member]) -> Iterator[ClassTask]:
        """Audit a class again, with the other models' suspect cues, if this model has not been tested on them."""
        lent: dict[int, dict[str, tuple[_Member, CueResult]]] = defaultdict(dict)
        for other in group:
            for label, cue in self._cues_to_lend(other) if other is not member else ():
                lent[label].setdefault(cue.id, (other, cue))
        for name, audit in self._stored(member).items():
            tested = {cue.id for cue in audit.cues if cue.by_class}
            if lent[audit.label].keys() - tested:
                borrowed = [self._borrowed(member, audit.label, *each) for each in lent[audit.label].values()]
                yield self._task(member, name, borrowed)

    def _cues_to_lend(self, member: _Member) -> Iterator[tuple[int, CueResult]]:
        """A file that was exported without images does not hold its cues, and an object needs the second opinion."""
        held = self.context.writer.read.interventions_held(member.classifier.id)
        for audit in self._stored(member).values():
            for cue in audit.cues:
                can_be_tested = (audit.label, cue.id) in held and (cue.kind != "object" or self.context.assistants)
                if can_be_tested and not cue.is_borrowed and cue.shown_by == "flips":
                    yield audit.label, cue

    def _borrowed(self, member: _Member, label: int, lender: _Member, cue: CueResult) -> Borrowed:
        arrays = self.context.writer.read.intervention(lender.classifier.id, label, cue.id)
        return Borrowed(interventions.from_arrays(arrays, member.classifier.preprocessor.size), cue.level, cue.artefact)

    def _task(self, member: _Member, name: str, borrowed: Sequence[Borrowed] = ()) -> ClassTask:
        subject = member.study.subject
        images = member.selection.images(name)
        predicted = self.context.writer.read.predicted(subject.classifier.id)
        unseen = member.selection.unseen
        answered = [(unseen[position], answer) for position, answer in enumerate(predicted) if position in unseen]
        brief = one_class.Brief(
            method=member.method,
            settings=member.study.stored.settings,
            baselines=subject.baselines([member.method]),
            answers=Counter(answer for item, answer in answered if item.label == name and answer >= 0),
            classes=len(member.selection.classes),
            borrowed=borrowed,
        )
        kept = 0
        if name in member.order[:_CLASSES_WITH_IMAGES]:
            kept = min(2 * MAPPED, max(4, member.selection.most // 8))
        return ClassTask(
            studies=(member.study.id, *self.context.assistants),
            seconds=member.seconds_a_class,
            brief=brief,
            images=images,
            kept=images.held_out[:kept],
        )

    def store(self, task: ClassTask, results: list[one_class.ClassResult]) -> None:
        writer = self.context.writer
        study = task.studies[0]
        subject = self.context.studies[study].subject
        audit, maps = results[0]
        positions = {item.name: position for position, item in enumerate(subject.dataset.test)}
        mapped = [sample for sample in task.images.searched if sample.name in maps]
        writer.add_images(subject.classifier.id, {positions[each.name]: each for each in (*mapped, *task.kept)})
        for image, row in maps.items():
            if not any(old.method == row.method and old.map is not None for old in writer.read.maps(study, image)):
                writer.add(study, image, ResultRows(maps=[row], scores=[]))
        earlier = writer.read.cues_of_class(subject.classifier.id, audit.label)
        audit = acceptance.carried_over(audit, earlier)
        writer.add_audit(subject.classifier, audit)  # last, since this marks the class as done
        self.classes += 1
        if self._on_fault and any(cue.level == "fault" for cue in audit.cues):
            self._on_fault(self.context)
