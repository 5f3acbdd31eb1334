"""Finding marks that recur nearly unchanged. The pixels alone show them. Whether the model minds is tested later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from xaicore.audit.interventions import Intervention, mark
from xaicore.audit.interventions.mark import FixedMark, Mark, RoamingMark
from xaicore.audit.pictures import Picture, Piece, Searched, hottest, lone_band, place_of, plane, side_of, widened
from xaicore.sizes import size_of

_LEAST_SHARE = 0.25
_LEAST_IMAGES = 4
_MOST_FIXED_MARKS = 3
_NOISE = 0.02
"""Differences below this share of a band's spread are rounding."""
_LEAST_AREA, _MOST_AREA = 0.003, 0.5
_WINDOW = 0.2
"""The share of the image around a map's hottest place in which a roaming mark is sought."""
_LEAST_OUTLINE = 1.2
"""The length of a roaming mark's outline over all bands, in sides of the image. Less is in most images by chance."""
_PRESENT = 0.55
"""The share of a mark's outline that must be seen. A see-through one is lost where the ground is as bright."""


@dataclass(frozen=True, eq=False)
class MarkSearch:
    searched: Searched

    @property
    def _least(self) -> int:
        """The fewest of the class's images that must carry a mark."""
        return max(_LEAST_IMAGES, round(_LEAST_SHARE * len(self.searched.own)))

    def marks(self) -> list[Mark]:
        if len(self.searched.own) < _LEAST_IMAGES:
            return []
        fixed = self._fixed()
        starts = {each: hottest(each.heat, _WINDOW) for each in self.searched.own if each.heat is not None}
        roaming = self._roaming(starts, taken_by(fixed, self.searched))
        return [*fixed, roaming] if roaming else [*fixed]

    def _named(self, noun: str, mask: np.ndarray) -> str:
        bands = lone_band(mask)
        return f"{noun} in {self.searched.band_names[bands[0]]}" if bands else noun

    def _fixed(self) -> list[FixedMark]:
        values = np.stack([picture.pixels for picture in self.searched.own])
        values /= self.searched.band_spreads
        steady, levels = steady_pixels(values, self._least)
        found: list[FixedMark] = []
        for patch in sorted(_patches(steady), key=np.sum, reverse=True):
            is_new = not taken_by(found, self.searched)[patch].any()
            if is_new and _LEAST_AREA <= patch.mean() <= _MOST_AREA and len(found) < _MOST_FIXED_MARKS:
                steady_bands = steady[patch].mean(axis=0) >= 0.5
                mask = steady & patch[..., None] & steady_bands
                found += filter(None, [self._fixed_at(mask, levels[mask])])
        return found

    def _fixed_at(self, mask: np.ndarray, template: np.ndarray) -> FixedMark | None:
        spreads = self.searched.band_spreads
        own = mark.differences(self.searched.own, mask, template, spreads)
        others = mark.differences(self.searched.others, mask, template, spreads)
        limit = float(min(3 * np.sort(own)[self._least - 1] + _NOISE, 0.5 * np.median(others)))
        carries = own <= limit
        if carries.sum() < self._least or carries.mean() - (others <= limit).mean() < _LEAST_SHARE / 2:
            return None
        pieces = [Piece(self.searched.own[index], mask) for index in np.flatnonzero(carries).tolist()]
        where = place_of(mask)
        words = self._named("frame" if where == "around the edge" else f"mark {where}", mask)
        return FixedMark.of(pieces, words=words, band_spreads=spreads, template=template, limit=limit)

    def _outlines(self, pictures: Sequence[Picture]) -> np.ndarray:
        return np.stack([mark.outlines(picture, self.searched.band_spreads) for picture in pictures])

    def like(self, piece: Piece) -> RoamingMark | None:
        """Find the mark that a piece of one of the class's images shows, wherever it lies in the others."""
        return self._roaming({piece.donor: piece.mask}, taken_by([], self.searched))

    def _roaming(self, starts: Mapping[Picture, np.ndarray], taken: np.ndarray) -> RoamingMark | None:
        """Start from what some images show within a mask."""
        outlines = self._outlines(self.searched.own)
        outlines *= ~widened(taken, 2)
        spectra = mark.spectra_of(outlines)
        candidates = [
            _settled(outline * starts[picture], outlines, spectra, self._least)
            for picture, outline in zip(self.searched.own, outlines, strict=True)
            if picture in starts
        ]
        for outline in sorted(candidates, key=_length, reverse=True):
            found = self._roaming_with(outline, spectra) if _length(outline) >= _LEAST_OUTLINE else None
            if found:
                return found
        return None

    def _roaming_with(self, outline: np.ndarray, spectra: np.ndarray) -> RoamingMark | None:
        own = dict(zip(self.searched.own, mark.matches(outline, spectra), strict=True))
        shifts = {picture: shift for picture, (share, shift) in own.items() if share >= _PRESENT}
        stencil = self._stencil(outline, shifts) if len(shifts) >= self._least else None
        if stencil is None:
            return None
        in_others = mark.matches(outline, mark.spectra_of(self._outlines(self.searched.others)))
        limit = max(_PRESENT, float(np.quantile([share for share, _ in in_others], 0.8)))
        pieces = [
            Piece(picture, np.roll(stencil, shift, (0, 1))) for picture, (share, shift) in own.items() if share >= limit
        ]
        if len(pieces) < self._least:
            return None
        moves = np.array(list(shifts.values()))
        stays = np.median(np.abs(moves - np.median(moves, axis=0))) < 1
        words = self._named(f"mark {place_of(pieces[0].mask)}" if stays else "mark that moves about", stencil)
        spreads = self.searched.band_spreads
        return RoamingMark.of(pieces, words=words, band_spreads=spreads, outline=outline, stencil=stencil, limit=limit)

    def _stencil(self, outline: np.ndarray, shifts: dict[Picture, mark.Shift]) -> np.ndarray | None:
        """Lay the images on each other by the outline, and return the pixels near it on which they agree."""
        aligned = np.stack([np.roll(picture.pixels, np.negative(shift), (0, 1)) for picture, shift in shifts.items()])
        aligned /= self.searched.band_spreads
        near = widened(plane(outline)[..., None], max(1, side_of(outline) // 32))
        steady, _ = steady_pixels(aligned, max(_LEAST_IMAGES, round(0.7 * len(aligned))), see_through=True)
        stencil = steady & near
        by_band = stencil.sum(axis=(0, 1))
        stencil &= by_band >= 0.5 * by_band.max()
        # Roads and rows of crops recur too, but not in one colour, and not in a small shape of their own.
        is_small = _LEAST_AREA <= plane(stencil).mean() <= _WINDOW
        is_solid = plane(stencil).sum() >= 0.2 * near.sum()
        return stencil if is_small and is_solid else None


def taken_by(marks: Sequence[Intervention], searched: Searched) -> np.ndarray:
    """Return the H×W×1 mask of where the fixed marks among those lie."""
    taken = np.zeros(searched.size, bool)
    for found in marks:
        if isinstance(found, FixedMark):
            taken |= plane(found.masks[0])
    return taken[..., None]


def _patches(steady: np.ndarray) -> list[np.ndarray]:
    """Return each band's largest groups of steady pixels that lie close together, as H×W masks."""
    patches = []
    for band in np.moveaxis(steady, 2, 0):
        labels, _ = ndimage.label(widened(band, max(1, side_of(band) // 24)))
        areas = np.bincount(labels[band])
        patches += [band & (labels == label) for label in np.argsort(-areas)[:_MOST_FIXED_MARKS] if areas[label]]
    return patches


def steady_pixels(values: np.ndarray, least: int, see_through: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Find where at least so many of N×H×W×C images agree far more closely than they otherwise do, and on what."""
    by_band = [_steady_in_band(band, least, see_through) for band in np.moveaxis(values, 3, 0)]
    mask = np.stack([steady for steady, _ in by_band], axis=2)
    in_most_bands = mask.mean(axis=2) > 0.6
    if mask.shape[2] <= 4 and in_most_bands.sum() > 0.25 * plane(mask).sum():  # a mark in a picture takes all colours
        mask = np.repeat(in_most_bands[..., None], mask.shape[2], axis=2)
    mask &= ndimage.uniform_filter(mask.astype(np.float32), (3, 3, 1), mode="mirror") > 0.3  # lone ones agree by chance
    return mask, np.stack([levels for _, levels in by_band], axis=2)


def _steady_in_band(band: np.ndarray, least: int, see_through: bool) -> tuple[np.ndarray, np.ndarray]:
    """A pixel is steady if its ``least`` closest values lie unusually close, or as close as usual but far out."""
    ordered = np.sort(band, axis=0)
    ranges = ordered[least - 1 :] - ordered[: len(ordered) - least + 1]
    narrowest = ranges.min(axis=0)
    levels = np.take_along_axis(ordered, ranges.argmin(axis=0)[None] + least // 2, axis=0)[0]
    usual = np.median(narrowest)

    gaps = np.diff(ordered, axis=0)
    quantum = np.min(gaps, initial=np.inf, where=gaps > 0)  # whole numbers often agree by chance
    is_close = (narrowest < (0.55 if see_through else 0.35) * usual) & (usual > max(_NOISE, 3 * quantum))

    ground = np.median(levels)
    distance = np.abs(levels - ground) / (1.5 * np.median(np.abs(band - ground)) + _NOISE)
    is_as_close = narrowest <= (0.85 if see_through else 1) * usual + _NOISE / 4
    is_far_out = distance > (1 if see_through else 4)
    return is_close | (is_as_close & is_far_out), levels


def _length(outline: np.ndarray) -> float:
    return float(np.square(outline).sum()) / side_of(outline)


def _settled(outline: np.ndarray, outlines: np.ndarray, spectra: np.ndarray, least: int) -> np.ndarray:
    """Lay the images that match an outline best on each other, keep what they have in common, and repeat that."""
    size = size_of(outline).scaled(_WINDOW**0.5 * 1.3)
    window = np.zeros(size_of(outline), bool)
    window[: size.height, : size.width] = True
    for _ in range(3):
        found = mark.matches(outline, spectra)
        best = sorted(range(len(found)), key=lambda index: -found[index][0])[: max(least, len(found) * 2 // 5)]
        mean = np.mean([np.roll(outlines[index], np.negative(found[index][1]), (0, 1)) for index in best], axis=0)
        outline = mean * (np.abs(mean) > 0.5)
        density = ndimage.uniform_filter(np.square(outline).sum(axis=2), size, mode="wrap")
        centre = divmod(int(density.argmax()), density.shape[1])
        outline = outline * np.roll(window, np.subtract(centre, np.floor_divide(size, 2)), (0, 1))[..., None]
    return outline
