"""Leaks, sources and mistakes, from files to findings, without the search for shortcuts."""

import csv
import shutil
from dataclasses import replace
from functools import partial

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from PIL import Image
from scipy import stats

import precompute
from precompute import pipeline
from precompute.stages.leaks import LeaksStage
from precompute.stages.mistakes import MistakesStage
from precompute.stages.sources import SourcesStage
from tests import toys
from xaicore.progress import silent
from xaicore.records import ClassAudit, CueResult, Rate
from xaicore.records.checks import Checks, Giveaway, Leaks, Sources
from xaicore.records.concerns import concerns, leak_is_a_fault, level_of_recall, outcome_of_model
from xaicore.stats.accuracy import Tally, p_of_lower
from xaicore.store.reader import Results


def checked(data, model="tests.toys:by_colour", min_recall=None):
    """Return the checks, the concerns and the pairs."""
    stages = [LeaksStage, SourcesStage, partial(MistakesStage, min_recall=min_recall)]
    options = pipeline.Options(results=data.parent / "r.duckdb")
    [key] = pipeline.run([precompute.Study(data, model, size=32)], stages, options, may_guess=True).classifiers
    with Results(options.results) as results:
        checks = results.checks(key, with_values=True)
        return checks, concerns(toys.COLOURS, [], checks), results.pairs(key)


def save(file, colour, index):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(toys.picture(colour, index)[0]).save(file)


@pytest.fixture
def ward(tmp_path):
    """It has 20 training and 20 test images of each colour."""
    for colour in toys.COLOURS:
        for index in range(40):
            save(tmp_path / "ward" / ("train", "test")[index // 20] / colour / f"{index}.png", colour, index)
    return tmp_path / "ward"


def labels_file(ward, **columns):
    """Each further column is a function of the colour and the index."""
    with (ward.parent / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "split", *columns])
        for image in sorted(ward.glob("*/*/*")):
            cells = [value(image.parent.name, int(image.stem)) for value in columns.values()]
            table.writerow([image.relative_to(ward.parent), image.parent.name, image.parts[-3], *cells])
    return ward.parent / "labels.csv"


def test_clean_data_gives_nothing(ward):
    checks, found, pairs = checked(ward)
    assert (found, pairs, checks.leaks.training_images, checks.leaks.on_unseen) == ([], [], 60, (60, 60))


def test_validation_images_alone_are_searched_but_clear_no_test_image(ward):
    (ward / "train").rename(ward / "val")
    shutil.copy(ward / "val/red/0.png", ward / "test/red/copy.png")
    leaks = checked(ward)[0].leaks
    assert (leaks.training_images, leaks.exact, leaks.left_out_by_class) == (0, 1, {2: 1})


def test_copies_are_counted_once_listed_and_left_out_of_the_accuracy(ward):
    for index in (20, 21, 22):
        shutil.copy(ward / f"test/red/{index}.png", ward / f"train/red/copy{index}.png")
    shutil.copy(ward / "test/red/20.png", ward / "test/red/twice.png")
    Image.open(ward / "test/blue/20.png").transpose(Image.FLIP_LEFT_RIGHT).save(ward / "train/blue/flipped.png")
    Image.open(ward / "train/blue/0.png").resize((64, 64)).save(ward / "train/green/blue.png")
    for index in range(30, 36):
        save(ward / f"test/red/{index}.png", "green", 100 + index)
    checks, [leak], pairs = checked(ward)

    assert (checks.leaks.exact, checks.leaks.near, checks.leaks.across_classes) == (3, 1, 2)
    assert (checks.leaks.on_unseen, checks.leaks.on_leaked) == ((50, 56), (4, 4))
    assert checks.mistakes.recalls == {0: (19, 19), 1: (20, 20), 2: (11, 17)}
    assert (leak.kind, leak.level, leak.label) == ("leak", "fault", None)
    assert "4 (7%) leak from the training images: 3 exact copies and 1 near copy" in leak.sentence
    assert {(first.name, second.name, relation) for first, second, relation in pairs} == {
        *((f"test/red/{index}.png", f"train/red/copy{index}.png", "exact copy") for index in (20, 21, 22)),
        ("test/red/twice.png", "train/red/copy20.png", "exact copy"),
        ("test/blue/20.png", "train/blue/flipped.png", "near copy"),
        ("train/blue/0.png", "train/green/blue.png", "near copy"),
    }


def test_a_run_shows_the_accuracy_without_the_leak_and_stores_the_same_as_before(ward):
    for index in range(20, 30):
        shutil.copy(ward / f"test/red/{index}.png", ward / f"train/red/copy{index}.png")
        save(ward / f"test/blue/{index}.png", "green", 100 + index)
    study = toys.study(ward, methods=["saliency"], metrics=["complexity"], images=1)
    outcome = precompute.run(study, ward.parent / "r.duckdb", progress=silent)
    assert "accuracy 80.0% on 50 images, or 83.3% with the leaked ones" in repr(outcome)
    assert outcome.accuracy[["accuracy", "test_images"]].to_numpy().tolist() == [[50 / 60, 60]]


def test_a_group_or_a_file_that_is_listed_on_both_sides_leaks(ward):
    assert checked(labels_file(ward))[1] == []
    patients = {0: "Ann", 20: "ANN", 1: "n/a", 21: "n/a"}
    file = labels_file(ward, **{"Patient ID": lambda colour, index: patients.get(index, f"{colour}{index}")})
    file.write_text(file.read_text() + "ward/test/red/39.png,red,train,\n")
    checks, [leak], _ = checked(file)
    assert (checks.leaks.grouped, checks.leaks.exact, leak.level) == (3, 1, "fault")
    assert "3 images whose “Patient ID” also occurs in training" in leak.sentence


def test_training_images_that_are_scored_for_lack_of_others_all_leak(ward):
    for image in ward.glob("test/*/*"):
        image.rename(ward / "test" / f"{image.parent.name}{image.name}")
    for colour in toys.COLOURS:
        (ward / "test" / colour).rmdir()
    checks, [leak], _ = checked(ward)
    assert (checks.leaks.exact, "No test image is left" in leak.sentence) == (60, True)


@pytest.mark.parametrize(
    ("on_unseen", "on_leaked", "is_a_fault"),
    [
        ((950, 950), (50, 50), False),
        ((949, 949), (51, 51), True),
        ((480, 960), (40, 40), True),
        ((480, 960), (22, 40), False),
    ],
)
def test_a_leak_is_a_fault_above_5_per_cent_or_where_it_inflates(on_unseen, on_leaked, is_a_fault):
    counts = {"test_images": 1000, "training_images": 9, "exact": on_leaked[1], "near": 0, "grouped": 0}
    rest = {"positions": [], "across_classes": 0, "crowded": 0, "group_columns": []}
    leaks = Leaks(**counts, **rest, on_unseen=Tally(*on_unseen), on_leaked=Tally(*on_leaked))
    assert leak_is_a_fault(leaks) == is_a_fault


SAVED = {
    "size": lambda image, file: image.resize((48, 48)).save(file),
    "format": lambda image, file: image.save(file, "BMP"),
    "bit depth": lambda image, file: imagecodecs.imwrite(file, np.array(image, np.uint16) * 257),
    "JPEG quality": lambda image, file: image.save(file, "JPEG", quality=83),
}


@pytest.mark.parametrize("trait", SAVED)
def test_a_trait_that_gives_a_class_away_is_a_doubt(ward, trait):
    for file in ward.glob("*/*/*"):
        image = Image.open(file).copy()
        if file.parent.name == "red":
            SAVED[trait](image, file)
        elif trait == "JPEG quality":
            image.save(file, "JPEG", quality=95)
    checks, [doubt], _ = checked(ward)
    [found] = checks.sources.giveaways
    assert (doubt.kind, doubt.level, doubt.address) == ("source", "doubt", "red/source")
    assert (found.trait, abs(found.own.share - found.others.share), found.own.images) == (trait, 1, 20)
    assert trait != "JPEG quality" or "quality 95" in doubt.sentence


def test_splits_that_differ_are_a_doubt_and_traits_that_vary_alike_are_none(ward):
    rng = np.random.default_rng(0)
    for file in ward.glob("*/*/*"):
        Image.open(file).resize(rng.integers(32, 48, 2).tolist()).save(file, rng.choice(["PNG", "BMP"]))
    assert checked(ward)[1] == []
    for file in ward.glob("test/*/*"):
        Image.open(file).resize((64, 32)).save(file)
    [doubt] = checked(ward)[1]
    assert (doubt.address, doubt.label, "100% of them are 64×32 pixels" in doubt.sentence) == ("splits", None, True)


@pytest.mark.parametrize(("kind", "level"), [("sharpness", "fault"), ("mark", "doubt")])
def test_a_source_is_a_fault_where_a_cue_at_fault_shows_that_the_model_uses_it(kind, level):
    rates = dict.fromkeys(("flips", "control_flips", "found_with", "found_without", "control_found"), Rate(1))
    cue = CueResult(name="blurrier", kind=kind, images_with=1, **rates, by_fill=(), moves=True, level="fault")
    audit = ClassAudit(label=2, method="lime", accuracy=1, tested=9, confusions=[], bands=[], cues=[cue])
    giveaway = Giveaway(label=2, trait="size", rule="are small", own=Tally(9, 9), others=Tally(0, 9), also=[])
    checks = Checks(sources=Sources(giveaways=[giveaway], has_files=True), accepted=["red/source"])
    _, source = concerns(toys.COLOURS, [audit], checks)
    assert (source.level, source.is_accepted) == (level, level == "doubt")
    assert ("leans on the sharpness" in source.sentence) == (level == "fault")


def test_a_weak_class_and_a_weak_slice_are_named(ward):
    for index in range(20, 37):
        save(ward / f"test/red/{index}.png", "green", 100 + index)
    file = labels_file(
        ward,
        site=lambda colour, index: "North" if colour == "red" and index < 38 else ("south", "South")[index % 2],
        age=lambda colour, index: index,
        note=lambda colour, index: f"{colour} {index}",
        code=lambda colour, index: len(colour),
    )
    checks, (weak, site), _ = checked(file)
    assert checks.mistakes.confusion == [(0, 0, 20), (1, 1, 20), (2, 1, 17), (2, 2, 3)]
    assert (weak.kind, weak.level, weak.address) == ("errors", "doubt", "red/recall")
    assert "15% of the “red” images right (3 of 20; on new images likely 3 to 38%)" in weak.sentence
    assert site.sentence == "Where “site” is “North”, the model gets 6% of 18 images right, against 100% of the others."
    values = [each.value.lower() for each in checks.mistakes.slices]
    assert values == ["20 to 24", "25 to 29", "30 to 34", "35 to 39", "north", "south"]
    assert checks.mistakes.unused_columns == ["note"]

    sureness = [mistake.probability for mistake in checks.mistakes.worst]
    assert (len(sureness), sureness == sorted(sureness, reverse=True)) == (6, True)
    assert checked(file, min_recall=0.2)[1][0].level == "fault"


def test_a_model_near_chance_fails(ward):
    checks, found, _ = checked(ward, "tests.toys:always_blue")
    assert (found[0].topic, outcome_of_model(toys.COLOURS, [], checks)) == ("chance", "fails")


def test_no_model_passes_while_a_check_is_missing(ward):
    checks, _, _ = checked(ward)
    figures = {"method": "lime", "accuracy": 1, "tested": 20, "confusions": [], "bands": [], "cues": []}
    audited = [ClassAudit(label=label, revision=99, **figures) for label in range(3)]
    assert outcome_of_model(toys.COLOURS, audited, checks) == "passes"
    for kind in ("leaks", "sources", "mistakes"):
        assert outcome_of_model(toys.COLOURS, audited, replace(checks, **{kind: None})) == "incomplete"
    found_since = replace(checks.leaks, left_out_by_class={1: 1})
    assert outcome_of_model(toys.COLOURS, audited, replace(checks, leaks=found_since)) == "incomplete"


@given(some.integers(0, 40), some.integers(1, 40), some.integers(0, 40), some.integers(1, 40))
def test_the_interval_and_the_test_are_scipys(hits, misses, other_hits, other_misses):
    first, second = Tally(hits, hits + misses), Tally(other_hits, other_hits + other_misses)
    assert first.interval == pytest.approx(stats.binomtest(*first).proportion_ci())
    expected = stats.fisher_exact([[hits, misses], [other_hits, other_misses]], alternative="less").pvalue
    assert p_of_lower(first, second) == pytest.approx(expected)
    assert (level_of_recall(first, None) == "doubt") == (stats.binomtest(*first, alternative="less").pvalue < 0.025)
