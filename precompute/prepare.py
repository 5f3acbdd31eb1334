"""From the names in a study to classifiers with trained heads."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np
import torch

from xaicore import catalog, config
from xaicore.config import Study
from xaicore.data import dataset as datasets
from xaicore.data import locate, pixels
from xaicore.data.dataset import Dataset
from xaicore.data.fetch import fetch
from xaicore.data.source import Item
from xaicore.draws import identity
from xaicore.engine.backbone import Backbone, noise
from xaicore.engine.known_cause.pool import Donors
from xaicore.engine.models import class_order, own, pretrained, training
from xaicore.engine.models.layers import spatial_layer
from xaicore.engine.subject import NO_HEAD, apply_head
from xaicore.errors import NotApplicable, UserError
from xaicore.records import Classifier, Head, Progress, Sample
from xaicore.store.writer import Writer

EXPLORER_IMAGES = 100
_OWN_TEST_IMAGES = 2000
_SPARED_A_CLASS = 200


@dataclass(frozen=True, eq=False)
class Prepared:
    data: str
    model: str
    """Both as the user gave them."""
    dataset: Dataset
    classifier: Classifier
    backbone: Backbone
    heads: list[Head]
    usual_size: bool

    def sample(self, position: int) -> Sample:
        return self.dataset.sample(self.dataset.test[position], self.classifier.framing, self.classifier.classes)

    @cached_property
    def unscored(self) -> list[Item]:
        """What pieces are cut from: the training images, and for a class that has none, its last test images."""
        trained = {item.label for item in self.dataset.train}
        spare: dict[str, list[Item]] = defaultdict(list)
        for item in (item for item in self.dataset.test if item.label not in trained):
            spare[item.label].append(item)
        last = (items[len(items) - min(_SPARED_A_CLASS, (len(items) + 1) // 3) :] for items in spare.values())
        return [*self.dataset.train, *(item for items in last for item in items)]

    def donors(self) -> Donors:
        def framed(item: Item) -> np.ndarray:
            return pixels.frame(item.load(), self.classifier.framing)

        labels, found = {name: label for label, name in enumerate(self.classifier.classes)}, defaultdict(list)
        for item in self.unscored:
            found[labels[item.label]].append(partial(framed, item))
        return dict(found)

    def hosts(self, count: int) -> list[int]:
        """The positions of the first images that the two tests may use."""
        taken = {item.name for item in self.unscored}
        return list(islice((at for at, item in enumerate(self.dataset.test) if item.name not in taken), count))

    def positions(self, label: str) -> list[int]:
        """Of the held-out images of a class that the LIME explorer shows."""
        return [index for index, item in enumerate(self.dataset.test) if item.label == label][:EXPLORER_IMAGES]


def check_names(study: Study) -> None:
    """Everything that can be refused before any work is done."""
    if not study.data or not study.model:
        raise UserError("Name the images and the model, as in: xaibench run --data planted --model resnet18")
    if study.checkpoint and len(study.model) > 1:
        raise UserError("A checkpoint belongs to one model. Run each model with its own.")
    for data in study.data:
        locate.check_name(data)
        if data in catalog.DATASETS and not locate.is_present(data) and not catalog.DATASETS[data].archive:
            raise UserError(locate.how_to_get(data))
    for model in study.model:
        if not own.is_own(model, study):
            pretrained.timm_name(model)
    if (study.classes or study.mean) and not any(own.is_own(model, study) for model in study.model):
        raise UserError("--classes, --mean and --std describe your own model. Give its --checkpoint too.")


def describe(dataset: Dataset) -> str:
    """What was found, for the user to check before the run starts."""
    counts = dict.fromkeys(dataset.classes, 0)
    for item in (*dataset.train, *dataset.test):
        counts[item.label] += 1
    classes = ", ".join(f"{name} {count}" for name, count in list(counts.items())[:30]) + ", …" * (len(counts) > 30)
    sizes = [f"{width}×{height}" for (width, height), _ in dataset.sizes.most_common()]
    regions = {"otsu": "Otsu's threshold", "masks": "masks", "boxes": "boxes"}[dataset.source.region]
    if dataset.source.region != "otsu" and (bare := sum(item.region is None for item in dataset.test)):
        regions += f" ({bare} test images have none, and get no localisation score)"
    lines = [
        f"{dataset.name}: {len(dataset.train)} images to train on and {len(dataset.test)} to test on",
        f"  {len(counts)} classes: {classes}",
        f"  {dataset.bands} band{'s' * (dataset.bands > 1)} of {'sensor' if dataset.sensor else 'picture'} values; "
        f"sizes {', '.join(sizes[:3])}" + f" and {len(sizes) - 3} more" * (len(sizes) > 3),
        f"  region of interest: {regions}",
    ]
    by_reason: dict[str, list[str]] = {}
    for name, reason in dataset.source.left_out:
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        lines.append(f"  left out {len(names)} ({reason}): {', '.join(names[:5])}" + ", …" * (len(names) > 5))
    return "\n".join(lines)


def prepare(
    study: Study, writer: Writer, device: torch.device, progress: Progress, say: Callable[[str], None]
) -> Iterator[Prepared]:
    """One for each dataset and model. All datasets are checked before any model is loaded."""
    found: dict[tuple[str, bool], Dataset] = {}
    for data in study.data:
        if data in catalog.DATASETS:
            fetch(data, progress)
        source = locate.list_source(data, study.masks)
        for is_own in {own.is_own(model, study) for model in study.model}:
            found[data, is_own] = datasets.build(source, not is_own, progress)
            say(describe(found[data, is_own]))
    preset = config.PRESETS[study.preset]
    networks: dict[tuple[str, int, int], pretrained.Network] = {}
    for model in study.model:
        for data in study.data:
            is_own = own.is_own(model, study)
            dataset = found[data, is_own]
            progress(f"Loading {model}", 0, 1)
            if is_own:
                network, usual = own.load(model, study, dataset, device), study.size is None
            else:
                size = preset.size if preset.enlarge else max(config.SIZES[0], min(preset.size, dataset.side))
                key = (model, dataset.bands, study.size or size)
                network = networks[key] = networks.get(key) or pretrained.features(*key, device, bool(study.size))
                usual = study.size in (None, size)
            if network.size != (asked := study.size or (network.size if is_own else size)):
                say(f"{model} cannot see the whole of a {asked} px image, so it gets them at {network.size} px.")
            classifier = _classifier(study, model, dataset, network, writer)
            heads = _heads(study, dataset, classifier, network.backbone, writer, progress, say)
            yield Prepared(data, model, dataset, classifier, network.backbone, heads, usual)


def _grid(network: pretrained.Network, layer: str | None) -> int | None:
    """Also refuses a layer that the model does not have."""
    backbone, x = network.backbone, torch.from_numpy(noise((network.bands, network.size, network.size))[0])
    backbone.layer = layer
    try:
        return spatial_layer(backbone, x.to(backbone.device))[1][0]
    except NotApplicable:
        return None


def _classifier(study: Study, model: str, dataset: Dataset, network: pretrained.Network, writer: Writer) -> Classifier:
    is_own = own.is_own(model, study)
    framing = replace(dataset.framing(network.size), bands=network.bands)
    classes, recipe = dataset.classes, study.settings_for(dataset.name)["training"]
    if is_own:
        outputs = network.backbone.features(noise((network.bands, network.size, network.size)))
        classes = class_order.name_outputs(dataset.classes, network.classes, outputs.shape[1])
        recipe = {"classes": classes, "mean": network.mean, "std": network.std}
    name = own.label(model, study) if is_own else model
    key = identity(dataset.name, dataset.fingerprint(), name, network.weights, asdict(framing), recipe)
    grid = _grid(network, None)
    _grid(network, study.layer)
    if stored := writer.read.classifiers().get(key):
        if stored.grid != grid:
            writer.add_classifier(stored := replace(stored, grid=grid), [])
        return stored
    mean, std, look = network.mean, network.std, dataset.look(framing.bands)
    if dataset.sensor:
        measured_mean, measured_std, look = dataset.statistics(framing)
        mean, std = (mean, std) if is_own else (measured_mean, measured_std)
    facts = (network.weights, dataset.source.region, is_own, grid)
    return Classifier(key, dataset.name, name, classes, framing, look, mean, std, *facts)


def _heads(
    study: Study,
    dataset: Dataset,
    classifier: Classifier,
    backbone: Backbone,
    writer: Writer,
    progress: Progress,
    say: Callable[[str], None],
) -> list[Head]:
    seeds = 1 if classifier.own else study.seeds or config.PRESETS[study.preset].seeds
    heads = writer.read.heads(classifier.id)
    if len(heads) >= seeds and writer.read.has_answers(classifier.id):
        return heads[:seeds]

    def read(items: list[Item], part: str, view: int = 0) -> np.ndarray:
        return training.features(backbone, classifier, items, part, view, progress, say)

    def labels(items: list[Item]) -> np.ndarray:
        return np.array([classifier.classes.index(item.label) for item in items])

    test = dataset.test[:_OWN_TEST_IMAGES] if classifier.own else dataset.test
    tested = read(test, "test")
    sound = np.isfinite(tested).all(axis=1)
    truth = labels(test)[sound]

    def measured(head: Head) -> Head:
        right = apply_head(head, tested[sound]).argmax(axis=1) == truth
        return replace(head, accuracy=float(right.mean()), test_images=len(right))

    if classifier.own and not heads:
        training.forget(classifier)
        class_order.check(truth, tested[sound].argmax(axis=1), classifier.classes)
        writer.add_classifier(classifier, heads := [measured(NO_HEAD)])
    elif len(heads) < seeds:
        settings = study.settings_for(dataset.name)["training"]
        views = [read(dataset.train, "train", view) for view in range(settings["views"] + 1)]
        usable = np.logical_and.reduce([np.isfinite(view).all(axis=1) for view in views])
        views, taught = [view[usable] for view in views], labels(dataset.train)[usable]
        for seed in range(len(heads), seeds):
            weight, bias, count = training.train(views, taught, len(classifier.classes), seed, settings, progress)
            heads.append(measured(Head(seed, weight, bias, 0.0, count, 0)))
            writer.add_classifier(classifier, heads[-1:])
    writer.add_answers(classifier.id, np.where(sound, apply_head(heads[0], tested).argmax(axis=1), -1))
    training.forget(classifier)
    return heads[:seeds]


def list_held_out(prepared: Prepared, writer: Writer) -> None:
    """Name the explorer's images of a known dataset, so that any machine that has it can show them."""
    dataset, classifier = prepared.dataset, prepared.classifier
    if dataset.name not in catalog.DATASETS:
        return
    listed = set(writer.read.image_names(classifier.id))
    names = {
        position: Sample(name, classifier.classes.index(label), name, None)
        for label in dataset.classes
        for position in prepared.positions(label)
        if (name := dataset.test[position].name) not in listed
    }
    if names:
        writer.add_images(classifier.id, names)
