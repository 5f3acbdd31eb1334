"""Several models in one results file."""

import duckdb
import pytest
import torch

import precompute
import xaicore
from tests import toys
from xaicore.progress import silent
from xaicore.store.reader import Results
from xaicore.verdict.audits import model_groups

pytestmark = pytest.mark.usefixtures("no_second_opinion")
MODEL = "tests.toys:by_colour"


@pytest.fixture
def files(tmp_path):
    files = [tmp_path / run / "best.pt" for run in ("old", "new")]
    for seed, file in enumerate(files):
        file.parent.mkdir()
        torch.manual_seed(seed)
        torch.save(toys.by_colour().state_dict(), file)
    return files


def test_checkpoints_of_one_name_are_told_apart_and_the_verdicts_method_is_used(tmp_path, files):
    folder, file = toys.write_tagged(tmp_path / "ward", each=18), tmp_path / "r.duckdb"
    study = toys.study(folder, methods="occlusion", metrics=["cause", "removal"], images=12, checkpoint=files[0])
    precompute.run(study, file)
    compared = precompute.audit(study, file, checkpoints=files, say=(said := []).append)
    assert ("with Occlusion" in said[-2], "with LIME" in said[-1]) == (True, True)
    assert set(compared.audits.model) == {f"{MODEL} (best.pt in {run})" for run in ("old", "new")}

    for checkpoint, key in zip(files, compared.classifiers, strict=True):
        alone = precompute.audit(study, file, checkpoints=[checkpoint], progress=silent)
        assert (alone.classes, alone.classifiers) == (0, [key])
    with Results(file) as results:
        assert [len(group) for group in model_groups(results)] == [2]


def test_a_checkpoint_that_is_trained_again_in_place_gets_a_name_of_its_own(tmp_path, files):
    study = precompute.Study(toys.write_tagged(tmp_path / "ward", each=12), MODEL, checkpoint=files[0])
    precompute.audit(study, tmp_path / "r.duckdb", progress=silent)
    files[1].replace(files[0])
    latest = precompute.audit(study, tmp_path / "r.duckdb", progress=silent)
    names = [f"{MODEL} (best.pt)", f"{MODEL} (best.pt), version 2"]
    assert (latest.classes, latest.audits.model.item()) == (3, names[1])
    with duckdb.connect(tmp_path / "r.duckdb", read_only=True) as connection:
        for view in ("audits", "cues"):
            assert connection.sql(f"SELECT DISTINCT model FROM {view} ORDER BY 1").df().model.tolist() == names
    with Results(tmp_path / "r.duckdb") as results:
        assert model_groups(results)[0][0].model == names[1]


def test_models_of_different_sizes_are_compared(tmp_path):
    both = [xaicore.load("tests.toys:cheating", size=32), xaicore.load(MODEL, size=(48, 64))]
    study = precompute.Study(toys.write_tagged(tmp_path / "ward", each=24), both)
    outcome = precompute.audit(study, tmp_path / "r.duckdb", progress=silent)
    assert f"{MODEL} calls 0% of them that" in repr(outcome)
