"""A run's verdict, from a folder to the file."""

import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tomli_w

import precompute
from tests import toys
from xaicore import catalog
from xaicore.store import export
from xaicore.store.reader import Results
from xaicore.verdict import advice
from xaicore.verdict.analysis import analyse
from xaicore.verdict.commands import to_add_verdict

EXACT = "tests.toys:input_times_gradient"
IMPOSTORS = [f"tests.toys:{name}" for name in ("bright", "colourful", "centre", "by_class_alone", "outlines", "flat")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return toys.write_folder(tmp_path_factory.mktemp("data") / "squares", each=15)


@pytest.fixture
def run(folder, tmp_path):
    def running(options=None, **changes):
        usual = {"metrics": catalog.TESTS, "images": None, "methods": [EXACT, "saliency"], "pictures": 24}
        return precompute.run(toys.study(folder, **usual | changes), tmp_path / "r.duckdb", **options or {})

    return running


def revise(monkeypatch, entries, name, **changes):
    monkeypatch.setitem(entries, name, replace(entries[name], revision=entries[name].revision + 1, **changes))


def test_the_verdict_is_said_and_published_before_the_scorecard_starts(run, sql):
    said = []

    def say(text):
        if "Verdict on" in text:
            said.append((text, sql("SELECT count(*) FROM verdicts"), sql("SELECT count(*) FROM ranks")))

    run({"say": say}, metrics=[*catalog.TESTS, "complexity"], images=3)
    ((text, verdicts, ranks),) = said
    assert f"Use {EXACT}." in text
    assert (verdicts, ranks, sql("SELECT count(*) FROM ranks")) == ([(2,)], [(0,)], [(2,)])
    means = "SELECT method, avg(value) AS mean FROM scores WHERE metric IN ('cause', 'removal') GROUP BY method, metric"
    for score, low, high, expected in sql(
        f"SELECT score, low, high, avg(mean) FROM verdicts JOIN ({means}) USING (method) GROUP BY ALL"
    ):
        assert low < score < high
        assert score == pytest.approx(expected)


@pytest.mark.parametrize("rivals", [[], [EXACT]])
def test_no_impostor_is_recommended_or_level(run, sql, rivals):
    run(methods=[*rivals, *IMPOSTORS])
    assert sql("SELECT method FROM verdicts WHERE status IN ('recommended', 'level')") == [(name,) for name in rivals]
    assert sql("SELECT DISTINCT value FROM scores WHERE method = 'tests.toys:flat'") == [(0,)]


def test_a_method_that_is_out_gets_no_more_pictures_however_the_run_is_cut(run, sql, tmp_path):
    run(methods=[EXACT, "tests.toys:centre"])
    counts = dict(sql("SELECT method, count(DISTINCT image) FROM scores GROUP BY 1"))
    assert counts == {EXACT: 24, "tests.toys:centre": 12, "random": 24, "edges": 24}
    assert run(methods=[EXACT, "tests.toys:centre"]).cells == 0
    whole = sql("SELECT * FROM scores ORDER BY ALL")
    (tmp_path / "r.duckdb").unlink()
    for pictures in (5, 14, 24):
        run({"batch_size": pictures}, methods=[EXACT, "tests.toys:centre"], pictures=pictures)
    assert sql("SELECT * FROM scores ORDER BY ALL") == [pytest.approx(row, abs=1e-6) for row in whole]


def test_a_verdict_that_is_complete_stops_at_thirty_images(run, sql, tmp_path):
    more = {"data": toys.write_folder(tmp_path / "more", each=20), "pictures": 40}
    assert (run(**more).cells > 0, run(**more).cells) == (True, 0)
    assert sql("SELECT count(DISTINCT image) FROM scores") == [(30,)]


def test_until_settled_stops_the_verdict_at_its_first_look(run, sql):
    run({"until_settled": True}, methods=[EXACT, "tests.toys:centre"])
    assert sql("SELECT count(DISTINCT image) FROM scores") == [(12,)]


def test_a_new_method_meets_the_stored_pictures_and_no_host_gave_a_piece(run, sql, folder):
    assert run(pictures=100).search_passes > 0
    assert sql("SELECT count(*) FROM pasted") == [(30,)], "a third of each class is kept for pieces"
    outcome = run(methods=["occlusion"], pictures=12)
    assert (outcome.cells, outcome.search_passes) == (24, 0)
    assert sql("SELECT count(*) FROM verdicts") == [(3,)]


def test_other_settings_borrow_the_tests_with_their_maps(run, sql):
    run(methods=["lime", "saliency"], pictures=4)
    assert run(methods=["lime", "saliency"], pictures=4, settings=toys.FAST | {"lime": {"samples": 30}}).cells == 8
    assert sql("SELECT count(*) FROM pasted_maps GROUP BY study") == [(4 * 4 * 2,)] * 2


def test_two_classes_get_a_verdict(tmp_path, sql):
    shutil.rmtree(toys.write_folder(tmp_path / "two", each=12) / "green")
    study = toys.study(
        tmp_path / "two", classes=toys.COLOURS, methods=[EXACT, "saliency"], metrics=catalog.TESTS, images=16
    )
    precompute.run(study, tmp_path / "r.duckdb")
    assert sql("SELECT method FROM verdicts WHERE status = 'recommended'") == [(EXACT,)]
    assert sql(
        "SELECT DISTINCT value FROM scores WHERE method = 'saliency' AND metric = 'cause' AND value NOT NULL"
    ) == [(0,)]


def test_a_model_without_gradients_gets_a_verdict(run, sql):
    run(model="tests.toys:black_box", methods=["occlusion", "saliency"], pictures=12)
    assert sql("SELECT method, status, score IS NULL FROM verdicts ORDER BY 1") == [
        ("occlusion", "recommended", False),
        ("saliency", "unknown", True),
    ]


@pytest.mark.parametrize("settings", [{}, toys.FAST])
def test_the_command_that_is_offered_adds_the_verdict_to_the_same_study(run, sql, folder, tmp_path, settings):
    run(metrics=["complexity"], images=12, methods=[EXACT], settings=settings, pictures=None)
    with Results(tmp_path / "r.duckdb") as results:
        commands = to_add_verdict(results.studies()[0], str(tmp_path / "r.duckdb"))
    program = f"PYTHONPATH={shlex.quote(str(Path(__file__).parents[2]))} {shlex.quote(sys.executable)} -m precompute"
    for command in commands:
        subprocess.run(command.replace("xaibench", program, 1), shell=True, cwd=folder.parent, check=True)
    assert sql("SELECT count(*), any_value(status) FROM verdicts JOIN ranks USING (study, method)") == [
        (1, "recommended")
    ]


def test_a_revised_method_is_marked_then_computed_again_in_the_same_study(run, sql, tmp_path, monkeypatch):
    both = {
        "methods": ["lime", "saliency"],
        "metrics": ["cause", "complexity"],
        "images": 3,
        "pictures": 3,
        "settings": {},
    }
    run(**both)
    before = set(sql("SELECT method, metric, value FROM scores"))
    revise(monkeypatch, catalog.METHODS, "lime", presets={"standard": {"segments": 6, "samples": 20}})
    with Results(tmp_path / "r.duckdb") as results:
        analysis = analyse(results, results.studies()[0])
    assert (analysis.outdated, analysis.ranked) == ({"lime": 6}, ["lime", "saliency"])
    assert "Scores of LIME are outdated" in " ".join(advice.tell(analysis).sentences)
    assert [run(**both).cells, run(**both).cells] == [6, 0]
    assert {row[0] for row in before ^ set(sql("SELECT method, metric, value FROM scores"))} == {"lime"}
    with Results(tmp_path / "r.duckdb") as results:
        (study,) = results.studies()
        assert (study.settings["lime"]["samples"], results.outdated(study.id)) == (20, {})
    run(**both | {"settings": {"lime": {"segments": 40, "samples": 200}}})
    assert sql("SELECT count(DISTINCT id), count(DISTINCT name) FROM studies") == [(2, 2)]


def test_a_revised_method_that_is_out_early_keeps_no_outdated_cell(run, tmp_path, monkeypatch):
    run(methods=["saliency"])
    revise(monkeypatch, catalog.METHODS, "saliency")
    run({"say": (said := []).append})
    assert "after 12 images, Saliency is clearly out" in " ".join(said)
    with Results(tmp_path / "r.duckdb") as results:
        assert results.outdated(results.studies()[0].id) == {}


def test_adding_the_verdict_leaves_a_recipe_that_reproduces_the_study(run, tmp_path, folder):
    run(metrics=["complexity"], images=3, pictures=None)
    run(pictures=6)
    with Results(tmp_path / "r.duckdb") as results:
        (file := folder.parent / "study.toml").write_text(tomli_w.dumps(results.studies()[0].recipe))
    assert precompute.run(precompute.Study.from_toml(file), tmp_path / "r.duckdb").cells == 0


def test_a_revised_test_makes_its_pictures_anew(run, monkeypatch):
    run(pictures=3)
    revise(monkeypatch, catalog.METRICS, "cause")
    outcome = run(pictures=3)
    assert (outcome.cells, outcome.search_passes > 0) == (3 * 4, True)


def test_an_export_keeps_the_verdict_and_without_images_no_pasted_picture(run, sql, tmp_path):
    run(pictures=12)
    with Results(tmp_path / "r.duckdb") as results:
        export.export(results, tmp_path / "bare.duckdb", images=False)
        mine = analyse(results, results.studies()[0])
    with Results(tmp_path / "bare.duckdb") as bare:
        assert bare.rows("SELECT * FROM file.verdicts ORDER BY ALL") == sql("SELECT * FROM verdicts ORDER BY ALL")
        assert bare.rows(
            "SELECT count(pixels), count(pieces), (SELECT count(*) FROM file.pasted_maps) FROM file.pasted"
        ) == [(0, 0, 0)]
        assert np.array_equal(*(sorted(each.areas.values()) for each in (mine, analyse(bare, bare.studies()[0]))))
