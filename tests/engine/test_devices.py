"""A GPU gives the CPU's maps and scores. Each test also runs on the CPU, so that it keeps working without a GPU."""

import copy

import numpy as np
import pytest
import timm
import torch

import precompute
import xaicore
from precompute import commands
from tests import toys
from xaicore import catalog
from xaicore.progress import silent
from xaicore.store.reader import Results

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])


@pytest.fixture(autouse=True)
def as_torch_comes(monkeypatch):
    """An earlier test may have tuned the process."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)


@pytest.fixture(scope="module")
def wide():
    """Wide enough for cuDNN to choose TF32, and smooth, so that no gradient jumps with the rounding."""
    torch.manual_seed(0)
    return timm.create_model("convnext_atto", ls_init_value=0.5, num_classes=10, depths=(1, 1, 1, 1)).eval()


@pytest.mark.parametrize("method", [*catalog.METHODS, "tests.toys:input_times_gradient"])
def test_maps_agree_and_the_callers_settings_stay(wide, device, method):
    model, more = toys.suited_to(method)
    special = catalog.method(method).needs == "module" and method in catalog.METHODS
    here, x = (model, torch.randn(3, 24, 32)) if special or more else (wide, torch.randn(3, 32, 64))
    there = copy.deepcopy(here).to(device)
    expected, first, again = (xaicore.explain(each, x, method, **more).map for each in (here, there, there))
    assert np.linalg.norm(first - expected) < 1e-4 * np.linalg.norm(expected)
    assert np.array_equal(first, again)
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("metric", [metric for metric in catalog.SELECTABLE if metric != "cause"])
def test_scores_agree(wide, device, metric):
    x = torch.randn(3, 32, 64, generator=torch.Generator().manual_seed(0))
    made = xaicore.explain(wide, x, "gradientshap")
    expected = xaicore.score(wide, x, made, metric).value
    assert xaicore.score(copy.deepcopy(wide).to(device), x, made, metric).value == pytest.approx(expected, abs=1e-4)


def test_a_run_stores_the_same_cells_names_its_device_and_goes_on_from_another(device, tmp_path):
    study, scores = toys.study(toys.write_folder(tmp_path / "squares"), metrics=()), []
    for name, where in (("first", "cpu"), ("second", device)):
        assert not precompute.run(study, tmp_path / f"{name}.duckdb", device=where, progress=silent).failures
        with Results(tmp_path / f"{name}.duckdb") as results:
            (stored,) = results.studies()
            scores.append(results.score_array(stored).values)
    assert stored.provenance[0]["device"].endswith(torch.cuda.get_device_name() if device == "cuda" else "CPU")
    assert scores[1] == pytest.approx(scores[0], abs=0.005, nan_ok=True)
    assert precompute.run(study, tmp_path / "first.duckdb", device=device, progress=silent).cells == 0


def test_an_audit_finds_the_tag_and_lime_runs(device, tmp_path):
    study = precompute.Study(toys.write_tagged(tmp_path / "ward"), "tests.toys:cheating")
    options = {"device": device, "progress": silent}
    cues = precompute.audit(study, tmp_path / "r.duckdb", **options).cues
    assert cues[cues.suspect][["class", "flips"]].to_numpy().tolist() == [["red", 1]]
    commands.lime(study, tmp_path / "r.duckdb", commands.LimeOptions(only=["red"], images=2), **options)
    with Results(tmp_path / "r.duckdb") as results:
        assert len(results.lime_runs(next(iter(results.classifiers())), "quickshift", 2)) == 2
