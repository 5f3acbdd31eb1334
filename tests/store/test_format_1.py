"""Files that released versions wrote. They are never made anew: every later version must open them."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

import precompute
from xaicore import catalog
from xaicore.sending import report
from xaicore.store import export, schema
from xaicore.store.reader import SHIPPED, Results, stamp
from xaicore.store.writer import Writer
from xaicore.verdict.analysis import analyse

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.duckdb"
SCORES = "SELECT * FROM scores ORDER BY ALL"


def sql(path, query, *values):
    with duckdb.connect(path, read_only=query.startswith("SELECT")) as connection:
        return connection.execute(query, values).fetchall()


@pytest.fixture
def fixture(tmp_path):
    assert hashlib.sha256(FIXTURE.read_bytes()).hexdigest()[:12] == "5bcb7bd4718b"
    return shutil.copyfile(FIXTURE, tmp_path / "old.duckdb")


@pytest.fixture
def released(tmp_path):
    """The study that was shipped in format 1."""
    shown = subprocess.run(
        ["git", "show", "87b3170:xaicore/shipped/results.duckdb"], cwd=FIXTURE.parent, capture_output=True
    )
    if shown.returncode:
        pytest.skip("this copy has no git history")
    (file := tmp_path / "released.duckdb").write_bytes(shown.stdout)
    return file


@pytest.mark.parametrize("opener", [Results, Writer])
def test_the_fixture_opens_whole(fixture, opener):
    with opener(fixture) as opened:
        results = getattr(opened, "read", opened)
        (study,) = results.studies(scored=True)
        scores = results.score_array(study)
        assert (study.address, scores.values.shape) == ("planted/mobilenet/quick", (12, 8, 2, 2))
        assert [head.weight.shape for head in results.heads(study.classifier.id)] == [(4, 1280)] * 2
        assert results.samples(study.classifier.id, scores.images)[0].pixels.shape == (96, 96, 3)
        assert [row.map.shape for row in results.maps(study.id, scores.images[0])[:8]] == [(96, 96)] * 8
        assert len(results.lime_runs(study.classifier.id, "slic", 0)) == 3
        page = report.render(results, [study], {})
        assert ("No verdict yet" in page, "--metrics cause removal" in page, "Too few images" in page) == (True,) * 3


@pytest.mark.parametrize("name", ["fixture", "released"])
def test_a_read_only_file_is_left_as_it_is_and_its_export_has_every_score(request, tmp_path, name):
    file = request.getfixturevalue(name)
    file.chmod(0o444)
    before, expected = file.read_bytes(), sql(file, SCORES)
    with Results(file) as results:
        analyses = [analyse(results, study) for study in results.studies(scored=True)]
        export.export(results, tmp_path / "new.duckdb")
    assert sum(each.scores.tried.sum() for each in analyses) == len(expected)
    assert not any(set(each.outdated) & {"hirescam", "gradcam"} for each in analyses)
    assert (file.read_bytes(), sql(tmp_path / "new.duckdb", SCORES)) == (before, expected)
    assert len(sql(tmp_path / "new.duckdb", "SELECT * FROM ranks")) == 36 * len(analyses)


@pytest.mark.parametrize("name", ["released", "shipped"])
def test_a_run_continues_a_copy_of_the_shipped_file(request, tmp_path, name):
    file = shutil.copyfile(SHIPPED, tmp_path / "copy.duckdb") if name == "shipped" else request.getfixturevalue(name)
    studies, before = sql(file, "SELECT id, name FROM studies ORDER BY 1"), sql(file, SCORES)
    metrics = [*catalog.TESTS, "complexity"]
    study = precompute.Study("planted", "resnet18", "quick", ["saliency"], metrics, images=21, pictures=1)
    assert 1 <= precompute.run(study, file).cells <= 1 + 3 * 2
    assert sql(file, "SELECT id, name FROM studies ORDER BY 1") == studies
    assert set(before) < set(sql(file, SCORES))
    assert sql(file, "SELECT value FROM meta WHERE key = 'format'") == [(str(schema.FORMAT),)]
    assert sql(file, "SELECT count(DISTINCT (dataset, model)) FROM ranks") == [(10,)]
    assert sql(file, "SELECT 1 FROM verdicts WHERE study = 'quick' AND method = 'saliency'") == [(1,)]


def test_what_a_killed_run_of_format_1_left_is_taken_up(fixture):
    work = shutil.copyfile(fixture, f"{fixture}.work")
    sql(work, "DELETE FROM meta WHERE key = 'follows'")
    sql(work, "INSERT INTO meta VALUES ('follows', ?)", stamp(fixture))
    sql(work, "INSERT INTO meta VALUES ('kept', 'yes')")
    with Writer(fixture):
        pass
    assert sql(fixture, "SELECT value FROM meta WHERE key = 'kept'") == [("yes",)]


@pytest.mark.parametrize(
    ("model", "grid", "layer", "outdated"),
    [
        ("vit", 6, None, False),
        ("vit", 37, None, True),
        ("vit", 37, "blocks.3", False),
        ("deit_small_patch16_224 (best.pt)", 6, None, False),
        ("gmlp_s16_224", 6, None, True),
        ("mine:resnet_with_attention", 6, None, True),
        ("resnet50 (best.pt)", 3, None, False),
    ],
)
def test_a_transformers_cams_are_outdated_unless_their_layer_can_be_verified(fixture, model, grid, layer, outdated):
    ((spec, settings),) = sql(
        fixture, "SELECT spec, settings FROM classifiers c JOIN studies s ON c.id = classifier LIMIT 1"
    )
    assert sql(fixture, "SELECT count(*) FROM classifiers") == [(1,)]
    sql(fixture, "UPDATE classifiers SET spec = ?", json.dumps(json.loads(spec) | {"model": model, "grid": grid}))
    if layer:
        sql(
            fixture,
            "UPDATE studies SET settings = ?",
            json.dumps(json.loads(settings) | {"hirescam": {"layer": layer}}),
        )
    for opener in (Results, Writer):
        with opener(fixture) as opened:
            results = getattr(opened, "read", opened)
            study = results.studies(scored=True)[0].id
            done = {cell.method for cells in results.finished(study).values() for cell in cells}
            assert ("hirescam" in results.outdated(study), "hirescam" in done, "lime" in done) == (
                outdated,
                not outdated,
                True,
            )


def test_randomisation_that_left_a_function_model_unchanged_is_outdated(fixture):
    ((spec,),) = sql(fixture, "SELECT spec FROM classifiers")
    sql(fixture, "UPDATE classifiers SET spec = ?", json.dumps(json.loads(spec) | {"model": "mine:traced"}))
    ((count,),) = sql(fixture, "UPDATE cells SET value = 1 WHERE metric = 'randomization' AND method = 'saliency'")
    with Results(fixture) as results:
        assert results.outdated(results.studies(scored=True)[0].id)["randomization"] == count > 0
