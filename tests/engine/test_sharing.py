"""Shared passes give the scores of a script that shares nothing."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

import xaicore
from benchmarks.baseline import Script, with_head
from tests import helpers, toys
from xaicore import catalog, config
from xaicore.engine import randomise
from xaicore.engine.backbone import Backbone
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.network import Network
from xaicore.errors import UserError
from xaicore.models import speedups, stages
from xaicore.records import Cell, Head

SETTINGS = config.resolve(toys.FAST, {"randomization": {"depths": 3}, "robustness": {"draws": 2}})
RNG = np.random.default_rng(0)
ON_THE_IMAGE = [metric for metric in catalog.SELECTABLE if metric != "cause"]
HEADS = [
    Head(seed, RNG.normal(size=(4, 16)).astype("f4"), RNG.normal(0, 0.01, 4).astype("f4"), 0, 0, 0) for seed in range(3)
]
X = torch.from_numpy(RNG.normal(size=(3, 24, 24)).astype("f4"))
REGION = np.indices((24, 24))[0] < 9


def in_stages(module, name, side):
    names, _ = stages.split(module.requires_grad_(False), torch.randn(2, 3, side, side))
    return Backbone.sized(module, name, torch.device("cpu"), (3, side, side), stages=tuple(names), pad=True)


def backbone(**changes):
    return replace(in_stages(toys.convolutional()[:-1], "toy", 24), **changes)


def compute(net, methods=catalog.DEFAULT_METHODS, metrics=ON_THE_IMAGE, heads=HEADS, order=1):
    cells = [Cell(head.seed, method, metric) for method in methods for head in heads for metric in metrics]
    done = []
    ImageEvaluation(Network(net, tuple(heads)), ForwardCache(X), "image", SETTINGS, region=REGION).compute(
        cells[::order], done.append
    )
    rows = [row for finished in done for row in finished.scores]
    assert not [row.reason for row in rows if row.failed]
    return {(row.seed, row.method, row.metric): row.value for row in rows}


def test_scores_equal_those_of_the_plain_script():
    net = backbone()
    ours = compute(net, catalog.PAPER_METHODS, catalog.RANKED)
    (depths,) = randomise.scrambled(Network(net, tuple(HEADS)), X, SETTINGS["randomization"])
    randomised = [with_head(depth.backbone.module, depth.heads[0].weight, depth.heads[0].bias) for depth in depths]
    for head in HEADS:
        script = Script(with_head(net.module, head.weight, head.bias), randomised, "0.4", SETTINGS, X, "image", REGION)
        for method in catalog.PAPER_METHODS:
            for metric, value in script.scores(method, costly=True).items():
                assert ours[head.seed, method, metric] == pytest.approx(value, abs=2e-3), (method, metric)


def test_a_cell_does_not_depend_on_batch_order_or_company():
    together = compute(backbone())
    assert compute(backbone(batch=3, gradient_batch=1), order=-1) == pytest.approx(together, abs=1e-4)
    alone = compute(backbone(), ["responsibility", "gradientshap"], ["randomization", "insertion"], HEADS[2:])
    assert alone == pytest.approx({cell: together[cell] for cell in alone}, abs=1e-6)


def test_further_seeds_cost_the_masking_methods_no_pass():
    one, three = backbone(), backbone()
    compute(one, ["lime", "occlusion"], catalog.RANKED, HEADS[:1])
    compute(three, ["lime", "occlusion"], catalog.RANKED)
    assert three.meter.passes == one.meter.passes > 0


def limited(most):
    def check(module, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    net = backbone()
    net.module[0].register_forward_pre_hook(check)
    return net


def test_batches_shrink_when_memory_runs_out():
    net = limited(5)
    assert compute(net, ["lime"], ["faithfulness"]) == pytest.approx(compute(backbone(), ["lime"], ["faithfulness"]))
    assert net.batch <= 5
    with pytest.raises(UserError, match="does not fit in memory"):
        compute(limited(0))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("convnext_atto", {}),
        ("vit_tiny_patch16_224", {"img_size": 32, "depth": 2}),
        ("focalnet_tiny_srf", {}),
        ("vgg11", {"mlp_ratio": 0.01}),
    ],
)
def test_tuning_keeps_the_function_and_randomising_reaches_every_weight(name, options):
    model, images = timm.create_model(name, num_classes=0, **options).eval(), torch.randn(3, 3, 32, 32)
    expected = model(images).detach().numpy()
    net = in_stages(speedups.patched(model), name, 32)
    assert helpers.outputs(net, images.numpy()) == pytest.approx(expected, abs=1e-4)
    assert len(net.stages) > 3
    *_, deepest = next(randomise.scrambled(Network(net, tuple(HEADS)), images[0], SETTINGS["randomization"]))
    assert not any(map(torch.equal, net.module.parameters(), deepest.backbone.module.parameters()))
    assert helpers.outputs(net, images.numpy()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["hirescam", "saliency"])
def test_a_transformer_gives_the_same_maps_without_the_tokens_that_nothing_reads(method):
    torch.manual_seed(0)
    model = timm.create_model("vit_tiny_patch16_224", img_size=64, depth=2).eval().requires_grad_(False)
    x = torch.randn(3, 64, 64)
    expected = xaicore.explain(model, x, method).map
    tuned = speedups.patched(model)
    assert tuned.blocks(torch.randn(2, 17, 192)).shape == (2, 1, 192)
    assert xaicore.explain(tuned, x, method).map == pytest.approx(expected, abs=1e-4 * np.ptp(expected))


@pytest.mark.parametrize("rows", [2, 96, 97, 444])
def test_a_wide_layer_cut_into_strips_is_still_the_linear_layer(rows):
    torch.manual_seed(rows)
    plain, x = torch.nn.Linear(1024, 24), torch.randn(rows, 1024, requires_grad=True)
    expected = plain(x)
    found = speedups.patched(torch.nn.Sequential(plain))(x)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (found, expected)))
