"""Shortcuts that do not repeat pixel for pixel at one place, and what only looks like one. No masks are given."""

import numpy as np
import pytest
from PIL import Image

import precompute
from tests import toys
from tests.audit import cheats
from xaicore.errors import UserError
from xaicore.live import own_box
from xaicore.progress import silent, unwatched
from xaicore.store.reader import Results
from xaicore.verdict.audits import model_groups


def audited(home, change, model):
    study = precompute.Study(cheats.write(home / "ward", change), model, size=48)
    outcome = precompute.audit(study, home / "r.duckdb", progress=silent)
    with Results(home / "r.duckdb") as results:
        [[audit]] = model_groups(results)
    return study, outcome, audit


def suspects(audit):
    return [(audit.classifier.classes[label], cue.kind, cue.level) for label, cue in audit.suspects]


def test_blur_is_a_fault_in_plain_words(tmp_path):
    _, outcome, audit = audited(tmp_path, cheats.blur, "tests.audit.cheats:minds_blur")
    assert suspects(audit) == [("red", "sharpness", "fault")]
    assert "The “red” images are blurrier than the other classes." in repr(outcome)
    assert sorted(outcome.cue_images.image) == sorted(f"red/{index}.png" for index in range(30))


def test_an_object_that_varies_is_a_fault(tmp_path):
    _, outcome, audit = audited(tmp_path, cheats.rod, "tests.audit.cheats:minds_white")
    assert suspects(audit) == [("red", "object", "fault")]
    assert {name.partition("/")[0] for name in outcome.cue_images.image} == {"red"}
    assert len(outcome.cue_images) >= 27


def test_on_scans_the_model_must_not_know_the_class_without_the_object(tmp_path):
    *_, audit = audited(tmp_path, cheats.scan, "tests.audit.cheats:minds_the_surround")
    measured = {each.label: cue.without_object for each in audit.classes for cue in each.cues if cue.without_object}
    assert measured[2] == ("scan", 1, True, pytest.approx(0.96, abs=0.05))
    assert (audit.outcome != "passes", suspects(audit)[0][0]) == (True, "red")


def test_a_box_on_a_logo_that_moves_about_agrees_with_the_audit(tmp_path):
    *_, audit = audited(tmp_path, cheats.logo, "tests.audit.cheats:minds_white")
    assert suspects(audit) in ([("red", kind, "fault")] for kind in ("mark", "object"))
    with Results(tmp_path / "r.duckdb") as results:
        names = results.image_names(audit.classifier.id, 2)[:3]
        for sample in results.samples(audit.classifier.id, names):
            rows, columns = np.nonzero(sample.pixels.min(axis=2) == sample.pixels.max())
            box = np.array([columns.min() - 1, rows.min() - 1, columns.max() + 2, rows.max() + 2]).clip(0, 48) / 48
            cue = own_box.test(results, audit.classifier, sample.name, box.tolist(), unwatched)
            assert (cue.level, cue.flips.share > 0.9, cue.control_flips.share < 0.1) == ("fault", True, True)
        elsewhere = [0, 0, 0.2, 0.2] if box[0] > 0.3 else [0.8, 0, 1, 0.2]
        assert own_box.test(results, audit.classifier, sample.name, elsewhere, unwatched).level == ""


def test_classes_that_really_differ_by_colour_are_a_question_whose_answer_is_kept(tmp_path, monkeypatch):
    study, outcome, audit = audited(tmp_path, cheats.all_of_its_colour, "tests.toys:by_colour")
    assert sorted(suspects(audit)) == [(name, "colour", "doubt") for name in ("blue", "green", "red")]
    assert ("or were its images only made that way?" in repr(outcome), audit.outcome) == (True, "doubtful")

    def accept(*names):
        again = precompute.audit(study, tmp_path / "r.duckdb", accept=names, progress=silent)
        return again.classes, again.audits.outcome.item(), set(again.cue_images["class"])

    with pytest.raises(UserError, match="one of: blue/colour, green/colour, red/colour"):
        accept("colour")
    with pytest.raises(UserError, match="Nothing called 'tag' is in doubt"):
        accept("tag")
    assert accept("Red/Colour") == (0, "doubtful", {"blue", "green"})
    assert accept("blue/colour", "green/colour") == accept() == (0, "passes", set())
    monkeypatch.setattr("precompute.stages.audit.REVISION", 99)
    assert accept() == (3, "passes", set())


def test_a_doubt_about_a_colour_does_not_stand_in_for_a_background_at_fault(tmp_path, no_second_opinion):
    folder = toys.write_tagged(tmp_path / "ward", each=24)
    for file in (folder / "images").glob("*/*.png"):
        image, mask = toys.picture(file.parent.name, int(file.stem.removeprefix(f"patient_{file.parent.name}")))
        image[~mask, 0] += 100 * np.uint8(file.parent.name == "red")
        Image.fromarray(image).save(file)
    study = precompute.Study(folder, "tests.toys:by_colour")
    outcome = precompute.audit(study, tmp_path / "r.duckdb", accept="red/colour", progress=silent)
    assert (outcome.audits.outcome.item(), "redder than the other classes" in set(outcome.cues.cue)) == ("fails", True)
    assert outcome.cues[outcome.cues.suspect][["class", "cue"]].to_numpy().tolist()[0] == ["red", "background"]
