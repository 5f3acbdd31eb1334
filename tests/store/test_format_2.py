"""Files that commit a9768cd wrote. They are never made anew: every later version must open them."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import precompute
from precompute import commands
from tests import toys
from tests.store.test_format_1 import sql
from xaicore.progress import silent
from xaicore.store import export, migrations, schema
from xaicore.store.reader import Results
from xaicore.store.writer import Writer
from xaicore.verdict import coverage
from xaicore.verdict.audits import model_groups

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-2.duckdb"
CHEATING, HONEST = (f"tests.fixtures.format_2_models:{name}" for name in ("cheating", "honest"))
VIEWS = ("scores", "accuracy", "ranks", "verdicts", "cues")


def contents(file, names):
    return {name: sql(file, f"SELECT * FROM {name} ORDER BY ALL") for name in names}


@pytest.fixture
def fixture(tmp_path):
    assert hashlib.sha256(FIXTURE.read_bytes()).hexdigest()[:12] == "cf655e848bfd"
    return shutil.copyfile(FIXTURE, tmp_path / "old.duckdb")


@pytest.fixture
def ward(tmp_path):
    return toys.write_tagged(tmp_path / "ward", each=24)


@pytest.mark.parametrize("opener", [Results, Writer])
def test_the_fixture_opens_whole(fixture, opener):
    with opener(fixture) as opened:
        results = getattr(opened, "read", opened)
        (study,) = results.studies(scored=True)
        assert (study.address, results.score_array(study).tried.sum()) == (f"ward/{HONEST}/quick", 54)
        assert len(results.composites_shown(study)) == 3
        assert len(results.lime_runs(study.classifier.id, "slic", 2)) == 2
        names = {key: each.model for key, each in results.classifiers().items()}
        audits = {names[key]: results.audits(key, [2]) for key in results.audited()}
    assert {name: len(classes) for name, classes in audits.items()} == {CHEATING: 3, HONEST: 3}
    tag = audits[CHEATING][2].cues[0]
    assert (tag.name, tag.level, tag.flips.share) == ("mark at the bottom right", "fault", 1)
    assert (tag.pictures["tests"].shape[1:], audits[CHEATING][2].heatmap.shape) == ((32, 32, 3), (32, 32))


def test_reading_leaves_it_as_it_is_and_an_export_has_every_row(fixture, tmp_path):
    names = {view: view for view in VIEWS} | migrations.tables_of(2)
    del names["meta"]
    before, expected = fixture.read_bytes(), contents(fixture, names.values())
    with Results(fixture) as results:
        export.export(results, tmp_path / "new.duckdb")
    assert fixture.read_bytes() == before
    assert list(contents(tmp_path / "new.duckdb", names).values()) == list(expected.values())


def test_its_audit_keeps_its_suspect_and_clears_no_model(fixture):
    expected = [("ward", CHEATING, "fails"), ("ward", HONEST, "incomplete")]
    with Results(fixture) as results:
        [group] = model_groups(results)
    assert sorted(("ward", each.model, each.outcome) for each in group) == expected
    assert "An earlier version" in " ".join(coverage.untested(next(each for each in group if each.model == HONEST)))
    with Writer(fixture) as writer:
        writer.add_layout("any change upgrades the file", np.zeros((1, 2)))
    assert sql(fixture, "FROM audits ORDER BY ALL") == expected
    assert sql(fixture, "SELECT model, class, kind, level FROM findings") == [(CHEATING, "red", "cue", "fault")]


def test_each_command_continues_it(fixture, ward):
    before = contents(fixture, VIEWS)
    study = precompute.Study(ward, HONEST, "quick", ["occlusion", "gradcam"], ["cause", "removal", "complexity"], 4)
    audited = precompute.audit(precompute.Study(ward, HONEST), fixture, progress=silent)
    assert (audited.classes, audited.audits.outcome.item()) == (3, "passes")
    assert precompute.run(study, fixture, progress=silent).cells == 4 * 2 + 2
    said, wanted = [], commands.LimeOptions(only=["red"], segmenters=["slic"], images=2)
    commands.lime(precompute.Study(ward, HONEST), fixture, wanted, progress=silent, say=said.append)
    assert any("Nothing to compute" in line for line in said)
    after = contents(fixture, VIEWS)
    assert set(before["scores"]) < set(after["scores"])
    assert after["accuracy"] == before["accuracy"]
    assert [row for row in after["cues"] if CHEATING in row] == [row for row in before["cues"] if CHEATING in row]
    assert sql(fixture, "SELECT value FROM meta WHERE key = 'format'") == [(str(schema.FORMAT),)]
    assert sql(fixture, "SELECT count(*) FROM probes") == [(1,)]


@pytest.mark.parametrize(("tag_weight", "accuracy"), [("-1000", 0.71), ("30", 1)])
def test_a_model_that_has_changed_since_does_not_continue_it(fixture, ward, monkeypatch, tag_weight, accuracy):
    """The file holds no logits. The first change shows in its classes, and the second only in its probabilities."""
    monkeypatch.setenv("FORMAT_2_TAG_WEIGHT", tag_weight)
    outcome = precompute.run(precompute.Study(ward, HONEST, "quick", images=0), fixture, progress=silent)
    assert (outcome.accuracy.study.item(), round(outcome.accuracy.accuracy.item(), 2)) == ("quick-2", accuracy)
