"""The missing cells of one image: what is done here, or sent to a worker."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from xaicore.config import Settings
from xaicore.data import pixels, regions
from xaicore.engine.backbone import Backbone
from xaicore.engine.known_cause import scoring
from xaicore.engine.scene import Scene, as_input, failed_rows
from xaicore.errors import Stopped
from xaicore.records import Cell, Classifier, Finished, Head, PastedPicture, Sample


@dataclass(frozen=True, eq=False)
class Task:
    study: str
    position: int
    classifier: Classifier
    heads: list[Head]
    sample: Sample
    settings: Settings
    cells: tuple[Cell, ...]
    pasted: PastedPicture | Exception | None = None
    """For ``cause``: its picture, what went wrong in making it, or None if the model confirmed none."""

    def compute(self, backbone: Backbone, watch: Callable[[], None]) -> Iterator[Finished]:
        for on_pasted, work in ((True, self._on_pasted), (False, self._on_image)):
            left = [cell for cell in self.cells if (cell.metric == "cause") == on_pasted]
            try:
                for finished in work(backbone, left, watch) if left else ():
                    done = {(row.seed, row.method, row.metric) for row in finished.scores}
                    left = [cell for cell in left if cell not in done]
                    yield finished
            except Stopped:
                raise
            except Exception as error:  # someone's own model may fail on this one image
                yield failed_rows(left, error)

    def _on_pasted(self, backbone: Backbone, cells: list[Cell], watch: Callable[[], None]) -> Iterable[Finished]:
        if isinstance(self.pasted, Exception):
            raise self.pasted
        context = (backbone, self.classifier, self.heads[0], self.pasted, self.sample.key, self.settings)
        return [scoring.compute(*context, cells, watch)]

    def _on_image(self, backbone: Backbone, cells: list[Cell], watch: Callable[[], None]) -> Iterable[Finished]:
        classifier, sample = self.classifier, self.sample
        assert sample.pixels is not None
        x = as_input(pixels.normalise(sample.pixels, classifier.mean, classifier.std), backbone)
        region = regions.region_of(sample, classifier.look)
        return Scene(backbone, self.heads, x, sample.key, self.settings, region, watch).compute(cells)


Delivery = tuple[Task, Finished, dict[str, str] | None]
"""Some of a task's cells, with the provenance of whoever computed them."""
