"""A GPU gives the CPU's maps and scores. Skipped where there is none."""

import copy

import numpy as np
import pytest
import timm
import torch

import precompute
import xaicore
from tests import toys
from xaicore import catalog
from xaicore.store.reader import Results

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def as_torch_comes(monkeypatch):
    """An earlier test may have tuned the process."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)


@pytest.fixture(scope="module")
def pair():
    """Wide enough for cuDNN to choose TF32, and smooth, so that no gradient jumps with the rounding."""
    torch.manual_seed(0)
    model = timm.create_model("convnext_atto", ls_init_value=0.5, num_classes=10).eval()
    return model, copy.deepcopy(model).cuda(), torch.randn(3, 64, 64)


@pytest.mark.parametrize("method", [*catalog.METHODS, "tests.toys:input_times_gradient"])
def test_maps_agree_and_the_callers_settings_stay(pair, method):
    here, there, x = pair
    expected, first, again = (xaicore.explain(model, x, method).map for model in (here, there, there))
    assert np.linalg.norm(first - expected) < 1e-4 * np.linalg.norm(expected)
    assert np.array_equal(first, again)
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("metric", [metric for metric in catalog.SELECTABLE if metric != "cause"])
def test_scores_agree(pair, metric):
    here, there, x = pair
    made = xaicore.explain(here, x, "gradientshap")
    expected = xaicore.score(here, x, made, metric).value
    assert xaicore.score(there, x, made, metric).value == pytest.approx(expected, abs=1e-4)


def test_a_run_stores_the_same_cells_and_names_the_gpu(tmp_path):
    study, scores = toys.study(toys.write_folder(tmp_path / "squares")), {}
    for device in ("cpu", "cuda"):
        assert not precompute.run(study, tmp_path / f"{device}.duckdb", device=device).failures
        with Results(tmp_path / f"{device}.duckdb") as results:
            (stored,) = results.studies()
            scores[device] = results.score_array(stored).values
    assert stored.provenance[0]["device"] == torch.cuda.get_device_name()
    assert scores["cuda"] == pytest.approx(scores["cpu"], abs=0.005, nan_ok=True)
