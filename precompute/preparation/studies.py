"""The stored study that a request continues, or a new one. A study is a classifier with its methods' settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from precompute.preparation.changes import differing, why_new
from precompute.preparation.subject import Subject
from xaicore import catalog, config
from xaicore.config import Settings, Study
from xaicore.engine import user_code
from xaicore.identity.names import composed
from xaicore.identity.seeds import identity
from xaicore.records import StoredStudy
from xaicore.store.writer import Writer

_EMPTY_EXTENT: dict[str, Any] = {"methods": [], "metrics": [], "images": 0, "costly_images": 0, "seeds": 0}
"""The part of a recipe that says how much has been run. It only grows."""


@dataclass(eq=False)
class OpenStudy:
    """A stored study that stages add to."""

    subject: Subject
    stored: StoredStudy
    writer: Writer
    notes: list[str] = field(default_factory=list)
    """What the user may not expect, such as a new study beside one of that name."""
    unsuited: list[str] | None = None
    """The methods that "all" leaves out for this model, once they have been tried."""

    @property
    def id(self) -> str:
        return self.stored.id

    def save(self, **changes: Any) -> None:
        changed = replace(self.stored, **changes)
        if changed != self.stored:
            self.stored = changed
            self.writer.save_study(changed)

    def extend_recipe(self, methods: Sequence[str], metrics: Sequence[str], **counts: int) -> None:
        """Make the study file that reproduces the study cover those methods, metrics and counts of images too."""
        recipe = dict(self.stored.recipe)
        recipe["methods"] = list(dict.fromkeys([*recipe["methods"], *methods]))
        recipe["metrics"] = list(dict.fromkeys([*recipe["metrics"], *metrics]))
        recipe |= {name: max(number, recipe.get(name, 0)) for name, number in counts.items()}
        self.save(recipe=recipe)

    def credit(self, provenance: dict[str, str]) -> None:
        """Note a machine and its versions as having computed some of the study."""
        if provenance not in self.stored.provenance:
            self.save(provenance=[*self.stored.provenance, provenance])


def own_settings(request: Study) -> Settings:
    """Import the user's own methods and metrics, and so refuse any that cannot be called."""
    found = {}
    for names, arguments in (
        (request.chosen_methods, user_code.METHOD_ARGUMENTS),
        (request.chosen_metrics, user_code.METRIC_ARGUMENTS),
    ):
        for name in filter(config.names_function, names):
            found[name] = user_code.checked_settings(name, request.settings.get(name, {}), arguments)
    return found


def open_study(subject: Subject, request: Study, writer: Writer) -> OpenStudy:
    """Find or begin the subject's study under the request's settings, and store it."""
    resolved = request.settings_for(subject.dataset.name)
    settings = {owner: options for owner, options in resolved.items() if not config.names_function(owner)}
    settings |= own_settings(request)
    known = writer.read.studies()
    earlier = _continued(subject, request, settings, known)
    stored = replace(
        earlier,
        seeds=max(len(subject.model.heads), earlier.seeds),
        settings=earlier.settings | settings,
        recipe=_recipe(subject, request, earlier.recipe),
        revisions={owner: catalog.revision(owner) for owner in settings if catalog.revision(owner) > 1},
    )
    if stored not in known:
        writer.save_study(stored)
    is_new = all(study.id != stored.id for study in known)
    reason = why_new(stored, known) if is_new else ""
    return OpenStudy(subject, stored, writer, notes=[reason] if reason else [])


def _continued(subject: Subject, request: Study, settings: Settings, known: list[StoredStudy]) -> StoredStudy:
    classifier = subject.classifier
    siblings = [s for s in reversed(known) if s.classifier.id == classifier.id and s.precision == request.precision]
    differences = {study.id: differing(study.settings, settings) for study in siblings}
    same = [s for s in siblings if all(_only_revised(s, request, owner) for owner in differences[s.id])]
    if same:
        return min(same, key=lambda study: len(differences[study.id]))
    name = _free_name(subject, request, known)
    key = identity(classifier.id, settings, name)
    for study in siblings:
        # When only someone's own method was edited, it is ranked beside the same methods as before.
        if all(map(config.names_function, differences[study.id])):
            return replace(study, id=key, name=name)
    return StoredStudy(id=key, name=name, classifier=classifier, seeds=0, settings={}, recipe={}, provenance=[])


def _only_revised(stored: StoredStudy, request: Study, owner: str) -> bool:
    """Say whether the same was asked of a method or metric, so that only its defaults can have changed."""
    recipe = stored.recipe
    asked_then = (recipe.get("preset"), recipe.get("layer"), recipe.get(owner, {}))
    asked_now = (request.preset, request.layer, dict(request.settings.get(owner, {})))
    return asked_then == asked_now and stored.revisions.get(owner, 1) < catalog.revision(owner)


def _free_name(subject: Subject, request: Study, known: list[StoredStudy]) -> str:
    classifier = subject.classifier
    settings = request.settings_for(classifier.dataset)
    usual = replace(request, settings={}).settings_for(classifier.dataset)
    name = request.preset
    if not subject.at_usual_size:
        name += f"-{classifier.preprocessor.size.option}px"
    if request.layer or any(settings[owner] != usual[owner] for owner in usual):
        name += "-custom"
    if request.precision == "half":
        name += "-half"
    taken = {
        s.name for s in known if (s.classifier.dataset, s.classifier.model) == (classifier.dataset, classifier.model)
    }
    numbered = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(free for free in numbered if free not in taken)


def _recipe(subject: Subject, request: Study, earlier: dict[str, Any]) -> dict[str, Any]:
    """Return the study file for all that has been run under this study so far. Files go by their names alone."""
    recipe = {**subject.recipe, "preset": request.preset, **_EMPTY_EXTENT}
    recipe |= {key: earlier[key] for key in (*_EMPTY_EXTENT, "pictures") if key in earlier}
    recipe["seeds"] = max(recipe["seeds"], len(subject.model.heads))
    if request.masks:
        recipe["masks"] = composed(Path(request.masks).name)
    if request.layer:
        recipe["layer"] = request.layer
    if request.allow_low_accuracy:
        recipe["allow_low_accuracy"] = True
    if request.precision == "half":
        recipe["precision"] = "half"
    recipe |= {owner: options for owner, options in earlier.items() if config.names_function(owner)}
    return recipe | {owner: dict(options) for owner, options in request.settings.items()}
