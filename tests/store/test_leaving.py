"""What leaves without the images."""

import shutil

import duckdb
import pytest

import precompute
from precompute import share
from tests import leaks, toys
from xaicore import UserError
from xaicore.live import models
from xaicore.store import clearance, export, schema
from xaicore.store.reader import SHIPPED, Results


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return leaks.private_file(tmp_path_factory.mktemp("private"))


def sent(file, out, images, names):
    if out.suffix == ".html":
        share.write_report(file, out, "", "", [], images, names)
    else:
        share.write_export(file, out, images, "small" in out.name, names)
    return leaks.found_in(out.read_bytes(), out.parent)


@pytest.mark.parametrize("name", ["r.html", "copy.duckdb", "small.duckdb"])
def test_no_name_picture_or_other_study_leaves(file, tmp_path, name):
    assert sent(file, tmp_path / name, False, ["ward/mobilenet"]) == set()
    assert sent(file, tmp_path / f"all-{name}", False, []) == {"classified", "flat_model"}
    with_images = sent(file, tmp_path / f"whole-{name}", True, ["ward/mobilenet"])
    assert ("pictures" in with_images, with_images & {"classified", "flat_model"}) == (True, set())


def test_the_scores_stay_and_a_run_on_the_copy_does_not_mix_with_them(file, tmp_path):
    query = "SELECT method, metric, value FROM file.scores WHERE model = 'mobilenet' ORDER BY ALL"
    with Results(file) as results:
        export.export(results, copy := tmp_path / "copy.duckdb", images=False)
        expected = results.rows(query)
    with Results(copy) as results:
        assert results.rows(query) == expected
        study = next(each for each in results.studies() if each.classifier.model == "mobilenet")
        assert all(name.startswith("image ") for name in results.score_array(study).images)
        with pytest.raises(UserError, match="without its images"):
            models.stored(results, study.classifier)
    precompute.run(toys.study(file.parent / "classified", methods=["saliency"], metrics=["complexity"]), copy)
    with Results(copy) as results:
        assert results.rows("SELECT count(*) FROM file.scores WHERE dataset = 'classified' GROUP BY study") == [
            (4,),
            (4,),
        ]


def test_a_table_or_column_that_is_added_later_stays_home(file, tmp_path, monkeypatch):
    with duckdb.connect(later := shutil.copyfile(file, tmp_path / "later.duckdb")) as connection:
        connection.execute("CREATE TABLE crops AS SELECT id AS classifier, 'patient_1' AS name FROM classifiers")
        connection.execute("ALTER TABLE heads ADD COLUMN hardest TEXT DEFAULT 'patient_2'")
    monkeypatch.setitem(schema.TABLES, "crops", "classifier TEXT, name TEXT")
    monkeypatch.setitem(schema.TABLES, "heads", schema.TABLES["heads"] + ", hardest TEXT")
    assert sent(later, tmp_path / "copy.duckdb", False, ["ward/mobilenet"]) == set()


def test_a_copy_with_images_is_whole():
    worked_out = {"meta", "mean_ranks", "statuses", "audit_outcomes", "audit_findings"}
    assert {
        table: clearance.columns(table, clearance.Clearance.IMAGES)
        for table in schema.TABLES
        if table not in worked_out
    } == {table: set(schema.columns(table)) for table in schema.TABLES if table not in worked_out}


def test_public_datasets_keep_their_names_and_planted_its_pictures(tmp_path):
    share.write_export(SHIPPED, tmp_path / "copy.duckdb", False, False, ["mstar/vit/standard", "planted/resnet18"])
    with Results(tmp_path / "copy.duckdb") as results:
        mstar, planted = sorted(results.studies(), key=lambda study: study.address)
        assert results.score_array(mstar).images[0].startswith("test/")
        assert (bool(results.pictured(mstar.id)), bool(results.pictured(planted.id))) == (False, True)
        assert results.samples(planted.classifier.id, list(results.pictured(planted.id)))[0].pixels is not None


def test_an_unknown_study_is_named(file, tmp_path):
    with pytest.raises(UserError, match="Did you mean 'ward/mobilenet"):
        share.write_export(file, tmp_path / "copy.duckdb", False, False, ["ward/mobilnet/standard-custom"])
    assert not list(tmp_path.iterdir())
