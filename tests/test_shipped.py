"""The results file that `make run` opens."""

import pytest

from study import check
from xaicore import catalog
from xaicore.findings import accuracy
from xaicore.store.reader import SHIPPED, Results


def test_the_shipped_file_holds_no_pixels_of_real_datasets():
    assert SHIPPED.stat().st_size < 30e6
    with Results(SHIPPED) as results:
        owners = "SELECT DISTINCT dataset FROM file.images JOIN file.classifiers ON id = classifier WHERE "
        assert results.rows(owners + "picture IS NOT NULL OR region IS NOT NULL ORDER BY 1") == [
            ("planted",),
            ("planted-tagged",),
        ]
        drawn = owners.replace("images", "audit_cues") + "crops IS NOT NULL"
        assert results.rows(drawn) == [("planted-tagged",)]
        pasted = (
            "SELECT DISTINCT dataset FROM file.pasted JOIN file.classifiers ON id = classifier WHERE pixels IS NOT NULL"
        )
        mapped = """SELECT DISTINCT dataset FROM file.pasted_maps JOIN file.studies s ON s.id = study
            JOIN file.classifiers c ON c.id = classifier"""
        assert results.rows(pasted) == results.rows(mapped) == [("planted",)]
        assert not results.rows("SELECT id FROM file.pictures ANTI JOIN file.images ON id = picture")
        for study in results.studies(scored=True):
            query = "SELECT DISTINCT method FROM file.explanations WHERE study = ? AND map IS NOT NULL"
            drawn = any(catalog.method(name).draws_image for (name,) in results.rows(query, study.id))
            assert drawn == (study.classifier.dataset == "planted")
        assert not results.rows(
            "SELECT 1 FROM file.cells WHERE failed OR isnan(value) OR (value IS NULL) = (reason IS NULL)"
        )


def test_no_map_of_responsibility_is_flat():
    with Results(SHIPPED) as results:
        assert not results.rows(
            "SELECT 1 FROM file.cells WHERE (method, metric) = ('responsibility', 'complexity') AND value IS NULL"
        )


def test_a_sample_of_its_cells_comes_out_the_same_again():
    with Results(SHIPPED) as results:
        study = next(s for s in results.studies() if s.address == "planted/resnet18/quick")
        pairs = check.recompute(results, study, 22, retrain=False)
    assert len({pair.stored for pair in pairs}) > 12
    assert [pair for pair in pairs if pair.gap > check.TOLERANCE] == []


@pytest.mark.parametrize(
    ("name", "images", "costly"),
    [
        ("ucmerced/convnext", 210, 21),
        ("eurosat/convnext", 100, 21),
        ("mstar/convnext", 40, 21),
        ("eurosat-rgb/convnext", 100, 21),
        ("planted/convnext", 100, 21),
        ("ucmerced/vit", 21, 10),
        ("eurosat/vit", 21, 10),
        ("mstar/vit", 21, 10),
        ("planted/vit", 21, 16),
    ],
)
def test_it_has_every_cell_of_the_counts_that_the_docs_state(name, images, costly):
    with Results(SHIPPED) as results:
        cube = results.score_array(next(s for s in results.studies() if s.address == f"{name}/standard"))
    cube = cube.select(catalog.SCORECARD)
    assert (cube.methods, cube.seeds) == ([*catalog.PAPER_METHODS, "responsibility", *catalog.CONTROLS], [0, 1, 2])
    complete = dict(zip(cube.metrics, cube.tried.all(axis=(1, 2)).sum(axis=1), strict=True))
    for metric in catalog.SCORECARD:
        on_all = metric in catalog.RANKED and not catalog.METRICS[metric].costly
        assert complete[metric] >= (images if on_all else costly), metric


def test_it_has_the_verdicts_that_the_docs_state():
    with Results(SHIPPED) as results:
        judged = results.view("verdicts", [study.id for study in results.studies()]).dropna(subset="score")
    counts = judged.groupby(["dataset", "model"]).size()
    assert (counts["ucmerced", "convnext"], counts["ucmerced", "vit"], len(counts)) == (16, 19, 8)


def test_it_has_the_accuracy_at_the_size_of_the_paper():
    with Results(SHIPPED) as results:
        full = [each.classifier for each in accuracy.measured(results) if each.size.option == 224 and each.mean > 0.5]
    assert {(each.dataset, each.model) for each in full} == {
        (dataset, model) for dataset in ("ucmerced", "eurosat", "mstar") for model in ("convnext", "vit")
    }


def test_hirescam_read_the_patches_of_every_vit():
    with Results(SHIPPED) as results:
        vits = [each for each in results.classifiers().values() if each.model == "vit"]
    assert {(each.preprocessor.size.option, each.grid.option) for each in vits} == {(64, 4), (96, 6), (224, 14)}
