"""The two stages of a repair: training the cues away, and then measuring what that changed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from precompute.pipeline.stage import Context, Stage, Task
from precompute.preparation.subject import Subject
from precompute.stages.leaks import left_out_positions
from xaicore import config
from xaicore.audit import interventions
from xaicore.audit.examiner import Examiner
from xaicore.audit.pictures import Picture
from xaicore.audit.second_opinion import Describer
from xaicore.audit.selection import Selection
from xaicore.checks.copies import of_dataset
from xaicore.config import cache_folder
from xaicore.data.source import Item
from xaicore.data.survey import each
from xaicore.engine.copying import copy_module
from xaicore.engine.logits import Logits
from xaicore.errors import UserError, brief
from xaicore.identity.seeds import generator, identity
from xaicore.models import checkpoint_writing, trained_on
from xaicore.records.repairs import Repair, Way
from xaicore.repair import choice, material, pool
from xaicore.repair.evening import Cue, Evener
from xaicore.repair.material import Material
from xaicore.repair.proof import Proof
from xaicore.repair.training import Training
from xaicore.verdict.audits import model_groups
from xaicore.words import joined, plural

_JUDGED_A_CLASS, _JUDGED_VALUES = 40, 96 << 20


def _picture(subject: Subject, examiner: Examiner, item: Item) -> Picture:
    classifier = subject.classifier
    return examiner.picture(subject.dataset.sample(item, classifier.preprocessor.framing, classifier.classes))


def _describer(context: Context, subject: Subject, cues: Sequence[Cue] = ()) -> Describer | None:
    general = context.assistants.get("second opinion")
    if general is None and any(cue.intervention.kind == "object" for cue in cues):
        raise UserError("This cue is found by the second opinion, MobileNetV3, which could not be downloaded.")
    return Describer(general, subject.model.preprocessor.display, context.watch) if general else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained:
    """What the first stage hands to the second."""

    original: Subject
    cues: list[Cue]
    material: Material
    way: Way
    key: str


class TrainingStage(Stage):
    """It trains in this process, after the audit of the one model. Without a cue to take, it writes nothing."""

    activity = "Repairing"

    def __init__(self, context: Context, out: Path, names: Sequence[str]) -> None:
        super().__init__(context)
        [self.subject] = context.subjects
        self._out = out
        self._names = names
        self._examiner = Examiner(self.subject.model, context.watch)
        self.trained: Trained | None = None

    def rounds(self) -> Iterator[Iterable[Task]]:
        subject = self.subject
        selection = Selection(subject.dataset, subject.classifier, left_out_positions(self.context, subject))
        cues, boxed = self._cues(selection)
        if cues:
            classes = subject.classifier.classes
            families = of_dataset.families(subject.dataset, self.context.progress)
            chosen = material.choose(selection, families, {classes[cue.label] for cue in cues})
            key = identity(subject.classifier.id, [(cue.label, cue.intervention.id) for cue in cues], self._names)
            way = self._done_before(key) or self._repair(cues, chosen, boxed, key)
            self.trained = Trained(original=subject, cues=cues, material=chosen, way=way, key=key)
        yield from ()

    def _cues(self, selection: Selection) -> tuple[list[Cue], list[Item]]:
        """Return the cues, and the images on which boxes were drawn."""
        results, classifier = self.context.writer.read, self.subject.classifier
        [[audit]] = model_groups(results, [classifier.id])

        def stored(names: Sequence[str]) -> list[Cue]:
            found = choice.stored_cues(results, audit, names)
            return [Cue(label, interventions.from_arrays(each, classifier.preprocessor.size)) for label, each in found]

        named = [name for name in self._names if not choice.is_box(name)]
        cues = stored(named) if named or not self._names else []
        describer = _describer(self.context, self.subject)
        boxes = [
            choice.in_box(name, selection, self._examiner, describer, known=stored([]))
            for name in filter(choice.is_box, self._names)
        ]
        return [*cues, *(box.cue for box in boxes)], [box.image for box in boxes]

    def _done_before(self, key: str) -> Way | None:
        if not self._out.exists():
            return None
        note = trained_on.read(self._out)
        if note is None or note.repair != key:
            raise UserError(f"{self._out} exists already, and holds another repair. Give --out another name.")
        return note.way

    def _repair(self, cues: list[Cue], chosen: Material, boxed: list[Item], key: str) -> Way:
        subject, context = self.subject, self.context
        model = subject.model
        self._say_plan(cues, chosen)
        evener = Evener(cues, self._examiner.blank, _describer(context, subject, cues), generator("repair"))
        read = partial(_picture, subject, self._examiner)
        validation = list(each(read, chosen.validation))
        original = model.backbone.unpatched or model.backbone.module
        training = Training(
            original=original,
            pool=pool.make(chosen.training, read, evener, self._examiner, context.progress),
            validation=pool.make(chosen.validation, read, evener, self._examiner, context.progress),
            accuracy_before=float(np.mean(self._examiner.predicted(validation) == [one.label for one in validation])),
            progress=context.progress,
            file=cache_folder() / "repairs" / f"{key}.pt",
        )
        try:
            with model.backbone.working(0):
                weights, way = training.run()
        except UserError:
            raise
        except (RuntimeError, ValueError, StopIteration) as error:  # anyone's model
            raise UserError(f"{model.name} cannot be trained ({brief(error)}).") from error

        repaired = copy_module(original)
        repaired.load_state_dict(weights)
        assert model.origin and isinstance(repaired, Logits)
        trained_on.write(self._out, self._note(chosen, boxed, key, way))
        checkpoint_writing.write(model.origin, repaired.model, self._out)  # after its note, so that it never lacks one
        training.file.unlink(missing_ok=True)
        context.say(f"Wrote {self._out}, for which the {way} was trained. It is now audited from scratch.")
        return way

    def _note(self, chosen: Material, boxed: list[Item], key: str, way: Way) -> trained_on.Note:
        def digests(*items: Item) -> set[str]:
            return {self.subject.dataset.facts[item.name].digest for item in items}

        earlier = self.subject.used_by_repair
        return trained_on.Note(
            repair=key,
            way=way,
            digests=sorted(digests(*chosen.training, *chosen.validation) | earlier.trained_on),
            cut_from=sorted(digests(*chosen.cut_from, *boxed) | earlier.cut_from),
        )

    def _say_plan(self, cues: Sequence[Cue], chosen: Material) -> None:
        classes = self.subject.classifier.classes
        names = joined(f"{classes[cue.label]}/{cue.intervention.id}" for cue in cues)
        images = plural(len(chosen.training) + len(chosen.validation), "image")
        aside = f" For lack of others, {chosen.set_aside:,} test images are set aside." if chosen.set_aside else ""
        self.context.say(f"\nTraining {names} away, on {images}.{aside}")


class ProofStage(Stage):
    """It measures the original and the repaired model, which is the pipeline's, on images that neither has met."""

    activity = "Comparing before and after"

    def __init__(self, context: Context, trained: Trained) -> None:
        super().__init__(context)
        [self._subject] = context.subjects
        self._trained = trained

    def rounds(self) -> Iterator[Iterable[Task]]:
        classifier = self._subject.classifier
        basis = identity(self._trained.key, self._subject.dataset.listing)
        if self.context.writer.read.check_basis(classifier.id, "repair") != basis:
            self._prove(basis)
        yield from ()

    def _prove(self, basis: str) -> None:
        context, subject, trained = self.context, self._subject, self._trained
        before, after = (Examiner(one.model, context.watch) for one in (trained.original, subject))
        left_out = left_out_positions(context, subject)
        unseen = [item for position, item in enumerate(subject.dataset.test) if position not in left_out]
        classes = len(subject.dataset.classes)
        most = min(
            _JUDGED_A_CLASS * classes, max(4 * classes, _JUDGED_VALUES // subject.model.preprocessor.values_per_image)
        )
        if not unseen:
            raise UserError("No test image is left to judge the repair on. Add some that the model has never met.")
        proof = Proof(
            before=before,
            after=after,
            evener=Evener(trained.cues, after.blank, _describer(context, subject, trained.cues), generator("proof")),
            pictures=list(each(partial(_picture, subject, after), unseen[:most])),
            settings=config.resolve(preset="quick"),
        )
        changes, examples = zip(*map(proof.of, trained.cues), strict=True)
        repair = Repair(
            original=trained.original.classifier.model,
            way=trained.way,
            trained_on=len(trained.material.training) + len(trained.material.validation),
            set_aside=trained.material.set_aside,
            changes=list(changes),
            accuracy_before=proof.accuracy(before),
            accuracy_after=proof.accuracy(after),
        )
        by_key = {f"repair {number}": some for number, some in enumerate(examples)}
        context.writer.add_check(subject.classifier.id, "repair", repair, basis=basis, examples=by_key)
