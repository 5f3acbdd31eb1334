"""The pool: from each unscored image, the piece that speaks most for its class.

A piece depends on its donor alone, and is worked out when it is first dealt. The search only pastes and asks. It
uses no explanation method, so it favours none.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from xaicore.data.pasting import Rectangle, Region, cut, paste, random_outline
from xaicore.engine.target import Contrast
from xaicore.identity.seeds import generator
from xaicore.models.model import Model
from xaicore.progress import Watch, unwatched
from xaicore.sizes import Size
from xaicore.stats.scores import mean_of_known

Donors = Mapping[int, Sequence[Callable[[], np.ndarray]]]
"""By class, the unscored images, each of which is read when it is needed."""

_TRIAL_SHARE = 0.37
"""The share of the image's height and width at which a piece is tried."""
_DONORS_A_COMPOSITE = 20
_IMAGES_FOR_SCALE = 48


@dataclass(frozen=True, eq=False)
class Piece:
    label: int
    donor: np.ndarray
    rectangle: Rectangle | None
    """None takes the donor's pixels from the very place where they go, for a model that minds where things are."""

    def on(self, host: np.ndarray, region: Region) -> np.ndarray:
        """Return a copy of the host with this piece in that region."""
        return paste(host, cut(self.donor, self.rectangle or region.rectangle, region.rectangle.size), region)


class Pool:
    def __init__(self, model: Model, donors: Donors, watch: Watch = unwatched) -> None:
        self.model = model
        self.donors = donors
        self.watch = watch
        self.labels = sorted(donors)
        self.contrast = len(donors) == 2
        """With only two classes, each one's logit is taken as its lead over the other."""
        self._size = model.preprocessor.size
        piece = self._size.scaled(_TRIAL_SHARE)
        centre = Rectangle((self._size.height - piece.height) // 2, (self._size.width - piece.width) // 2, piece)
        self._trial = Region(centre, random_outline(piece, generator("trial")))
        self._rectangles: dict[tuple[int, int], Rectangle] = {}

    def logits(self, images: Iterable[np.ndarray]) -> np.ndarray:
        logits = self.model.predict(images, self.watch)
        return Contrast(*self.labels).logits(logits) if self.contrast else logits

    @cached_property
    def scale(self) -> float:
        """How much higher a class's logit typically is on its own images than on others."""
        labels = self.labels[:: math.ceil(len(self.labels) / _IMAGES_FOR_SCALE)]
        each = _IMAGES_FOR_SCALE // len(labels)
        rows = []
        for label in labels:
            logits = self.logits(load() for load in self.donors[label][:each])
            rows.append(mean_of_known(logits[:, labels], axis=0))
        means = np.stack(rows)
        on_others = mean_of_known(np.where(np.eye(len(labels)), np.nan, means), axis=0)
        lift = float(np.nanmedian(means.diagonal() - on_others))
        # Under the contrast, the other class's images push down just as far, which an undecided host does not.
        return lift / 2 if self.contrast else lift

    def deal(self, labels: Sequence[int], position: int) -> Iterator[Piece]:
        """Give pieces of those classes in turn. Hosts at other positions get other donors, while there are any."""
        turns = math.ceil(_DONORS_A_COMPOSITE / len(labels))
        hand = []
        for turn, label in product(range(turns), labels):
            donors = len(self.donors[label])
            hand.append((label, (position + turn * max(1, donors // turns)) % donors))
        distinct = list(dict.fromkeys(hand))[:_DONORS_A_COMPOSITE]
        return (self._piece(label, index) for label, index in distinct)

    def _piece(self, label: int, index: int) -> Piece:
        donor = self.donors[label][index]()
        if (label, index) not in self._rectangles:
            self._rectangles[label, index] = self._strongest(label, donor, self._background(label, index))
        return Piece(label, donor, self._rectangles[label, index])

    def _background(self, label: int, index: int) -> np.ndarray:
        """Return another class's image to try pieces on. On a blank one, many a fine-tuned model sees nothing."""
        rng = generator("ground", label, index)
        others = self.donors[rng.choice([other for other in self.labels if other != label])]
        return others[int(rng.integers(len(others)))]()

    def _strongest(self, label: int, donor: np.ndarray, background: np.ndarray) -> Rectangle:
        """Search a 3×3 grid and two views from further off, and then the surroundings of the best."""
        logit_of: dict[Rectangle, float] = {}

        def best_after(rectangles: list[Rectangle]) -> Rectangle:
            inside = dict.fromkeys(rectangle.within(self._size) for rectangle in rectangles)
            new = [rectangle for rectangle in inside if rectangle not in logit_of]
            logits = self.logits(Piece(label, donor, rectangle).on(background, self._trial) for rectangle in new)
            logit_of.update(zip(new, np.nan_to_num(logits[:, label], nan=-np.inf), strict=True))
            return max(logit_of, key=logit_of.__getitem__)

        centre = self._trial.rectangle
        grid = [Rectangle(row * centre.top, column * centre.left, centre.size) for row, column in np.ndindex(3, 3)]
        top, left = self._size.height // 6, self._size.width // 6
        middle = Rectangle(top, left, Size(self._size.height - 2 * top, self._size.width - 2 * left))
        best = best_after([*grid, Rectangle(0, 0, self._size), middle])
        down, across = centre.top // 3, centre.left // 3
        moves = ((-down, 0), (down, 0), (0, -across), (0, across))
        return best_after([Rectangle(best.top + rows, best.left + columns, best.size) for rows, columns in moves])
