"""Objects that vary from image to image, such as a ruler or a hand.

A linear detector on the general-purpose features of cells finds them. Nobody marks the objects, so it is learned as in
multiple-instance learning: from the cells that it scores highest in the class's images, against all cells of others.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, ndimage

from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import Picture, Piece, Searched, covered, place_of, side_of, widened
from xaicore.audit.second_opinion import Describer, covariance_factor, grid_of
from xaicore.audit.separation import best_split
from xaicore.data import pixels
from xaicore.sizes import Size, size_of

_ROUNDS = 5
_LEAST_SEPARATION = 0.35
_LEAST_PIECES = 4
_ALIKE = 0.7
"""Two detectors whose scores correlate more than this find the same thing."""
_OF_PEAK = 0.4
"""An object takes in the cells that score this share of the image's highest."""
_LARGEST = 0.35
"""What takes a greater share of the image is a background, or the scene itself."""
_SMALL, _UNUSUAL, VERY_UNUSUAL = 0.18, 13.5, 25
"""An object's share of the image, and two levels of its ``peak``."""
_MOST_PEERS = 3
_PEER_PEAK, _PEER_AREA = 11, 0.15


@dataclass(frozen=True, eq=False, kw_only=True)
class VaryingObject(Pasted):
    kind = "object"

    weights: np.ndarray
    bias: float
    """A cell's score is in standard deviations of the other classes' cells."""
    threshold: float
    """An image carries the object if a cell scores more."""
    peak: float
    """The usual highest score in an image that carries it, which says how unlike all else in the images it is."""
    number: int = 1

    @property
    def is_unusual(self) -> bool:
        """What scenes show by nature is large, and like the rest of them."""
        return self.peak >= VERY_UNUSUAL or (self.peak >= _UNUSUAL and self.area <= _SMALL)

    @property
    def id(self) -> str:
        return self.kind if self.number == 1 else f"{self.kind}-{self.number}"

    @property
    def name(self) -> str:
        often = self.masks.mean(axis=0) > 0.5
        stays = often.sum() > 0.5 * self.masks.sum() / len(self.masks)
        noun = ("kind of object", "second kind of object", "third kind of object")[self.number - 1]
        return f"{noun} {place_of(often)}" if stays else f"{noun} that moves about"

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        assert describer
        return [
            _mask(scores, size_of(picture.pixels)) if scores.max() > self.threshold else None
            for picture, scores in zip(pictures, self._scores(pictures, describer), strict=True)
        ]

    def _scores(self, pictures: Sequence[Picture], describer: Describer) -> list[np.ndarray]:
        return [description.cells @ self.weights + self.bias for description in describer.described(pictures)]

    def generous_masks(self, pictures: Sequence[Picture], describer: Describer) -> Iterator[np.ndarray]:
        """Give each image a mask that leaves nothing of the object. It is empty where the object is not found."""
        for picture, scores in zip(pictures, self._scores(pictures, describer), strict=True):
            mask = _mask(scores, size_of(picture.pixels), _OF_PEAK / 2) & (scores.max() > self.threshold)
            yield widened(mask, max(1, side_of(mask) // 16))

    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        return covered(picture.pixels, widened(mask, max(1, side_of(mask) // 20)), blank)


def _mask(scores: np.ndarray, size: Size, of_peak: float = _OF_PEAK) -> np.ndarray:
    """Return the H×W×1 patch around the highest of a grid of scores."""
    enlarged = pixels.resize(scores[..., None].astype(np.float32), size, "bilinear")[..., 0]
    peak = enlarged.max()
    high = enlarged >= min(of_peak * peak, peak)  # the peak may be negative
    labels, _ = ndimage.label(widened(high, max(1, side_of(enlarged) // 64)))
    return ndimage.binary_fill_holes(labels == labels.flat[enlarged.argmax()])[..., None]


@dataclass(frozen=True, eq=False)
class ObjectSearch:
    searched: Searched
    describer: Describer

    @cached_property
    def _own(self) -> np.ndarray:
        return self.describer.cells(self.searched.own)

    @cached_property
    def _others(self) -> np.ndarray:
        return self.describer.cells(self.searched.others)

    @cached_property
    def _usual(self) -> np.ndarray:
        return self._others.mean(axis=(0, 1))

    @cached_property
    def _whitening(self) -> np.ndarray:
        return covariance_factor(self._others)

    def _detector(self, example: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the weights and the bias of the linear discriminant between those features and the usual ones."""
        weights = linalg.cho_solve((self._whitening, True), example - self._usual).astype(np.float32)
        weights /= (self._others @ weights).std() or 1
        return weights, float(-self._usual @ weights)

    def objects(self, hottest: Sequence[Piece]) -> list[VaryingObject]:
        """Find what the class's images have and the others lack, what else they have, and what the maps point to.

        The first is often the class's real object.
        """
        first = self._commonest()
        found = [first, self._besides(first) if first else None, self.like(hottest) if hottest else None]
        distinct: list[VaryingObject] = []
        for candidate in filter(None, found):
            if not any(self._are_alike(candidate, other) for other in distinct):
                distinct.append(replace(candidate, number=len(distinct) + 1))
        return distinct

    def has_peers(self, cue: VaryingObject) -> bool:
        """Say whether half of the other classes have about as unusual an object, as where each is a kind of cell."""
        least_peak = max(_PEER_PEAK, cue.peak / 3)
        every = [*self.searched.own, *self.searched.others]
        counts = Counter(picture.label for picture in self.searched.others).most_common(_MOST_PEERS)
        shows_one = []
        for label in (label for label, count in counts if count > _LEAST_PIECES):
            own = [picture for picture in every if picture.label == label]
            others = [picture for picture in every if picture.label != label]
            found = replace(self, searched=replace(self.searched, own=own, others=others))._commonest()
            shows_one.append(found is not None and found.peak >= least_peak and found.area <= _PEER_AREA)
        return any(shows_one) and sum(shows_one) >= len(shows_one) / 2

    def _commonest(self) -> VaryingObject | None:
        return self._learned(self._own.mean(axis=(0, 1)))

    def _besides(self, found: VaryingObject) -> VaryingObject | None:
        scores = (self._own @ found.weights + found.bias).reshape(-1, *grid_of(self.searched.size))
        taken = ndimage.maximum_filter(scores > _OF_PEAK * found.peak, (1, 5, 5)).reshape(len(scores), -1)
        return None if taken.all() else self._learned(self._own[~taken].mean(axis=0), ~taken)

    def _are_alike(self, first: VaryingObject, second: VaryingObject) -> bool:
        scores = [(self._own @ each.weights).ravel() for each in (first, second)]
        return bool(np.corrcoef(scores)[0, 1] > _ALIKE)

    def like(self, pieces: Sequence[Piece]) -> VaryingObject | None:
        """Find what recurs of those pieces."""
        grid = grid_of(self.searched.size)
        covers = np.stack([pixels.resize(piece.mask.astype(np.float32), grid, "box").ravel() for piece in pieces])
        cells = self.describer.cells([piece.donor for piece in pieces])
        return self._learned(np.einsum("nc,ncf->f", covers, cells) / covers.sum())

    def _learned(self, example: np.ndarray, free: np.ndarray | bool = True) -> VaryingObject | None:
        """Start from an example of its features, and learn only from the cells that are ``free``."""
        for _ in range(_ROUNDS):
            weights, bias = self._detector(example)
            scores = np.where(free, self._own @ weights + bias, -np.inf)
            peaks = scores.max(axis=1, keepdims=True)
            chosen = free & (scores >= 0.6 * peaks) & (peaks >= np.median(peaks))
            if not chosen.any():
                return None
            example = self._own[chosen].mean(axis=0)
        weights, bias = self._detector(example)
        scores = self._own @ weights + bias
        separation, threshold = best_split(scores.max(axis=1), (self._others @ weights + bias).max(axis=1))
        size = self.searched.size
        pieces = [
            Piece(picture, _mask(cells.reshape(grid_of(size)), size))
            for picture, cells in zip(self.searched.own, scores, strict=True)
            if cells.max() > threshold
        ]
        if separation < _LEAST_SEPARATION or len(pieces) < _LEAST_PIECES:
            return None
        peaks = scores.max(axis=1)
        peak = float(np.median(peaks[peaks > threshold]))
        found = VaryingObject.of(pieces, weights=weights, bias=bias, threshold=threshold, peak=peak)
        return found if found.area <= _LARGEST else None
