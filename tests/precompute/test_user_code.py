"""A user's method or metric gets the model as its author wrote it, and nothing that it does reaches another cell."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

import precompute
import xaicore
from tests import helpers, meddlers, switches, toys
from xaicore import UserError
from xaicore.models import speedups
from xaicore.progress import silent

BUILT_IN = ["occlusion", "saliency", "gradcam"]
MEDDLERS = [f"tests.meddlers:{name}" for name in ("trains", "leaves_a_hook", "changes_weights", "changes_torch")]
SHARED = toys.with_batch_norm()


def shared():
    """Returns a module that its caller goes on using."""
    return SHARED


def state_of(module):
    hooks = [len(part._forward_hooks) + len(part._forward_pre_hooks) for part in module.modules()]
    flags = [part.training for part in module.modules()], [each.requires_grad for each in module.parameters()]
    return {key: value.tolist() for key, value in module.state_dict().items()}, hooks, flags


@pytest.mark.parametrize("kind", ["module", "function", "checkpoint", "backbone"])
def test_the_built_in_cells_are_the_same_beside_meddling_code(kind, tmp_path):
    torch.save(SHARED.state_dict(), tmp_path / "best.pt")
    options = {
        "module": {"model": SHARED},
        "function": {"model": f"{__name__}:shared"},
        "checkpoint": {"model": "tests.toys:with_batch_norm", "checkpoint": tmp_path / "best.pt"},
        "backbone": {"model": "resnet18", "seeds": 1},
    }[kind]
    metrics, before = ["deletion", "complexity", "randomization"], state_of(SHARED)
    study = toys.study(toys.write_folder(tmp_path / "squares"), methods=BUILT_IN, metrics=metrics, **options)
    alone = precompute.run(study, tmp_path / "alone.duckdb", progress=silent).scores
    study = replace(study, methods=MEDDLERS + BUILT_IN, metrics=["tests.meddlers:metric_that_trains", *metrics])
    outcome = precompute.run(study, tmp_path / "beside.duckdb", progress=silent)
    both = alone.merge(outcome.scores, on=["image", "method", "metric"])
    assert (outcome.failures, len(both), both.value_x.notna().sum() > 24) == ({}, 30, True)
    assert both.value_y.to_numpy() == pytest.approx(both.value_x.to_numpy(), abs=1e-6, nan_ok=True)
    assert state_of(SHARED) == before


@pytest.mark.parametrize("method", MEDDLERS)
def test_the_callers_module_is_left_as_it_was_by_their_method(method):
    module, x = toys.with_batch_norm(), torch.rand(3, 32, 32)
    before, expected = state_of(module), xaicore.explain(module, x, "saliency").map
    xaicore.score(module, x, xaicore.explain(module, x, method), "tests.meddlers:metric_that_trains")
    assert state_of(module) == before
    assert np.array_equal(xaicore.explain(module, x, "saliency").map, expected)


def test_a_method_that_changes_what_the_model_imports_ends_the_run_with_nothing_wrong_stored(
    tmp_path, monkeypatch, sql
):
    monkeypatch.setattr(switches, "BEHAVIOUR", "honest")
    study = toys.study(toys.write_folder(tmp_path / "squares"), model="tests.switchable:build", metrics="deletion")
    with pytest.raises(UserError, match=r"answers differently since tests\.meddlers:flips_a_flag ran"):
        precompute.run(replace(study, methods=["tests.meddlers:flips_a_flag", "occlusion"]), tmp_path / "r.duckdb")
    assert sql("SELECT count(*) FROM scores") == [(0,)]


@pytest.mark.parametrize("kind", ["module", "function", "checkpoint"])
def test_captums_lrp_gives_what_it_gives_on_the_users_own_module(kind, tmp_path):
    torch.manual_seed(0)
    module, x = torchvision.models.alexnet(num_classes=3).eval(), torch.randn(3, 64, 64)
    torch.save(module.state_dict(), tmp_path / "best.pt")
    source = {"module": module, "function": "tests.toys:alexnet", "checkpoint": "alexnet"}[kind]
    model = xaicore.load(source, None if kind == "module" else tmp_path / "best.pt", size=64, mean=[0.5], std=[0.2])
    expected = meddlers.lrp(copy.deepcopy(module), x, 1).detach().sum(dim=0).numpy()
    found = xaicore.explain(model, x, "tests.meddlers:lrp", target=1).map
    assert found == pytest.approx(expected, abs=1e-4 * float(np.ptp(expected)))


@pytest.mark.parametrize("name", ["vgg11", "vit_tiny_patch16_224"])
def test_a_method_sees_none_of_our_layers_under_real_or_random_weights(name, monkeypatch):
    create, light = timm.create_model, {"pretrained": False, "mlp_ratio": 0.05}
    monkeypatch.setattr("timm.create_model", lambda name, **more: create(name, **more | light))
    monkeypatch.setattr("xaicore.models.timm_models._downloaded_weights", lambda name: None)
    torch.manual_seed(0)  # under a rare draw of weights, the two gradients differ by more than is allowed here
    model, x = xaicore.load(name, size=32), torch.randn(3, 32, 32)
    assert model.backbone.unpatched is not None
    theirs, ours = (xaicore.explain(model, x, method) for method in ("tests.meddlers:own_classes", "saliency"))
    assert theirs.map == pytest.approx(ours.map, abs=1e-3 * np.ptp(ours.map))
    scores = [xaicore.score(model, x, made, "randomization", depths=2).value for made in (theirs, ours)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


@pytest.mark.parametrize("fault", ["wrong", "raises"])
def test_a_faster_form_that_differs_from_the_original_is_dropped(fault, tmp_path, monkeypatch):
    def faulty(self, values):
        return nn.functional.linear(values, self.weight) if fault == "wrong" else values.view(7, 11, 13)

    module, x = toys.stirred(torchvision.models.resnet18(num_classes=3)), torch.randn(2, 3, 32, 32)
    module.fc.bias.data[:] = module(x).abs().max()
    torch.save(module.state_dict(), tmp_path / "best.pt")
    assert xaicore.load("resnet18", tmp_path / "best.pt", size=32).backbone.unpatched is not None
    monkeypatch.setattr(speedups.PointwiseLinear, "forward", faulty)
    monkeypatch.setattr(speedups, "_patches_linear", lambda: True)
    backbone = xaicore.load("resnet18", tmp_path / "best.pt", size=32).backbone
    assert backbone.unpatched is None
    assert helpers.outputs(backbone, x) == pytest.approx(module(x).detach().numpy(), rel=1e-4)


def test_a_layer_that_only_another_model_uses_is_put_back_too():
    before = nn.Softplus.forward
    module = nn.Sequential(nn.Conv2d(3, 3, 4), nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval()
    xaicore.explain(module, torch.rand(3, 32, 32), "tests.meddlers:changes_torch")
    assert nn.Softplus.forward is before
