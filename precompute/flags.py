"""The groups of options that several commands take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Checkpoints = Annotated[Names, Parameter(help="Your weights. Several are compared on the same images.")]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True, allow_leading_hyphen=False)]


@Parameter(name="*", group="Your own model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """What is left out comes from the model's own files.

    Args:
        checkpoint: Your weights for that architecture.
        size: The size of the images that the model sees, in pixels: 224 for a square, or height x width, as in
            128x384.
        classes: Its classes, in the order of its outputs.
        mean: Its normalisation, one value a band.
        std: Its normalisation, one value a band.
        resize: How its images are scaled: bilinear or bicubic.
        crop: The share of the shorter side that the central square keeps, as in 0.875 for Resize(256) and
            CenterCrop(224). 0 keeps the whole image.
    """

    checkpoint: str | None = None
    size: str | None = None
    classes: Names = None
    mean: Numbers = None
    std: Numbers = None
    resize: str | None = None
    crop: float | None = None


@Parameter(name="*", group="Your own model")
@dataclass(frozen=True, kw_only=True)
class AuditModelFlags(ModelFlags):
    __doc__ = ModelFlags.__doc__
    checkpoint: Checkpoints = None  # type: ignore[assignment]


@Parameter(name="*", group="How the work is done")
@dataclass(frozen=True, kw_only=True)
class WorkFlags:
    """None of these changes a result.

    Args:
        results: The file to add to. By default results.duckdb.
        budget: Stop after this long, as in 10m or 1h30m. The same command goes on from there.
        device: auto, cpu, cuda, cuda:1 or mps.
        batch_size: Images in one pass. It changes speed and memory.
        scheduler: The address of a Dask scheduler.
    """

    results: Path = Path("results.duckdb")
    budget: str | None = None
    device: str = "auto"
    batch_size: int | None = None
    scheduler: str | None = None


@Parameter(name="*", group="The audit")
@dataclass(frozen=True, kw_only=True)
class AuditFlags:
    """What the audit is told, and the lists that it writes.

    Args:
        masks: A folder of masks of the objects, named like the images. With them, leaning on the background shows.
        min_recall: The model fails if it gets less than this share of any class right, as in 0.8.
        accept: Doubts that a person has found harmless, named as they are printed.
        leaks: A CSV file to write, with every leaked image and every copy in another class.
        cue_images: A CSV file to write, with every image that carries a suspect cue.
    """

    masks: str | None = None
    min_recall: float | None = None
    accept: Names = None
    leaks: Path | None = None
    cue_images: Path | None = None
