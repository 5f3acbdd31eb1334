"""The maps that a small export keeps, since maps are most of a results file."""

from collections.abc import Sequence

from xaicore import catalog
from xaicore.records import StoredStudy
from xaicore.store import codec
from xaicore.store.reader import Results
from xaicore.store.schema import Row

_FIRST_IMAGES = 12
NOTE = (
    f"Heatmaps are kept for the first training run only, slightly rounded, for the first {_FIRST_IMAGES} images "
    "and for each method's best and worst image under each quality."
)


class MapSubset:
    """The images of each study that keep their maps, and the composites that do."""

    def __init__(self, results: Results, studies: Sequence[StoredStudy]) -> None:
        self._images = {study.id: _kept_images(results, study, of_composites=False) for study in studies}
        self._composites = {study.id: _kept_images(results, study, of_composites=True) for study in studies}

    def reduced(self, table: str, row: Row) -> Row | None:
        """Return a row with its map rounded or taken out, or None if the row would then hold nothing."""
        if table == "explanations":
            if row["seed"] == 0 and row["image"] in self._images[row["study"]]:
                return _with_coarse_map(row)
            return row | {"map": None, "scale": None, "bands": None}
        if table == "pasted_maps":
            if row["image"] in self._composites[row["study"]] and row["method"] not in catalog.CONTROLS:
                return _with_coarse_map(row)
            return None
        return row


def _with_coarse_map(row: Row) -> Row:
    values = codec.unpack_map(row["map"], row["scale"])
    return row | codec.pack_map(values, coarse=True)


def _kept_images(results: Results, study: StoredStudy, of_composites: bool) -> set[str]:
    """Choose the first images, those that an audit shows, and each method's best and worst under each metric."""
    scores = results.score_array(study)
    kept = set(scores.images[:_FIRST_IMAGES])
    for audit in results.audits(study.classifier.id):
        for cue in audit.cues:
            kept.update(cue.images)

    # A file that is small already has the maps of only some images.
    with_maps = results.composites_shown(study) if of_composites else results.pictured(study.id)
    methods = set(scores.methods) - set(catalog.CONTROLS)
    metrics = [metric for metric in scores.metrics if catalog.metric(metric).on_composite == of_composites]
    for method in methods:
        for metric in metrics:
            best_first = [image for image in scores.best_first(method, metric, seed=0) if image in with_maps]
            if best_first:
                kept.update((best_first[0], best_first[-1]))
    return kept
