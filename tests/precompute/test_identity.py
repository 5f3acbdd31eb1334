"""A model that has changed never gets the results of the one before, whatever its hashes say."""

from dataclasses import replace

import pytest
import torch

import precompute
from tests import switchable, switches, toys
from xaicore import UserError
from xaicore.errors import Stopped
from xaicore.live import models
from xaicore.progress import silent
from xaicore.store.reader import Results


@pytest.fixture(params=["module", "function", "checkpoint"])
def model(request, tmp_path, monkeypatch):
    """Gives the options that name the model, and a function that changes what it does."""
    if request.param == "module":
        module = switchable.seeded()
        return {"model": module}, lambda behaviour: setattr(module, "behaviour", behaviour)
    options = {"model": "tests.switchable:build"}
    if request.param == "checkpoint":
        torch.save(switchable.seeded().state_dict(), tmp_path / "best.pt")
        options["checkpoint"] = tmp_path / "best.pt"
    return options, lambda behaviour: monkeypatch.setattr(switches, "BEHAVIOUR", behaviour)


@pytest.fixture
def squares(tmp_path):
    return toys.study(toys.write_folder(tmp_path / "squares"), methods="occlusion", metrics="deletion")


def test_a_changed_model_gets_its_own_accuracy_and_the_old_one_its_study_back(model, squares, tmp_path):
    options, change = model
    study, said = replace(squares, allow_low_accuracy=True, **options), []

    def run(behaviour):
        change(behaviour)
        outcome = precompute.run(study, tmp_path / "r.duckdb", progress=silent, say=said.append)
        return outcome.accuracy.study.item(), round(outcome.accuracy.accuracy.item(), 2), outcome.cells

    assert run("honest") == ("standard-custom", 1, 4)
    assert run("rounds otherwise") == ("standard-custom", 1, 0)
    assert not any("differently" in line for line in said)
    assert run("always blue") == ("standard-custom-2", 0.33, 4)
    assert any("answers differently on 18 of 18 held-out images" in line for line in said)
    assert any("beside standard-custom. What has changed: the model's answers." in line for line in said)
    assert (run("honest"), run("always blue")) == (("standard-custom", 1, 0), ("standard-custom-2", 0.33, 0))


def test_a_model_that_now_minds_a_tag_is_audited_again(model, tmp_path, no_second_opinion):
    options, change = model
    study = precompute.Study(toys.write_tagged(tmp_path / "ward", each=30), **options)
    clean = precompute.audit(study, tmp_path / "r.duckdb", progress=silent)
    change("cheats")
    cheating = precompute.audit(study, tmp_path / "r.duckdb", progress=silent)
    assert (clean.cues.suspect.any(), cheating.classes) == (False, 3)
    assert cheating.cues[cheating.cues.suspect]["class"].tolist() == ["red"]


def test_what_an_interrupted_run_read_is_not_taken_for_the_changed_models(tmp_path, monkeypatch):
    folder = toys.write_folder(tmp_path / "many", each=30)
    study = precompute.Study(folder, "tests.switchable:build", images=0, allow_low_accuracy=True)

    def stop_midway(what, done, total):
        if what.startswith("Reading") and done:
            raise Stopped

    assert precompute.run(study, tmp_path / "r.duckdb", progress=stop_midway).stopped
    monkeypatch.setattr(switches, "BEHAVIOUR", "always blue")
    assert precompute.run(study, tmp_path / "r.duckdb").accuracy.accuracy.item() == pytest.approx(1 / 3)


def test_the_live_pages_refuse_a_model_that_answers_differently(squares, tmp_path, monkeypatch):
    precompute.run(replace(squares, model="tests.switchable:build"), tmp_path / "r.duckdb")
    with Results(tmp_path / "r.duckdb") as results:
        (classifier,) = results.classifiers().values()
        with monkeypatch.context() as changed:
            changed.setattr(switches, "BEHAVIOUR", "always blue")
            with pytest.raises(UserError, match="has changed since the study ran"):
                models.stored(results, classifier)
        assert models.stored(results, classifier).classes == toys.COLOURS
