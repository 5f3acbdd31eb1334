"""A model as a results file describes it. The pages can read this without torch."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from xaicore.data.display import BandDisplay
from xaicore.data.framing import Framing
from xaicore.data.preprocessing import Preprocessing
from xaicore.sizes import Size


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """A model as it is set up for one dataset."""

    id: str
    """It changes with the images, the weights, the preprocessing, the training and the model's answers."""
    dataset: str
    model: str
    classes: tuple[str, ...]
    preprocessor: Preprocessing
    weights: str
    """A digest of the backbone's weights, followed by one of any code that defines the model."""
    region: str = "otsu"
    """The source of the region of interest: ``otsu``, ``masks`` or ``boxes``."""
    trained: bool = True
    """A head was trained for each seed. Otherwise the model gives logits itself, and the file holds none of it."""
    grid: Size | None = None
    """The rows and columns of the layer that the CAMs read."""
    namesake: str | None = None
    """The id of an earlier classifier that has the same hashes, and answers differently."""

    def stored(self) -> dict[str, Any]:
        """Return the fields as a results file holds them. The explorer's layouts are keyed by a digest of this."""
        fields = {
            "id": self.id,
            "dataset": self.dataset,
            "model": self.model,
            "classes": self.classes,
            "framing": self.preprocessor.framing.stored(),
            "look": asdict(self.preprocessor.display),
            "mean": self.preprocessor.mean,
            "std": self.preprocessor.std,
            "weights": self.weights,
            "region": self.region,
            "grid": self.grid.option if self.grid else None,
            "own": not self.trained,
        }
        if self.namesake:
            fields["namesake"] = self.namesake
        return fields

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Classifier":
        display = {key: tuple(value) if isinstance(value, list) else value for key, value in fields["look"].items()}
        preprocessor = Preprocessing(
            framing=Framing.from_stored(fields["framing"]),
            mean=tuple(fields["mean"]),
            std=tuple(fields["std"]),
            display=BandDisplay(**display),  # type: ignore[arg-type]
        )
        return cls(
            id=fields["id"],
            dataset=fields["dataset"],
            model=fields["model"],
            classes=tuple(fields["classes"]),
            preprocessor=preprocessor,
            weights=fields["weights"],
            region=fields["region"],
            trained=not fields["own"],
            grid=None if fields["grid"] is None else Size.of(fields["grid"]),
            namesake=fields.get("namesake"),
        )


@dataclass(frozen=True, eq=False)
class Head:
    """One seed's linear head and its test accuracy. A model that gives logits itself has no weights here."""

    seed: int
    weight: np.ndarray | None
    bias: np.ndarray | None
    accuracy: float = 0.0
    train_images: int = 0
    test_images: int = 0


NO_HEAD = Head(seed=0, weight=None, bias=None)
