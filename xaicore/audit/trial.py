"""Testing a cue on the model, with images that played no part in finding it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from xaicore import drawing
from xaicore.audit import regions
from xaicore.audit.cues import Cue, Picture, Piece, covered, plane, strongest
from xaicore.audit.examiner import Examiner
from xaicore.data.pasting import overlay
from xaicore.records import CueResult, Rate

ALPHA = 0.05
"""Shared among all the cues tried."""
LEAST_FLIPS = 0.3
TIMES_CONTROL = {True: 1.5, False: 2}
"""By whether the cue recurs unchanged. One that merely keeps to a place may be a sky, and must do more."""
_FIRST, _PROMISING = 24, 0.2
"""A cue that flips less than this share of the first hosts gets no more."""
_RECURS = 0.15
"""Of the held-out images must carry what seemed to recur."""
_CROPS, _PAIRS, _SIDE = 6, 2, 128


def rate(outcomes: np.ndarray, z: float) -> Rate:
    """With Wilson's interval. Outcomes lie from 0 to 1."""
    if not (count := len(outcomes)):
        return Rate(np.nan, 0.0, 1.0, 0)
    share, wide = float(np.mean(outcomes)), z * z / count
    reach = z * (share * (1 - share) / count + wide / (4 * count)) ** 0.5
    return Rate(
        share,
        max(0.0, (share + wide / 2 - reach) / (1 + wide)),
        min(1.0, (share + wide / 2 + reach) / (1 + wide)),
        count,
    )


@dataclass(frozen=True, eq=False)
class Trial:
    examiner: Examiner
    label: int
    mapped: Sequence[Picture]
    """Of the class, with their maps, from which the controls come."""
    own: Sequence[Picture]
    others: Sequence[Picture]
    cues_tried: int

    def _gets_class(self, images: Iterable[np.ndarray]) -> np.ndarray:
        return self.examiner.answers(images) == self.label

    def _controls(self, cue: Cue) -> list[Piece]:
        """The strongest regions outside the cue, as large as it is."""
        area = float(np.mean([piece.mask.any(axis=2).mean() for piece in cue.pieces]))
        area = regions.AREA if area == 1 else min(area, regions.AREA) if cue.recurs else min(area, 1 - area)
        known = {donor.name: mask for donor, mask in cue.pieces}
        # Any other image's strongest region lies outside a group of regions.
        masks = [None] * len(self.mapped) if cue.kind == "regions" else cue.locate(self.mapped)
        return [
            strongest(picture, area, known.get(picture.name, mask))
            for picture, mask in zip(self.mapped, masks, strict=True)
        ]

    def run(self, cue: Cue) -> CueResult:
        z, blank = float(norm.isf(ALPHA / 2 / self.cues_tried)), self.examiner.blank
        hosts = [
            host
            for host, said in zip(self.others, self.examiner.predicted(self.others), strict=True)
            if said not in (self.label, -1)
        ]
        controls = self._controls(cue)
        flips = self._gets_class(cue.pasted(host, turn) for turn, host in enumerate(hosts[:_FIRST]))
        if promising := flips.sum() >= _PROMISING * len(flips):
            flips = np.append(
                flips, self._gets_class(cue.pasted(host, turn) for turn, host in enumerate(hosts) if turn >= _FIRST)
            )
        hosts = hosts[: len(flips)]
        pieces = (controls[turn % len(controls)] for turn in range(len(hosts)))
        control = self._gets_class(
            overlay(host.pixels, donor.pixels, mask) for host, (donor, mask) in zip(hosts, pieces, strict=True)
        )
        if flips.sum() > max(control.sum(), LEAST_FLIPS * len(hosts) / 2):
            control = max([control, *map(self._gets_class, cue.stand_ins(hosts))], key=np.sum)
        ahead, behind = int((flips & ~control).sum()), int((control & ~flips).sum())
        clear = ahead - behind > norm.isf(ALPHA / self.cues_tried) * (ahead + behind) ** 0.5  # McNemar's test
        moves = bool(clear and flips.mean() >= max(LEAST_FLIPS, TIMES_CONTROL[cue.recurs] * control.mean()))
        carriers = [
            (picture, mask) for picture, mask in zip(self.own, cue.locate(self.own), strict=True) if mask is not None
        ]
        carrying, carriers = len(carriers), carriers[: None if promising else _FIRST // 2]
        without = self._gets_class(image for pair in carriers for image in cue.removed(*pair, blank)).reshape(-1, 2)
        # Only the mapped images have strongest regions of their own.
        spared = self._gets_class(image for piece in controls for image in covered(*piece, blank)).reshape(-1, 2)
        found = self.examiner.predicted([picture for picture, _ in carriers]) == self.label
        pairs = [(hosts[at].pixels, cue.pasted(hosts[at], at)) for at in np.argsort(~flips, kind="stable")[:_PAIRS]]
        for at in np.argsort(~found | without[:, 1], kind="stable")[:1]:
            pairs.append((carriers[at][0].pixels, cue.removed(carriers[at][0], carriers[at][1], blank)[1]))
        tests = [image for pair in pairs for image in pair]
        chances = (
            np.nan_to_num(self.examiner.model.probabilities(self.examiner.logits(tests))) if tests else np.empty((0, 1))
        )
        return CueResult(
            cue.name,
            cue.kind,
            carrying / len(self.own) if self.own else None,
            rate(flips, z),
            rate(control, z),
            rate(found, z),
            rate(without.mean(axis=1), z),
            rate(spared.mean(axis=1), z),
            tuple(without.mean(axis=0).tolist()) if carriers else (),
            moves,
            cue.artefact * (not cue.recurs or carrying >= _RECURS * len(self.own)),
            images=[picture.name for picture in self._shown(cue)],
            answers=[(int(row.argmax()), float(row.max())) for row in chances],
            pictures=self._pictures(cue, tests),
        )

    def _shown(self, cue: Cue) -> list[Picture]:
        donors = {piece.donor.name for piece in cue.pieces}
        return [picture for picture in self.mapped if picture.name in donors]

    def _pictures(self, cue: Cue, tests: list[np.ndarray]) -> dict[str, np.ndarray]:
        bands = np.flatnonzero(cue.pieces[0].mask.any(axis=(0, 1)))
        shown = bands.tolist() if len(bands) == 1 < cue.pieces[0].mask.shape[2] else ()

        def drawn(image: np.ndarray) -> np.ndarray:
            return drawing.picture(image, self.examiner.model.preprocessor.display, shown)

        maps = [drawing.heatmap(p.heat, drawn(p.pixels)) for p in self._shown(cue)[:3] if p.heat is not None]
        made = {
            "crops": [drawing.crop(drawn(donor.pixels), plane(mask), 64) for donor, mask in cue.pieces[:_CROPS]],
            "tests": [drawing.thumbnail(drawn(image), _SIDE) for image in tests],
            "maps": [drawing.thumbnail(image, _SIDE) for image in maps],
        }
        return {name: np.stack(images) for name, images in made.items() if images}

    def by_class(self, cue: Cue) -> list[tuple[int, int, float, float, float]]:
        """Each class's accuracy as its images are, with the cue on all of them, and with it on none."""
        pictures = [*self.own, *self.others]
        labels, masks = np.array([picture.label for picture in pictures]), cue.locate(pictures)
        # A place is in every image, but holds the cue only in those of its class.
        has = [
            mask is not None and (cue.kind == "mark" or picture.label == self.label)
            for picture, mask in zip(pictures, masks, strict=True)
        ]
        as_they_are = (self.examiner.predicted(pictures) == labels).astype(float)
        with_it, without, lack, carry = (
            as_they_are.copy(),
            as_they_are.copy(),
            np.flatnonzero(~np.array(has)),
            np.flatnonzero(has),
        )
        with_it[lack] = self.examiner.answers(cue.pasted(pictures[at], int(at)) for at in lack) == labels[lack]
        removed = (image for at in carry for image in cue.removed(pictures[at], masks[at], self.examiner.blank))  # type: ignore[arg-type]
        without[carry] = (self.examiner.answers(removed).reshape(-1, 2) == labels[carry, None]).mean(axis=1)
        return [
            (
                int(label),
                int((mine := labels == label).sum()),
                float(as_they_are[mine].mean()),
                float(with_it[mine].mean()),
                float(without[mine].mean()),
            )
            for label in np.unique(labels)
        ]

    def bands(self, pictures: Sequence[Picture]) -> list[float]:
        """The share that still get the class with each band blanked, and last with none."""
        count, blank = len(self.examiner.blank), self.examiner.blank
        blanked = (np.where(np.arange(count) == band, blank, p.pixels) for band in range(count + 1) for p in pictures)
        return self._gets_class(blanked).reshape(count + 1, -1).mean(axis=1).tolist()
