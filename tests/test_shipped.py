"""The results file that `make run` opens."""

from study import check
from xaicore.store.reader import SHIPPED, Results


def test_the_shipped_file_holds_no_pixels_of_real_datasets():
    assert SHIPPED.stat().st_size < 20e6
    with Results(SHIPPED) as results:
        owners = "SELECT DISTINCT dataset FROM file.images JOIN file.classifiers ON id = classifier WHERE "
        assert results.rows(owners + "picture IS NOT NULL OR region IS NOT NULL") == [("planted",)]
        assert not results.rows("SELECT id FROM file.pictures ANTI JOIN file.images ON id = picture")
        for study in results.studies(scored=True):
            query = "SELECT 1 FROM file.explanations WHERE study = ? AND method = 'edges' AND map IS NOT NULL"
            assert bool(results.rows(query, study.id)) == (study.classifier.dataset == "planted")
        assert not results.rows(
            "SELECT 1 FROM file.cells WHERE failed OR isnan(value) OR (value IS NULL) = (reason IS NULL)"
        )


def test_a_sample_of_its_cells_comes_out_the_same_again():
    with Results(SHIPPED) as results:
        study = next(s for s in results.studies() if s.address == "planted/resnet18/quick")
        pairs = check.recompute(results, study, 18, retrain=False)
    assert len({pair.stored for pair in pairs}) > 12
    assert [pair for pair in pairs if pair.gap > check.TOLERANCE] == []
