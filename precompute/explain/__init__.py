"""``xaibench explain``: the live page's explanations for many files.

Threads read the files ahead and write the pictures behind, so that the model never waits. Only a few images are in
memory at any time.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import torch

from precompute import console
from precompute.explain import index, inputs
from precompute.explain.choice_of_model import model_and_verdict
from precompute.explain.folders import Folders
from precompute.explain.inputs import Photo
from xaicore import catalog, config
from xaicore.config import ModelOptions, Settings
from xaicore.data.survey import each
from xaicore.engine import fills, jobs, user_code
from xaicore.errors import UserError, unknown
from xaicore.findings.explanation import Explained, which_to_believe
from xaicore.identity.names import composed
from xaicore.live.side_by_side import Request, SideBySide, with_control
from xaicore.models.model import Model
from xaicore.progress import Progress
from xaicore.records import StoredStudy
from xaicore.stats.recommendation import Recommendation
from xaicore.words import paragraph, plural

_USUAL_METHODS = ("lime", "responsibility")
_FEW_IMAGES = 10
"""Up to so many, each image's sentence is printed, and its maps are tested. That takes 400 more runs of the model."""
_MOST_WRITERS = 4
_IMAGES_AT_ONCE = 8
"""Methods that run the model once or twice fill its batches only together."""


@dataclass(frozen=True, kw_only=True)
class Wishes:
    methods: Sequence[str] = ()
    """Without any, the usual ones and the one that a verdict recommends."""
    target: str | None = None
    confidence: float = 0.5
    fill: str = "blank"
    test_maps: bool = False

    def check(self) -> None:
        for method in self.methods:
            if config.names_function(method):
                user_code.checked_settings(method, {})
            config.check_method(method)
        config.resolve({"responsibility": {"confidence": self.confidence}})
        if self.fill not in fills.NAMES:
            raise unknown("fill", self.fill, fills.NAMES)


def _recommended(study: StoredStudy, verdict: Recommendation) -> Settings:
    """Return the first method to use, with the settings that were tested.

    A results file never gets its own code imported, and a lone image has no others to serve as baselines.
    """
    for name in verdict.to_use:
        if catalog.method(name).role != "own" and not catalog.method(name).takes_baselines:
            settings = dict(study.settings[name])
            if "mask" in settings:  # the regions come after the map, and do not change it
                settings["mask"] = True
            return {catalog.family(name): settings}
    return {}


def _target(model: Model, name: str | None) -> int | None:
    if name is None:
        return None
    named = [index for index, each in enumerate(model.classes) if each.casefold() == composed(name).casefold()]
    if not named:
        raise unknown("class", name, model.classes)
    return named[0]


@dataclass(frozen=True, kw_only=True)
class _Explainer:
    model: Model
    verdict: Recommendation | None
    methods: Sequence[str]
    settings: Settings
    target: int | None
    wishes: Wishes
    tests_maps: bool
    progress: Progress
    failures: list[UserError] = field(default_factory=list)

    @property
    def is_quick(self) -> bool:
        return not self.tests_maps and all(
            catalog.method(name).needs in ("layer", "gradients") for name in self.methods
        )

    def complain(self, error: UserError) -> None:
        self.failures.append(error)
        print(console.printable(str(error)), file=sys.stderr)

    def explain_all(self, photos: Iterable[Photo | UserError]) -> Iterator[tuple[Photo, Explained]]:
        count = min(_IMAGES_AT_ONCE, self.model.backbone.batch) if self.is_quick else 1
        waiting = iter(photos)
        while some := list(islice(waiting, count)):
            for outcome in jobs.together([partial(self._explain, photo) for photo in some]):
                if isinstance(outcome, UserError):
                    self.complain(outcome)
                else:
                    yield jobs.value(outcome)

    def _explain(self, read: Photo | UserError) -> tuple[Photo, Explained]:
        photo = jobs.value(read)
        cams = [method for method in self.methods if catalog.method(method).needs == "layer"]
        try:
            image = SideBySide(
                self.model,
                photo.framed,
                settings=self.settings,
                fill=self.wishes.fill,
                first_cam=cams[0] if cams and self.target is None else None,
            )
            target = image.predicted if self.target is None else self.target
            requests = [Request(method, target, self.wishes.confidence) for method in self.methods]
            image.explain(with_control(requests) if self.tests_maps else requests, self.progress)
            if self.tests_maps:
                image.score(with_control(requests), self.progress)
        except UserError as error:
            raise UserError(f"{photo.file.path}: {error}") from error
        name = composed(photo.file.path.name)
        return photo, Explained(
            name=name, whole=image, current=image, requests=requests, notes=photo.notes, verdict=self.verdict
        )


@contextmanager
def _writing_behind() -> Iterator[Callable]:
    """Give a ``map`` that runs on threads. Torch leaves them some cores, on which its own threads would spin."""
    threads = torch.get_num_threads()
    writers = min(_MOST_WRITERS, max(1, threads // 2))
    torch.set_num_threads(max(1, threads - writers))
    try:
        yield partial(each, threads=writers)
    finally:
        torch.set_num_threads(threads)


def explain_files(
    given: Sequence[Path],
    out: Path,
    wishes: Wishes,
    name: str | None,
    options: ModelOptions,
    results: Path | None,
    device: str,
) -> int:
    """Explain each image into a folder of its own, and return the exit status."""
    wishes.check()
    if out.is_file():
        raise UserError(f"{out} is a file. Give --out a folder.")
    files = inputs.listed(given)

    model, tested = model_and_verdict(name, options, results, device)
    console.say(f"{model.name}: {model.preprocessing}")
    settings = _recommended(*tested) if tested and not wishes.methods else {}
    methods = list(dict.fromkeys(wishes.methods or (*_USUAL_METHODS, *settings)))
    are_few = len(files) <= _FEW_IMAGES
    target = _target(model, wishes.target)
    folders = Folders(out, model, () if (target, wishes.fill) == (None, "blank") else (target, wishes.fill))
    refusals: dict[str, None] = {}
    done = 0
    with console.progress_bar() as bar, ExitStack() as stack:

        def progress(what: str = "", steps: int = 0, total: int = 1) -> None:
            bar("Explaining", 100 * done + min(99, 100 * steps // max(1, total)), 100 * len(files))

        explainer = _Explainer(
            model=model,
            verdict=tested[1] if tested else None,
            methods=methods,
            settings=settings,
            target=target,
            wishes=wishes,
            tests_maps=are_few or wishes.test_maps,
            progress=progress,
        )
        explained = explainer.explain_all(each(partial(inputs.read, model), files))
        placed = (folders.place(photo, explanation) for photo, explanation in explained)
        # A slow explanation is written at once, so that Ctrl-C loses only the image at hand.
        saving = stack.enter_context(_writing_behind()) if explainer.is_quick else map
        for saved in saving(folders.save, placed):
            done += 1
            progress()
            refusals |= dict.fromkeys(saved.refusals)
            if are_few:
                console.say(f"{saved.file} → {saved.folder}: {saved.sentence}")

    if refusals:
        console.say(paragraph(*refusals))
    if tested:
        console.say(which_to_believe(tested[1], methods))
    if done:
        console.say(f"Explained {plural(done, 'image')}. {index.write(out)}")
    return 1 if explainer.failures else 0
