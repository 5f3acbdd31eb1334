"""Finding a model among the classifiers of a results file, or adding it as a new one."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from precompute.preparation.heads import HeadMaker
from xaicore import catalog, config
from xaicore.config import Study
from xaicore.data.dataset import Dataset
from xaicore.engine.layers import spatial_layer
from xaicore.errors import NotApplicable, UserError
from xaicore.identity import seeds as ids
from xaicore.models import class_order, identity
from xaicore.models.model import Model
from xaicore.progress import Progress, Say
from xaicore.records import Classifier
from xaicore.sizes import Size
from xaicore.store.writer import Writer

_HINT = " If your own script does otherwise, give --resize, --crop, --mean and --std."


@dataclass(frozen=True)
class Registry:
    """The classifiers of one results file, for one dataset."""

    request: Study
    dataset: Dataset
    writer: Writer
    progress: Progress
    say: Say
    may_guess: bool = False

    def register(self, model: Model, trained: bool, seeds: int, as_audited: bool) -> tuple[Classifier, Model]:
        """Return the model's classifier, and the model with that classifier's preprocessing, classes and heads.

        With ``as_audited``, ``best.pt`` is known again if it was audited beside a namesake, as "best.pt in old".
        """
        classes = self.dataset.classes if trained else self._own_classes(model)
        if as_audited and not trained:
            model = self._named_as_audited(model, classes)
        hashes = self._hashes(model, trained, classes)
        grid = self._grid(model)
        heads = HeadMaker(self.request, self.dataset, self.writer, self.progress, self.say, self.may_guess)
        known = self.writer.read.classifiers()
        namesakes = [each for each in known.values() if (each.namesake or each.id) in hashes]
        classifier = self._recognise(model, namesakes, heads)
        if classifier is None:
            classifier = self._new(model, trained, classes, hashes[0], grid)
            if hashes[0] in known:
                free = next(key for number in count(1) if (key := ids.identity(hashes[0], number)) not in known)
                classifier = replace(classifier, id=free, namesake=hashes[0])
        elif classifier.grid != grid:
            classifier = replace(classifier, grid=grid)
            self.writer.add_classifier(classifier, [])
        model = replace(model, preprocessor=classifier.preprocessor)
        if not trained:
            self._describe(model)
        return classifier, model.as_stored(classifier, heads.complete(model, classifier, seeds if trained else 1))

    def _named_as_audited(self, model: Model, classes: tuple[str, ...]) -> Model:
        known = self.writer.read.classifiers()
        for audited in (known[key] for key in self.writer.read.audited() if key in known):
            renamed = replace(model, name=audited.model)
            has_a_folder = audited.model.startswith(f"{model.name.removesuffix(')')} in ")
            if has_a_folder and (audited.namesake or audited.id) in self._hashes(renamed, False, classes):
                return renamed
        return model

    def _recognise(self, model: Model, namesakes: list[Classifier], heads: HeadMaker) -> Classifier | None:
        """Of the classifiers that have this model's hashes, return the one whose answers it gives again."""
        changes = []
        for classifier in reversed(namesakes):
            stored = model.as_stored(classifier, self.writer.read.heads(classifier.id)[:1])
            logits = heads.probe(stored, classifier)
            changed = identity.StoredAnswers.of(self.writer.read, classifier).count_changes(range(len(logits)), logits)
            if not changed:
                if self.writer.read.probe_logits(classifier.id) is None:
                    self.writer.add_probes(classifier.id, logits)
                return classifier
            changes.append(f"{changed} of {len(logits)}")
        if changes:
            self.say(
                f"{model.name} has the same weights as before, but answers differently on {changes[0]} held-out "
                "images. So the earlier results are not reused. A setting, or a file that it imports, may differ."
            )
        return None

    def _own_classes(self, model: Model) -> tuple[str, ...]:
        numbered = self.dataset.source.outputs
        if len(numbered) > model.outputs:
            raise UserError(f"The model has {model.outputs} outputs, and the dataset has {len(numbered)} classes.")
        stated = (*numbered, *model.classes[len(numbered) :]) if numbered else model.names
        return class_order.name_outputs(self.dataset.classes, stated, model.outputs)

    def _hashes(self, model: Model, trained: bool, classes: tuple[str, ...]) -> list[str]:
        """Return the id that the classifier gets when it is new, and then any other that a file may know it by."""
        preprocessor = model.preprocessor
        framings = [preprocessor.framing]
        setup: dict[str, Any]
        if trained:
            setup = self.request.settings_for(self.dataset.name)["training"]
        else:
            assert model.origin
            setup = {"classes": classes, "mean": preprocessor.mean, "std": preprocessor.std}
            # Format 1 scaled every image bicubically. Where the user says nothing, such a study goes on that way.
            options = model.origin.options
            bicubic = replace(self.dataset.framing(preprocessor.size), bands=preprocessor.framing.bands)
            framings.append(bicubic.with_choices(options.resize, options.crop))
        images = (self.dataset.name, self.dataset.fingerprint())
        return [ids.identity(*images, model.name, model.weights, framing.stored(), setup) for framing in framings]

    def _grid(self, model: Model) -> Size | None:
        """Return the grid of the layer that CAMs read by default, and refuse a named layer that the model lacks."""
        settings = self.request.settings_for(self.dataset.name)
        named = {settings[method].get("layer") for method in config.variants(catalog.METHODS, settings)}
        x = model.trial_input()
        for layer in named - {None}:
            spatial_layer(model.backbone, x, layer)
        try:
            return spatial_layer(model.backbone, x).grid
        except NotApplicable:
            return None

    def _new(self, model: Model, trained: bool, classes: tuple[str, ...], key: str, grid: Size | None) -> Classifier:
        framing = model.preprocessor.framing
        preprocessor = replace(model.preprocessor, display=self.dataset.display(framing.bands))
        if self.dataset.sensor:
            mean, std, display = self.dataset.statistics(framing)
            preprocessor = replace(preprocessor, display=display)
            if trained:
                preprocessor = replace(preprocessor, mean=mean, std=std)
        return Classifier(
            id=key,
            dataset=self.dataset.name,
            model=model.name,
            classes=classes,
            preprocessor=preprocessor,
            weights=model.weights,
            region=self.dataset.source.region,
            trained=trained,
            grid=grid,
        )

    def _describe(self, model: Model) -> None:
        assert model.origin
        options = model.origin.options
        guessed = isinstance(model.origin.source, str) and options.resize is None and options.crop is None
        self.say(f"{model.name}: {model.preprocessing}{_HINT if guessed else ''}")
        if model.multi_label:
            self.say("It may give several labels. These images have one each, so its highest counts.")
