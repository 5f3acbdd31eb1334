"""A test that could not run is never reported as passed."""

import shutil

import pytest

import precompute
from tests import toys
from xaicore.audit import one_class, selection
from xaicore.progress import silent
from xaicore.store.reader import Results

pytestmark = pytest.mark.usefixtures("no_second_opinion")


@pytest.fixture
def ward(tmp_path):
    return toys.write_tagged(tmp_path / "ward", each=24)


def audit(ward, model, **options):
    """Return the outcome, and by class what was not tested, apart from the second opinion."""
    file = ward.parent / "r.duckdb"
    outcome = precompute.audit(precompute.Study(ward, model, **options), file, progress=silent)
    with Results(file) as results:
        audits = results.audits(outcome.classifiers[0])
    gaps = {(toys.COLOURS[each.label], gap.kind) for each in audits for gap in each.gaps}
    return outcome, {gap for gap in gaps if gap[1] != "second opinion"}


@pytest.mark.parametrize("left", [1, 6])
def test_a_class_of_few_images_is_named_with_how_many_would_do(ward, left):
    for index in range(left, 24):
        (ward / "images" / "red" / f"patient_red{index}.png").unlink()
    outcome, gaps = audit(ward, "tests.toys:cheating")
    assert (outcome.audits.outcome.item(), ("red", "images") in gaps) == ("incomplete", True)
    assert f"too few test images of “red”: as few as {left}, where the search for shortcuts needs 20" in repr(outcome)


def test_a_class_without_a_folder_is_counted(ward):
    shutil.rmtree(ward / "images" / "red")
    outcome, _ = audit(ward, "tests.toys:cheating", classes=toys.COLOURS)
    assert outcome.audits.outcome.item() == "incomplete"
    assert ("2 of 3 classes were audited" in repr(outcome), "Not audited: “red”" in repr(outcome)) == (True, True)


def test_an_answer_that_is_not_a_number_is_no_test(ward):
    outcome, gaps = audit(ward, "tests.audit.cheats:nan_on_the_tag")
    assert (("red", "answers") in gaps, "Those images count as not tested" in repr(outcome)) == (True, True)
    assert outcome.cues.flips[outcome.cues.cue == "mark at the bottom right"].isna().tolist() == [True]


def test_failed_maps_are_said_and_tried_again(ward, monkeypatch):
    with monkeypatch.context() as failing:
        failing.setattr(one_class, "_map", lambda *given: 1 / 0)
        outcome, gaps = audit(ward, "tests.toys:by_colour")
    assert gaps == {(name, "maps") for name in toys.COLOURS}
    assert "The heatmaps of 30 images" in repr(outcome)
    assert audit(ward, "tests.toys:by_colour")[1] == set()


def test_images_so_large_that_few_are_read_still_get_enough_hosts(ward, monkeypatch):
    monkeypatch.setattr(selection, "_VALUES_A_SET", 1)
    assert audit(ward, "tests.toys:by_colour")[1] == set()


def test_an_untrained_model_is_not_preferred_to_a_cheating_one(ward):
    outcome, gaps = audit(ward, ["tests.audit.cheats:untrained", "tests.toys:cheating"], allow_low_accuracy=True)
    assert gaps == {(name, "accuracy") for name in toys.COLOURS}
    assert ("Ship none of these" in repr(outcome), "Prefer" in repr(outcome)) == (True, False)


def test_without_the_second_opinion_no_model_passes_until_it_is_there(ward, monkeypatch):
    outcome, gaps = audit(ward, "tests.toys:by_colour")
    assert (outcome.audits.outcome.item(), gaps) == ("incomplete", set())
    monkeypatch.undo()
    outcome, _ = audit(ward, "tests.toys:by_colour")
    assert (outcome.classes, outcome.audits.outcome.item()) == (3, "passes")
    assert "Each class was searched for marks" in repr(outcome)
