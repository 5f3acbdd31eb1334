"""What may leave, in a copy of a results file or in a report. Whatever is not listed here is left out."""

from enum import IntEnum

from xaicore import catalog
from xaicore.records import Classifier


class Clearance(IntEnum):
    """How much of a classifier's results may leave. Each level lets out all that the one before does."""

    SCORES = 0
    """Someone's own images, exported without their pixels. Numbers replace their names."""
    NAMES = 1
    """A public dataset, exported without its images. Any machine that has it can show them by name."""
    MAPS = 2
    """The same with its maps. Only the shipped study has this level, and no command or page makes that."""
    IMAGES = 3


ALLOWED: dict[str, dict[Clearance, str]] = {
    "classifiers": {Clearance.SCORES: "id dataset model spec"},
    "heads": {Clearance.SCORES: "classifier seed accuracy train_images test_images", Clearance.NAMES: "weight bias"},
    "answers": {Clearance.SCORES: "classifier predicted"},
    "probes": {Clearance.NAMES: "classifier logits"},
    "images": {Clearance.SCORES: "classifier position name label key", Clearance.IMAGES: "picture region"},
    "pictures": {Clearance.IMAGES: "id pixels"},
    "studies": {Clearance.SCORES: "id name classifier seeds settings recipe provenance revisions"},
    "explanations": {
        Clearance.SCORES: "study image seed method target probability seconds model_calls method_revision",
        Clearance.MAPS: "map scale bands note",
    },
    "cells": {Clearance.SCORES: "study image seed method metric value reason failed method_revision metric_revision"},
    "pasted": {Clearance.SCORES: "classifier image revision spec", Clearance.IMAGES: "pixels pieces"},
    "pasted_maps": {Clearance.IMAGES: "study image method piece map scale"},
    "lime": {Clearance.MAPS: "classifier segmenter image segments probabilities fits"},
    "layouts": {Clearance.MAPS: "id points"},
    "audited_classes": {Clearance.SCORES: "classifier label figures", Clearance.MAPS: "heatmap"},
    "audit_cues": {
        Clearance.SCORES: "classifier label class cue images_with flips found_with found_without suspect figures",
        Clearance.IMAGES: "images crops tests maps",
    },
    "interventions": {Clearance.IMAGES: "classifier label id arrays"},
    "carriers": {Clearance.NAMES: "classifier label id class cue part parts images"},
    "checks": {
        Clearance.SCORES: "classifier kind figures",
        Clearance.IMAGES: "basis slice_values pairs captions pictures",
    },
    "audit_groups": {Clearance.SCORES: "classifier model_group"},
}
"""By table, the columns that each clearance adds."""


def clearance(classifier: Classifier, images: bool, shipping: bool = False) -> Clearance:
    if images or catalog.is_generated(classifier.dataset):  # generated scenes are nobody's data
        return Clearance.IMAGES
    if classifier.dataset not in catalog.DATASETS:
        return Clearance.SCORES
    return Clearance.MAPS if shipping else Clearance.NAMES


def columns(table: str, level: Clearance) -> set[str]:
    """Return the columns of a table that may leave at that level."""
    allowed = set()
    for needed, names in ALLOWED.get(table, {}).items():
        if needed <= level:
            allowed.update(names.split())
    return allowed


def reason(text: str | None, failed: bool, level: Clearance) -> str | None:
    """Return a cell's reason as it may leave. An error's message can come from anyone's code, and may name a file."""
    if failed and level == Clearance.SCORES:
        return "Failed."
    return text


def numbered(names: list[str]) -> dict[str, str]:
    """Map a classifier's image names to "image 01" and so on. They are given in the test order, which is a shuffle."""
    digits = len(str(len(names)))
    return {name: f"image {number:0{digits}}" for number, name in enumerate(names, 1)}
