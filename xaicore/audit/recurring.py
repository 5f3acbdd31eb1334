"""Marks that recur nearly unchanged: at one place, roaming, or lying over the whole image.

The pixels alone show them, and the maps say where to look for one that roams. Whether the model minds is tested later.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from xaicore.audit.cues import Cue, Picture, Piece, place_of, plane, side_of, strongest, widened
from xaicore.sizes import size_of

RECURS = "it recurs nearly unchanged"
_LEAST_SHARE, _LEAST_IMAGES, _MARKS = 0.25, 4, 3
_NOISE = 0.02
"""Differences below this share of a band's spread are rounding."""
_STEADY = 0.35
"""Of the spread that a class's pixels usually have from image to image."""
_LEAST_AREA, _MOST_AREA = 0.003, 0.5
_WINDOW = 0.2
"""The share of the image around a map's hottest place in which a roaming mark is sought."""
_LEAST_OUTLINE = 1.2
"""Of a roaming mark, summed over bands, in sides of the image. Anything less is in most images by chance."""
_PRESENT = 0.55
"""The share of a mark's outline that must be seen. A see-through one is lost where the ground is as bright."""


@dataclass(frozen=True, eq=False)
class Search:
    own: Sequence[Picture]
    others: Sequence[Picture]
    band_names: Sequence[str]

    @cached_property
    def unit(self) -> np.ndarray:
        """Each band's spread."""
        return np.maximum(
            np.concatenate([p.pixels[::3, ::3] for p in (*self.own, *self.others)]).std(axis=(0, 1)), 1e-9
        )

    def values(self, pictures: Sequence[Picture]) -> np.ndarray:
        stack = np.stack([picture.pixels for picture in pictures])
        stack /= self.unit
        return stack

    @property
    def least(self) -> int:
        return max(_LEAST_IMAGES, round(_LEAST_SHARE * len(self.own)))

    def cues(self) -> list[Cue]:
        if len(self.own) < _LEAST_IMAGES:
            return []
        found = self._fixed()
        return [*found, *self._roaming(found), *self._overlays(found)]

    def _named(self, noun: str, mask: np.ndarray) -> str:
        bands = np.flatnonzero(mask.any(axis=(0, 1)))
        return noun + (f" in {self.band_names[bands[0]]}" if len(bands) == 1 and mask.shape[2] > 1 else "")

    def _fixed(self) -> list[Cue]:
        values = self.values(self.own)
        stencil, template = steady_pixels(values, self.least)
        parts, found = [], list[Cue]()
        for band in range(stencil.shape[2]):
            labels, _ = ndimage.label(plane(widened(stencil[..., [band]], max(1, side_of(stencil) // 24))))
            areas = np.bincount(labels[stencil[..., band]])
            parts += [stencil[..., band] & (labels == label) for label in np.argsort(-areas)[:_MARKS] if areas[label]]
        for part in sorted(parts, key=lambda part: -part.sum()):
            fresh = not self._taken(found)[part].any() and _LEAST_AREA <= part.mean() <= _MOST_AREA
            mask = stencil & part[..., None] & (stencil[part].mean(axis=0) >= 0.5)
            if fresh and len(found) < _MARKS and (cue := self._at(mask, template, values)):
                found.append(cue)
        return found

    def _at(self, mask: np.ndarray, template: np.ndarray, values: np.ndarray) -> Cue | None:
        def distances(stack: np.ndarray) -> np.ndarray:
            return np.abs(stack[:, mask] - template[mask]).mean(axis=1)

        own = distances(values)
        theirs = distances(np.stack([np.where(mask, picture.pixels / self.unit, 0) for picture in self.others]))
        limit = min(3 * np.sort(own)[self.least - 1] + _NOISE, 0.5 * np.median(theirs))
        carriers = own <= limit
        if carriers.sum() < self.least or carriers.mean() - (theirs <= limit).mean() < _LEAST_SHARE / 2:
            return None

        def locate(pictures: Sequence[Picture]) -> list[np.ndarray | None]:
            return [mask if distances(self.values([picture]))[0] <= limit else None for picture in pictures]

        pieces = [Piece(picture, mask) for picture, carries in zip(self.own, carriers, strict=True) if carries]
        where = place_of(mask)
        noun = "frame" if where == "around the edge" else f"mark {where}"
        return Cue("mark", self._named(noun, mask), pieces, locate, RECURS, recurs=True)

    def _outlines(self, picture: Picture) -> np.ndarray:
        """H×W×channels: which way each band steps from pixel to pixel, whatever the ground under a mark is."""
        values, step = picture.pixels / self.unit, max(1, round(side_of(picture.pixels) / 96))
        values = (
            values
            if values.shape[2] <= 16
            else np.stack([part.mean(axis=2) for part in np.array_split(values, 16, axis=2)], axis=2)
        )
        steps = [np.roll(values, -step, axis) - values for axis in (0, 1)]
        steps[0][-step:] = steps[1][:, -step:] = 0
        return np.tanh(np.concatenate(steps, axis=2) / 0.4)

    def _taken(self, fixed: Sequence[Cue]) -> np.ndarray:
        """H×W×1."""
        nothing = np.zeros(self.own[0].pixels.shape[:2], bool)
        return np.logical_or.reduce([nothing, *(plane(cue.pieces[0].mask) for cue in fixed)])[..., None]

    def _roaming(self, fixed: Sequence[Cue]) -> Iterator[Cue]:
        outlines = np.stack([self._outlines(picture) for picture in self.own])
        outlines *= ~widened(self._taken(fixed), 2)
        spectra, best = fft.rfft2(outlines, axes=(1, 2)), []
        for at, picture in enumerate(self.own):
            if picture.heat is not None:
                window = strongest(picture, _WINDOW).mask
                best.append(_settled(outlines[at] * window, outlines, spectra, self.least))
        for template in sorted(best, key=lambda template: -np.square(template).sum()):
            if np.square(template).sum() >= _LEAST_OUTLINE * side_of(template) and (
                cue := self._from(template, spectra)
            ):
                yield cue
                return

    def _from(self, template: np.ndarray, spectra: np.ndarray) -> Cue | None:
        def matches(pictures: Sequence[Picture]) -> list[tuple[float, tuple[int, int]]]:
            return [
                _matches(template, fft.rfft2(self._outlines(picture)[None], axes=(1, 2)))[0] for picture in pictures
            ]

        own = _matches(template, spectra)
        carriers = [(at, shift) for at, (score, shift) in enumerate(own) if score >= _PRESENT]
        if len(carriers) < self.least:
            return None
        aligned = np.stack(
            [np.roll(self.own[at].pixels / self.unit, np.negative(shift), (0, 1)) for at, shift in carriers]
        )
        near = widened(plane(template)[..., None], max(1, side_of(template) // 32))
        mask = steady_pixels(aligned, max(_LEAST_IMAGES, round(0.7 * len(aligned))), see_through=True)[0] & near
        mask &= (counts := mask.sum(axis=(0, 1))) >= 0.5 * counts.max()
        # Roads and rows of crops recur too, but not in one colour, and not in a small shape of their own.
        if not _LEAST_AREA <= mask.any(axis=2).mean() <= _WINDOW or mask.any(axis=2).sum() < 0.2 * near.sum():
            return None
        limit = max(_PRESENT, float(np.quantile([score for score, _ in matches(self.others)], 0.8)))
        if sum(score >= limit for score, _ in own) < self.least:
            return None

        def locate(pictures: Sequence[Picture]) -> list[np.ndarray | None]:
            return [np.roll(mask, shift, (0, 1)) if score >= limit else None for score, shift in matches(pictures)]

        pieces = [Piece(self.own[at], np.roll(mask, shift, (0, 1))) for at, shift in carriers if own[at][0] >= limit]
        stays = (
            np.median(np.abs([shift for _, shift in carriers] - np.median([shift for _, shift in carriers], axis=0)))
            < 1
        )
        noun = f"mark {place_of(pieces[0].mask)}" if stays else "mark that moves about"
        return Cue("mark", self._named(noun, mask), pieces, locate, RECURS, recurs=True)

    def _overlays(self, fixed: Sequence[Cue]) -> Iterator[Cue]:
        """What the class's mean image has over the others': a colour cast, and a faint pattern."""
        mean, theirs = (np.mean([picture.pixels for picture in some], axis=0) for some in (self.own, self.others))
        taken = self._taken(fixed)
        gain = np.where(taken, np.median(mean - theirs, axis=(0, 1)), mean - theirs)
        cast = np.broadcast_to(np.median(gain, axis=(0, 1)), gain.shape)
        fine = (mean - ndimage.gaussian_filter(mean, side_of(mean) / 32, axes=(0, 1))) * ~widened(
            taken, side_of(mean) // 12
        )
        contrast = np.median([(picture.pixels / self.unit).std(axis=(0, 1)).mean() for picture in self.own])
        whole = np.ones((*mean.shape[:2], 1), bool)
        # A sea is blue all over, and that is what it is. A cast lies over images that have a content of their own.
        over_content = "it lies over every part of the images" * bool(contrast > 0.6)
        halves = [np.mean([p.pixels for p in self.own[start::2]], axis=0) for start in (0, 1)]
        first, second = (
            (half - ndimage.gaussian_filter(half, side_of(half) / 32, axes=(0, 1))) * (fine != 0) for half in halves
        )
        repeats = (first * second).sum() > 0.5 * np.sqrt(np.square(first).sum() * np.square(second).sum())
        for name, added, artefact in (("overall colour", cast, over_content), ("faint pattern all over", fine, RECURS))[
            : 1 + int(repeats)
        ]:
            direction = added / self.unit**2

            def amount(picture: Picture, added: np.ndarray = added, direction: np.ndarray = direction) -> float:
                return float(((picture.pixels - theirs) * direction).sum() / ((added * direction).sum() or 1))

            def locate(pictures: Sequence[Picture], amount: object = amount) -> list[np.ndarray | None]:
                return [whole if amount(picture) > 0.5 else None for picture in pictures]  # type: ignore[operator]

            if pieces := [Piece(picture, whole) for picture in self.own if amount(picture) > 0.5]:
                yield Cue("overlay", name, pieces, locate, artefact, recurs=True, added=added.astype(np.float32))


def steady_pixels(values: np.ndarray, least: int, see_through: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Of N×H×W×C images: where at least so many agree far more closely than the images otherwise do, and on what."""
    masks, levels = [], []
    for band in np.moveaxis(values, 3, 0):
        ordered = np.sort(band, axis=0)
        widths = ordered[least - 1 :] - ordered[: len(ordered) - least + 1]
        width, level = (
            widths.min(axis=0),
            np.take_along_axis(ordered, widths.argmin(axis=0)[None] + least // 2, axis=0)[0],
        )
        step = np.min(steps := np.diff(ordered, axis=0), initial=np.inf, where=steps > 0)  # whole numbers often agree
        usual, ground = np.median(width), np.median(level)
        apart = np.abs(level - ground) / (1.5 * np.median(np.abs(band - ground)) + _NOISE)
        close = (width < (0.55 if see_through else _STEADY) * usual) & (usual > max(_NOISE, 3 * step))
        masks.append(
            close | ((width <= (0.85 if see_through else 1) * usual + _NOISE / 4) & (apart > (1 if see_through else 4)))
        )
        levels.append(level)
    mask = np.stack(masks, axis=2)
    if mask.shape[2] <= 4 and (together := mask.mean(axis=2) > 0.6).sum() > 0.25 * mask.any(axis=2).sum():
        mask = np.repeat(together[..., None], mask.shape[2], axis=2)
    # Lone pixels agree by chance.
    mask &= ndimage.uniform_filter(mask.astype(np.float32), (3, 3, 1), mode="mirror") > 0.3
    return mask, np.stack(levels, axis=2)


def _matches(template: np.ndarray, spectra: np.ndarray) -> list[tuple[float, tuple[int, int]]]:
    """For each image: the largest share of the template's outline that is seen in it, and how far that is shifted."""
    products = np.einsum("nhwc,hwc->nhw", spectra, fft.rfft2(template, axes=(0, 1)).conj())
    shares = fft.irfft2(products, template.shape[:2]) / (np.square(template).sum() or 1)
    return [(float(each.max()), divmod(int(each.argmax()), each.shape[1])) for each in shares]


def _settled(template: np.ndarray, outlines: np.ndarray, spectra: np.ndarray, least: int) -> np.ndarray:
    """What the images that match it best have in common, once they are laid on each other, again and again."""
    size = size_of(template).scaled(_WINDOW**0.5 * 1.3)
    for _ in range(3):
        found = _matches(template, spectra)
        best = sorted(range(len(found)), key=lambda at: -found[at][0])[: max(least, len(found) * 2 // 5)]
        mean = np.mean([np.roll(outlines[at], np.negative(found[at][1]), (0, 1)) for at in best], axis=0)
        template = mean * (np.abs(mean) > 0.5)
        weight = ndimage.uniform_filter(np.square(template).sum(axis=2), size, mode="wrap")
        window = np.zeros(weight.shape, bool)
        window[: size.height, : size.width] = True
        template = (
            template
            * np.roll(
                window, np.subtract(divmod(int(weight.argmax()), weight.shape[1]), np.floor_divide(size, 2)), (0, 1)
            )[..., None]
        )
    return template
