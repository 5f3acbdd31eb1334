"""What may leave, in a copy of a results file or in a report. Whatever is not listed here stays home."""

from enum import IntEnum

from xaicore import catalog
from xaicore.records import Classifier


class Clearance(IntEnum):
    """Each lets out all that the one before does."""

    SCORES = 0
    """Someone's own images, sent without them. They are numbered."""
    NAMES = 1
    """A public dataset, sent without its images. Any machine that has it can show them by name."""
    MAPS = 2
    """The same in the shipped study, which no command or page makes."""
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
    "audits": {Clearance.SCORES: "classifier label figures", Clearance.MAPS: "heatmap"},
    "audit_cues": {
        Clearance.SCORES: "classifier label class cue images_with flips found_with found_without suspect figures",
        Clearance.IMAGES: "images crops tests maps",
    },
}
"""By table, the columns that each clearance adds."""


def clearance(classifier: Classifier, images: bool, shipping: bool = False) -> Clearance:
    if images or catalog.is_generated(classifier.dataset):  # generated scenes are nobody's data
        return Clearance.IMAGES
    if classifier.dataset not in catalog.DATASETS:
        return Clearance.SCORES
    return Clearance.MAPS if shipping else Clearance.NAMES


def columns(table: str, level: Clearance) -> set[str]:
    return {name for needed, names in ALLOWED.get(table, {}).items() if needed <= level for name in names.split()}


def reason(text: str | None, failed: bool, level: Clearance) -> str | None:
    """An error's words are anyone's, and may name a file."""
    return "Failed." if failed and level == Clearance.SCORES else text


def numbered(names: list[str]) -> dict[str, str]:
    """For a classifier's images in the test order, which is a shuffle."""
    return {name: f"image {number:0{len(str(len(names)))}}" for number, name in enumerate(names, 1)}
