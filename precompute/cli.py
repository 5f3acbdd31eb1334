"""The ``xaibench`` command. Each command imports what it needs, so that help and errors come at once."""

import signal
import sys
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from precompute import check_files
from precompute.flags import AuditFlags, AuditModelFlags, ModelFlags, Names, WorkFlags
from xaicore.config import ModelOptions, Study, parse_duration
from xaicore.errors import UserError, some

_NO_MODEL_FLAGS = ModelFlags()
_NO_AUDIT_MODEL_FLAGS = AuditModelFlags()
_NO_AUDIT_FLAGS = AuditFlags()
_NO_WORK_FLAGS = WorkFlags()
_EXIT_STATUSES = {"passes": 0, "fails": 3, "doubtful": 4, "incomplete": 4}
_MOST_FAILURES_SHOWN = 10
_EXIT_INTERRUPTED = 130
"""This is the status that a shell gives to a command ended by Ctrl-C."""

app = App(
    name="xaibench",
    help="Find whether an image classifier is fit to ship, and which explanation of it can be trusted.",
    version=lambda: version("xaibench"),
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
    exit_on_error=False,
)


@app.default
@app.command
def dashboard(
    *,
    results: Path | None = None,
    port: int | None = None,
    host: str = "127.0.0.1",
    no_browser: bool = False,
    public: bool = False,
    device: str = "auto",
    model: str | None = None,
    model_flags: ModelFlags = _NO_MODEL_FLAGS,
    multi_label: bool = False,
) -> None:
    """Open the dashboard.

    Args:
        results: The file to show. By default results.duckdb in this folder, else the shipped study.
        port: By default 8501, or the next that is free.
        host: The address to listen on. Beyond this machine, the link carries a key.
        no_browser: Only print the link.
        public: Let in anyone who can reach the address, without a key.
        device: Where the live pages run their models: auto, cpu, cuda, cuda:1 or mps.
        model: Your own model for the live pages, as for run. One that you have run here is found without it.
        multi_label: The model may give several labels at once.
    """
    from precompute.launch import serve

    serve(
        results,
        host=host,
        port=port,
        browser=not no_browser,
        public=public,
        device=device,
        model=model,
        options=ModelOptions(**vars(model_flags), multi_label=multi_label),
    )


@app.command
def run(
    study: Path | None = None,
    *,
    data: Names = None,
    model: Names = None,
    preset: str | None = None,
    methods: Names = None,
    metrics: Names = None,
    images: int | None = None,
    costly_images: int | None = None,
    pictures: int | None = None,
    seeds: int | None = None,
    masks: str | None = None,
    model_flags: ModelFlags = _NO_MODEL_FLAGS,
    allow_low_accuracy: bool = False,
    precision: str | None = None,
    layer: str | None = None,
    until_settled: bool = False,
    work_flags: WorkFlags = _NO_WORK_FLAGS,
) -> None:
    """Find which methods to use, then fill in the paper's scorecard. Run again, it computes only what is missing.

    Args:
        study: A TOML file that describes the study. Options given here override it.
        data: planted, planted-tagged, ucmerced, eurosat, eurosat-rgb, mstar, stl10, a folder, or a CSV file.
        model: convnext, vit, focalnet, vgg16, resnet18, mobilenet, a timm or torchvision name,
            hf-hub:owner/name, a save_pretrained folder, an ONNX, TorchScript or torch.export file, or
            package.module:function.
        preset: quick, standard (the default) or paper.
        methods: Built-in methods, "all" for every one that suits the model, or package.module:function.
        metrics: By default all. "cause removal" gives the verdict alone. package.module:function adds your own.
        images: How many test images to score. With 0, only the accuracy is measured.
        costly_images: How many of them also get robustness and randomisation.
        pictures: How many images the verdict may use. By default up to 40.
        seeds: How many heads to train.
        masks: A folder of masks, named like the images.
        allow_low_accuracy: Go on although the model does no better than guessing.
        precision: full (the default) or half, which runs masked passes in 16 bits, as a study of its own.
        layer: The layer that Grad-CAM and the other CAMs read.
        until_settled: Stop the verdict and the scorecard, each once it has a winner.
    """
    started = time.monotonic()
    requested = _requested_study(
        study,
        data=data,
        model=model,
        preset=preset,
        methods=methods,
        metrics=metrics,
        images=images,
        costly_images=costly_images,
        pictures=pictures,
        seeds=seeds,
        masks=masks,
        layer=layer,
        precision=precision,
        allow_low_accuracy=allow_low_accuracy or None,
        **vars(model_flags),
    )
    with _computing(work_flags, started) as options:
        from precompute import commands, console

        outcome = commands.run(requested, until_settled=until_settled, **options)
    results = work_flags.results
    if outcome.studies:
        from precompute.summary import print_findings

        print_findings(outcome.verdict.analyses, outcome.announced, results.expanduser())
        console.say(f"\n{outcome.cells:,} new scores are in {results}. See them with: xaibench --results {results}")
    _say_failures(outcome.failures, outcome.failed_images)
    if outcome.stopped:
        _say_budget_is_spent(too_short_to="" if outcome.cells else "score an image")


@app.command
def check(
    study: Path | None = None,
    *,
    data: Names = None,
    model: Names = None,
    out: Path | None = None,
    json: Path | None = None,
    no_images: bool = False,
    model_flags: AuditModelFlags = _NO_AUDIT_MODEL_FLAGS,
    audit_flags: AuditFlags = _NO_AUDIT_FLAGS,
    allow_low_accuracy: bool = False,
    work_flags: WorkFlags = _NO_WORK_FLAGS,
) -> int:
    """Say whether a model is fit to ship. It exits with 0 if it passes, 3 if it fails, and 4 if that is not settled.

    Args:
        study: A TOML file, as for run.
        data: A folder or a CSV file, with the training images too if leaks are to be found. Or a name, as for run.
        model: As for run.
        out: The report to write. By default report.html.
        json: A JSON file to write, with the outcome and the findings.
        no_images: Leave the images, their names and the labels file's values out of both, and of what is printed.
        allow_low_accuracy: Go on although the model's classes seem to be in another order.
    """
    files = check_files.Files(
        report=out or check_files.usual_report(),
        json=json,
        leaks=audit_flags.leaks,
        cue_images=audit_flags.cue_images,
        images=not no_images,
    )
    given = {"data": data, "model": model, "allow_low_accuracy": allow_low_accuracy or None}
    return _EXIT_STATUSES[_audit("check", study, given, model_flags, audit_flags, work_flags, files)]


@app.command
def audit(
    study: Path | None = None,
    *,
    data: Names = None,
    model: Names = None,
    model_flags: AuditModelFlags = _NO_AUDIT_MODEL_FLAGS,
    audit_flags: AuditFlags = _NO_AUDIT_FLAGS,
    allow_low_accuracy: bool = False,
    work_flags: WorkFlags = _NO_WORK_FLAGS,
) -> None:
    """Find leaks, weak classes and shortcuts, as check does, but with no verdict, report or exit status.

    Args:
        study: A TOML file, as for run.
        data: As for run.
        model: As for run.
        allow_low_accuracy: As for run.
    """
    files = check_files.Files(leaks=audit_flags.leaks, cue_images=audit_flags.cue_images)
    given = {"data": data, "model": model, "allow_low_accuracy": allow_low_accuracy or None}
    _audit("audit", study, given, model_flags, audit_flags, work_flags, files)


def _audit(
    command: str,
    study: Path | None,
    given: dict[str, Any],
    model_flags: AuditModelFlags,
    audit_flags: AuditFlags,
    work_flags: WorkFlags,
    files: check_files.Files,
) -> str:
    """Run ``audit`` or ``check``, and return the outcome."""
    started = time.monotonic()
    shared_flags = vars(model_flags) | {"checkpoint": None}  # the checkpoints are passed on by themselves
    requested = _requested_study(study, masks=audit_flags.masks, **given, **shared_flags)
    files.check_names(requested.data)
    with _computing(work_flags, started) as options:
        from precompute import commands, console

        outcome = getattr(commands, command)(
            requested,
            checkpoints=model_flags.checkpoint or [],
            accept=audit_flags.accept or [],
            min_recall=audit_flags.min_recall,
            **options,
        )
    console.say(f"\n{outcome.as_text(files.images)}\n")
    files.write(work_flags.results, outcome)
    if outcome.classifiers:
        console.say(f"See the pictures under “What it relies on” in: xaibench --results {work_flags.results}")
    if outcome.stopped:
        _say_budget_is_spent(
            too_short_to="" if outcome.classes or outcome.outcome != "incomplete" else "finish a class"
        )
    return outcome.outcome


@app.command
def repair(
    study: Path | None = None,
    *,
    out: Path,
    data: Names = None,
    model: Names = None,
    cue: Names = None,
    masks: str | None = None,
    min_recall: float | None = None,
    model_flags: ModelFlags = _NO_MODEL_FLAGS,
    allow_low_accuracy: bool = False,
    work_flags: WorkFlags = _NO_WORK_FLAGS,
) -> int:
    """Train a model's shortcuts away, and audit the result. It exits with 3 if that did not help, or cannot.

    Args:
        study: A TOML file, as for run.
        out: The new checkpoint to write. For a save_pretrained folder, a name without an ending gives a new folder.
        data: As for check. Without training images, half of the test images are set aside to train on.
        model: As for run, but not an exported file.
        cue: The cues to train away, as the audit names them, or a box as IMAGE@left,top,right,bottom. By default
            those at fault.
        masks: As for check.
        min_recall: As for check.
        allow_low_accuracy: As for check.
    """
    started = time.monotonic()
    requested = _requested_study(
        study, data=data, model=model, masks=masks, allow_low_accuracy=allow_low_accuracy or None, **vars(model_flags)
    )
    with _computing(work_flags, started) as options:
        from precompute import commands, console

        outcome = commands.repair(requested, out, cues=cue or [], min_recall=min_recall, **options)
    console.say(f"\n{outcome!r}")
    if outcome.result == "unfinished":
        _say_budget_is_spent()
    elif outcome.after:
        console.say(f"See before and after under “What it relies on” in: xaibench --results {work_flags.results}")
    return {"repaired": 0, "left alone": 0, "incomplete": 4, "unfinished": 4}.get(outcome.result, 3)


def _requested_study(file: Path | None, **given: Any) -> Study:
    """Return the study of the file, if there is one, with the options that were given laid over it."""
    changes = {key: value for key, value in given.items() if value is not None}
    return replace(Study.from_toml(file), **changes) if file else Study(**changes)


@contextmanager
def _computing(work_flags: WorkFlags, started: float) -> Iterator[dict[str, Any]]:
    """Set the process up for the pipeline, and give the options that every computing command takes."""
    budget = None if work_flags.budget is None else parse_duration(work_flags.budget)  # before the slow imports
    from precompute import console
    from xaicore.engine.device import tune_process

    tune_process()
    with console.progress_bar() as progress:
        yield vars(work_flags) | {"budget": budget, "started": started, "progress": progress, "say": console.say}


def _say_failures(failures: Collection[str], images_by_reason: Mapping[str, Sequence[str]]) -> None:
    """Say what failed on which images. Each of the ``failures`` is written as "what: reason"."""
    from precompute.console import say

    for reason, images in islice(images_by_reason.items(), _MOST_FAILURES_SHOWN):
        suffix = f": {reason}"
        failed = [failure.removesuffix(suffix) for failure in failures if failure.endswith(suffix)]
        say(f"{some(failed)} on {some(images)}: {reason.rstrip('.')}. The next run tries these scores again.")


def _say_budget_is_spent(too_short_to: str = "") -> None:
    """Say how to go on. ``too_short_to`` names the least piece of work, if the budget did not even cover that."""
    from precompute.console import say

    ending = f", but needs a longer one to {too_short_to}" if too_short_to else ""
    say(f"The budget is spent. The same command goes on from here{ending}.")


@app.command
def explain(
    images: list[Path],
    /,
    *,
    out: Path,
    method: Names = None,
    model: str | None = None,
    model_flags: ModelFlags = _NO_MODEL_FLAGS,
    multi_label: bool = False,
    results: Path | None = None,
    target: str | None = None,
    fill: str = "blank",
    test_maps: bool = False,
    confidence: float = 0.5,
    device: str = "auto",
) -> int:
    """Explain images, each into a folder of its own, and list them with the mistakes first.

    Args:
        images: JPEG, PNG, WebP or TIFF files, or folders of them. A folder named after a class gives the label.
        out: The folder to write to.
        method: By default lime and responsibility, and the method that a verdict on this model recommends.
        model: As for run, where a pretrained name comes with ImageNet's classes; mobilenet by default. Or
            dataset/model, for a classifier in a results file.
        multi_label: The model may give several labels at once. Keeping one means keeping it above one half.
        results: The results file that holds that classifier, or its verdict. By default results.duckdb.
        target: The class to explain. By default the one that the model gives.
        fill: What stands in for hidden pixels: blank (the default), black, white, blur or neighbours.
        test_maps: Test each map against noise, even for more than ten images.
        confidence: The share of its confidence that the sufficient region must keep, from 0 to 1. By default half.
        device: auto, cpu, cuda, cuda:1 or mps.
    """
    from precompute.explain import Wishes, explain_files

    options = ModelOptions(**vars(model_flags), multi_label=multi_label)
    wishes = Wishes(methods=method or (), target=target, confidence=confidence, fill=fill, test_maps=test_maps)
    return explain_files(images, out, wishes, model, options, results, device)


@app.command
def lime(
    study: Path | None = None,
    *,
    data: Names = None,
    model: Names = None,
    only: Names = None,
    segmenters: Names = None,
    images: int = 100,
    model_flags: ModelFlags = _NO_MODEL_FLAGS,
    allow_low_accuracy: bool = False,
    work_flags: WorkFlags = _NO_WORK_FLAGS,
) -> None:
    """Precompute the LIME explorer into a results file.

    Args:
        study: A TOML file, as for run.
        data: As for run.
        model: As for run.
        only: The classes to do. By default all.
        segmenters: quickshift (the default), slic or felzenszwalb.
        images: How many of each class, up to 100.
        allow_low_accuracy: As for run.
    """
    started = time.monotonic()
    requested = _requested_study(
        study, data=data, model=model, allow_low_accuracy=allow_low_accuracy or None, **vars(model_flags)
    )
    with _computing(work_flags, started) as options:
        from precompute import commands, console

        lime_options = commands.LimeOptions(only=only or (), segmenters=segmenters or ("quickshift",), images=images)
        outcome = commands.lime(requested, wanted=lime_options, **options)
    if outcome.stopped:
        _say_budget_is_spent()
    else:
        console.say(f"See them on the LIME explorer page of: xaibench --results {work_flags.results}")


@app.command
def report(
    *,
    out: Path,
    results: Path | None = None,
    title: str = "",
    note: str = "",
    weights: Names = None,
    study: Names = None,
    no_images: bool = False,
) -> None:
    """Write the findings as one HTML file that opens offline.

    Args:
        out: The file to write.
        results: By default results.duckdb in this folder, else the shipped study.
        title: Your own title.
        note: Your own note, shown below the title.
        weights: What matters to you, as in faithfulness=3 complexity=0. The others count 1.
        study: The studies to cover, as dataset/model or dataset/model/study. By default all.
        no_images: Leave out the images and everything drawn from them, heatmaps included.
    """
    from precompute.share import write_report

    write_report(results, out, title=title, note=note, weights=weights or [], images=not no_images, names=study or [])


@app.command
def export(
    *, out: Path, results: Path | None = None, study: Names = None, no_images: bool = False, small: bool = False
) -> None:
    """Copy a results file to pass on. The copy holds no path of this machine.

    Args:
        out: The file to write.
        results: By default results.duckdb in this folder, else the shipped study.
        study: The studies to copy, as dataset/model or dataset/model/study. By default all.
        no_images: Leave out the images, their file names, and everything drawn from them. Scores stay.
        small: Keep all scores, but heatmaps only for some images.
    """
    from precompute.share import write_export

    write_export(results, out, images=not no_images, small=small, names=study or [])


@app.command(name="study")
def print_study(name: str | None = None, /, *, results: Path | None = None) -> None:
    """Print the TOML file that reproduces a study.

    Args:
        name: dataset/model or dataset/model/study. Needed when the file holds several.
        results: By default results.duckdb in this folder, else the shipped study.
    """
    from precompute.share import print_recipe

    print_recipe(results, name)


@app.command
def fetch(dataset: str, /) -> None:
    """Download a dataset into XAIBENCH_DATA, or the cache folder.

    Args:
        dataset: ucmerced, eurosat, eurosat-rgb or stl10. For mstar it says how to get it.
    """
    from precompute import console
    from xaicore.catalog import is_generated
    from xaicore.data import fetch as fetching
    from xaicore.data.locate import folder_of

    with console.progress_bar() as progress:
        fetching.fetch(dataset, progress)
    if is_generated(dataset):
        console.say(f"{dataset} is generated, and needs no download.")
    else:
        console.say(f"{dataset} is in {folder_of(dataset)}")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    was_interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        app(sys.argv[1:])
    except CycloptsError:  # it has said what is wrong with the command line
        sys.exit(1)
    except (KeyboardInterrupt, Exception) as error:
        # DuckDB and torch turn a Ctrl-C into errors of their own.
        if was_interrupted:
            print("\nStopped. Finished work is kept, and the same command goes on from here.", file=sys.stderr)
            sys.exit(_EXIT_INTERRUPTED)
        if not isinstance(error, UserError):
            raise
        from precompute.console import printable

        sys.exit(printable(str(error)))
