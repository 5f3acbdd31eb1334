"""The missing cells of one image: what is done here, or sent to a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xaicore.config import Settings
from xaicore.data import pixels, regions
from xaicore.engine.backbone import Backbone
from xaicore.engine.scene import Scene, as_input, failed_rows
from xaicore.errors import Stopped
from xaicore.records import Cell, Classifier, Finished, Head, Sample


@dataclass(frozen=True, eq=False)
class Task:
    study: str
    position: int
    classifier: Classifier
    heads: list[Head]
    sample: Sample
    settings: Settings
    cells: tuple[Cell, ...]

    def compute(self, backbone: Backbone, watch: Callable[[], None]) -> Iterator[Finished]:
        classifier, sample = self.classifier, self.sample
        assert sample.pixels is not None
        x = as_input(pixels.normalise(sample.pixels, classifier.mean, classifier.std), backbone)
        region = regions.region_of(sample, classifier.look)
        try:
            scene = Scene(backbone, self.heads, x, sample.key, self.settings, region, watch)
        except Stopped:
            raise
        except Exception as error:  # someone's own model may fail on this one image
            yield failed_rows(self.cells, error)
        else:
            yield from scene.compute(self.cells)


Delivery = tuple[Task, Finished, dict[str, str] | None]
"""Some of a task's cells, with the provenance of whoever computed them."""
