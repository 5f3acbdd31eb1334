"""From the names in a study to datasets, models with their heads, and the stored studies that they belong to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from precompute.preparation import classifiers, datasets, models
from precompute.preparation.subject import Subject
from xaicore.config import Study
from xaicore.models import naming, origins
from xaicore.progress import Progress, Say, mute, silent
from xaicore.store.writer import Writer


def prepare(
    requests: Sequence[Study],
    writer: Writer,
    device: torch.device,
    *,
    seeds: int = 1,
    as_audited: bool = False,
    may_guess: bool = False,
    batch_size: int | None = None,
    progress: Progress = silent,
    say: Say = mute,
) -> Iterator[Subject]:
    """Give one subject for each dataset and model. All datasets are checked before any model is loaded.

    Several requests differ only in their checkpoints. A pretrained backbone gets a head for each of so many ``seeds``.
    """
    opened = datasets.open_all(requests[0], progress, say)
    suffixes = models.folders_that_tell_apart([request.checkpoint for request in requests])
    for request, suffix in zip(requests, suffixes, strict=True):
        for place, source in enumerate(request.model):
            loader = models.Loader(request, place, suffix, device)
            for number, data in enumerate(request.data):
                dataset = opened[number, loader.gets_head]
                progress(f"Loading {naming.name_of(source, request.checkpoint)}", 0, 1)
                model = loader.load(dataset, say)
                model.backbone.use_batch(batch_size)
                registry = classifiers.Registry(request, dataset, writer, progress, say, may_guess)
                classifier, model = registry.register(model, loader.gets_head, seeds=seeds, as_audited=as_audited)
                origins.remember(classifier, model.origin)
                yield Subject(
                    request=request,
                    recipe=models.recipe(data, dataset, model),
                    dataset=dataset,
                    classifier=classifier,
                    model=replace(model, multi_label=False),  # these images have one label each
                    at_usual_size=request.size in (None, loader.usual_size(dataset)),
                )
