"""Asking the second opinion whether a cue belongs to its class.

A probe is fitted on images in which the cue says nothing about the class. If it still knows the class, and the cue
hardly flips it, then the class can be told without the cue, and the cue is not like the rest of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import cosine_similarity

from xaicore.audit.interventions import Background, Intervention, Property, VaryingObject
from xaicore.audit.interventions.varying_object import ObjectSearch
from xaicore.audit.pictures import Picture, Searched, covered, hottest, plane, widened
from xaicore.audit.second_opinion import Describer, Probe, covariance_factor, grid_of
from xaicore.audit.separation import auc
from xaicore.audit.trial import Trial
from xaicore.data import pixels
from xaicore.records import SecondOpinion

_LEAST_HOSTS = 8
_LEAST_AREA, _MOST_AREA = 0.12, 0.25
"""The share of an image that is hidden where another class's object is thought to lie."""


@dataclass(frozen=True, eq=False)
class Consultation:
    searched: Searched
    trial: Trial
    describer: Describer
    tags: Sequence[Intervention] = ()
    """Marks that would give the class away, whatever else is hidden."""

    def on(self, cue: Intervention) -> SecondOpinion | None:
        """Return the probe's figures, or None for a kind of cue that is judged without them."""
        hosts = self.trial.hosts
        if not isinstance(cue, Property | VaryingObject | Background) or not self.trial.own or len(hosts) < 2:
            return None
        is_ordinary = isinstance(cue, VaryingObject) and not cue.is_unusual
        if is_ordinary or (isinstance(cue, Background) and cue.is_known):
            return None
        search = ObjectSearch(self.searched, self.describer)
        has_peers = isinstance(cue, VaryingObject) and search.has_peers(cue)
        untouched = self._untouched(hosts)
        # The probe learns to look past a background, so it is shown one where it does look.
        add = cue.in_the_middle if isinstance(cue, Background) else cue.add
        with_cue = self.describer.whole(add(host, turn) for turn, host in enumerate(hosts))
        if isinstance(cue, Property):
            probe = self._fitted_with_and_without(cue)
            own, others = self._untouched(self.trial.own), with_cue
        else:
            probe = Probe(*self._hidden(cue, self.searched.own, self.searched.others, has_peers))
            own, others = self._hidden(cue, self.trial.own, hosts, has_peers)
        own_scores, other_scores = probe.scores(own), probe.scores(others)
        groups = _by_class(other_scores, hosts) if has_peers else [other_scores]
        is_other_class = probe.scores(untouched) <= 0
        return SecondOpinion(
            knows=min(auc(own_scores, group) for group in groups),
            flips=float((probe.scores(with_cue) > 0)[is_other_class].mean()) if is_other_class.any() else 1.0,
            recognises=_share_recognised(untouched, with_cue),
            has_peers=has_peers,
        )

    def _untouched(self, pictures: Sequence[Picture]) -> np.ndarray:
        return np.array([description.whole for description in self.describer.described(pictures)])

    def _fitted_with_and_without(self, cue: Property) -> Probe:
        """Even the property out, by showing each image both with it and without it."""
        own, others = self.searched.own, self.searched.others
        removed = self.describer.whole(cue.removed(picture) for picture in own)
        added = self.describer.whole(cue.add(picture, turn) for turn, picture in enumerate(others))
        return Probe(np.concatenate([self._untouched(own), removed]), np.concatenate([self._untouched(others), added]))

    def _hidden(
        self, cue: VaryingObject | Background, own: Sequence[Picture], others: Sequence[Picture], has_peers: bool
    ) -> list[np.ndarray]:
        """Describe both sets of images, with the object covered or on the backgrounds of other classes."""
        if isinstance(cue, Background):
            return [self.describer.whole(self._on_other_backgrounds(cue, pictures)) for pictures in (own, others)]
        own_masks = self._masks_of_cues(cue, own)
        other_masks = self._masks_of_cues(cue, others)
        if has_peers:  # they lose their objects too, or the class would be known as the one with nothing left
            other_masks |= self._strangest(others, cue.area)
        return [
            self.describer.whole(self._covered(own, own_masks, other_masks)),
            self.describer.whole(self._covered(others, other_masks, own_masks)),
        ]

    def _on_other_backgrounds(self, cue: Background, pictures: Sequence[Picture]) -> Iterator[np.ndarray]:
        others = self.searched.others
        for turn, picture in enumerate(pictures):
            yield cue.in_its_shape(picture, others[(turn + 1) % len(others)].pixels, turn)

    def _masks_of_cues(self, cue: VaryingObject, pictures: Sequence[Picture]) -> np.ndarray:
        masks = np.stack(list(cue.generous_masks(pictures, self.describer)))
        for tag in self.tags:
            for mask, found in zip(masks, tag.detect(pictures, self.describer), strict=True):
                if found is not None:
                    mask |= widened(plane(found), 1)[..., None]
        return masks

    def _strangest(self, pictures: Sequence[Picture], area: float) -> np.ndarray:
        """Return the region of each image that is least like anything in the class, by Mahalanobis distance."""
        usual = self.describer.cells(self.searched.own)
        whitening = linalg.inv(covariance_factor(usual)).T.astype(np.float32)
        distances = np.square((self.describer.cells(pictures) - usual.mean(axis=(0, 1))) @ whitening).sum(axis=2)
        size = self.searched.size
        heats = (pixels.resize(cells.reshape(*grid_of(size), 1), size, "bilinear")[..., 0] for cells in distances)
        return np.stack([hottest(heat, float(np.clip(area, _LEAST_AREA, _MOST_AREA))) for heat in heats])

    def _covered(self, pictures: Sequence[Picture], masks: np.ndarray, also: np.ndarray) -> Iterator[np.ndarray]:
        """Each image also gets a mask of the other set, so that the shapes of the covers say nothing of the class."""
        for turn, (picture, mask) in enumerate(zip(pictures, masks, strict=True)):
            yield covered(picture.pixels, mask | also[turn % len(also)], self.trial.examiner.blank)[-1]


def _by_class(scores: np.ndarray, hosts: Sequence[Picture]) -> list[np.ndarray]:
    """Part the hosts' scores, since one class that has a cue of its own is easily told from any other."""
    labels = np.array([host.label for host in hosts])
    groups = [scores[labels == label] for label in np.unique(labels)]
    return [group for group in groups if len(group) >= _LEAST_HOSTS] or [scores]


def _share_recognised(untouched: np.ndarray, edited: np.ndarray) -> float:
    """Return the share of edited images that are more like their own original than like any other."""
    likeness = cosine_similarity(edited - edited.mean(axis=0), untouched - untouched.mean(axis=0))
    return float(np.mean(likeness.argmax(axis=1) == np.arange(len(edited))))
