"""Requests become the masks that they describe, and reach the device in full batches."""

from functools import partial

import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tests import toys
from xaicore import config
from xaicore.engine import device, jobs, masks
from xaicore.engine.backbone import Backbone
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.global_seeds import seeded
from xaicore.engine.network import Network
from xaicore.engine.target import Target
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import Stopped

CPU = torch.device("cpu")


def network(module, batch=16, half=False):
    return Network(Backbone(module.requires_grad_(False), "toy", CPU, batch, batch), half=half)


@given(st.integers(2, 9), st.integers(2, 9), st.integers(0, 1000), st.booleans())
def test_each_kind_of_request_gives_the_mask_that_it_describes(height, width, seed, filled):
    rng, size = np.random.default_rng(seed), height * width
    x, under = rng.normal(size=(2, 2, height, width)).astype(np.float32)
    fill, order = masks.Shared(under) if filled else None, rng.permutation(size).reshape(height, width)
    on, hidden, counts = rng.random((6, 3)) < 0.5, rng.integers(0, size, (4, 3)), rng.integers(0, size + 1, 5)
    boxes, soft = np.sort(rng.integers(0, 9, (5, 2, 2)), axis=1).reshape(5, 4), rng.random((2, height, width))
    outside = np.ones((5, height, width), bool)
    for mask, (top, left, bottom, right) in zip(outside, boxes, strict=True):
        mask[top:bottom, left:right] = False
    output = TargetOutput(ForwardCache(torch.from_numpy(x)), network(nn.Flatten(), 4), Target(0))
    for request, keep in [
        (masks.Segments(on, masks.Shared(order % 3), fill), on[:, order % 3]),
        (masks.Boxes(boxes, fill=fill), outside),
        (masks.Pixels(hidden, fill=fill), [~np.isin(np.arange(size), row).reshape(height, width) for row in hidden]),
        (masks.leading(masks.Shared(order), counts, True, fill), order < counts[:, None, None]),
        (masks.leading(masks.Shared(order), counts, False, fill), order >= counts[:, None, None]),
        (masks.Soft(soft, fill=fill), soft),
    ]:
        keep = np.array(keep, float)[:, None]
        assert output.logits(request) == pytest.approx(
            (x * keep + under * filled * (1 - keep)).reshape(len(keep), -1), abs=1e-5
        )


def explained(samples, images=3):
    """The sizes of the batches, and the meter."""
    model, sizes = toys.convolutional(), []
    model.register_forward_pre_hook(lambda module, inputs: sizes.append(len(inputs[0])))
    net, settings = network(model), config.resolve({"lime": {"samples": samples}})

    def one(image):
        each = ImageEvaluation(net, ForwardCache(image), 0, settings, targets=[Target(0), Target(1)])
        return jobs.together([partial(each.explain, method, at) for method in ("lime", "occlusion") for at in (0, 1)])

    jobs.each(one, list(torch.randn(images, 3, 24, 24)))
    return sizes, net.backbone.meter


def test_batches_are_full_across_methods_classes_and_images():
    sizes, _ = explained(101)
    assert sum(sizes) == 3 * (1 + 100 + 121)
    assert (sizes[0], set(sizes[1:-1])) == (3, {16})


def test_transfers_and_waits_do_not_grow_with_the_masks():
    (_, few), (_, many), (_, more_images) = explained(50), explained(2000), explained(50, images=6)
    assert many.passes > 10 * few.passes
    assert (many.transfers, many.waits, more_images.waits) == (few.transfers, few.waits, 2)


def test_a_failure_on_one_image_spoils_no_other_in_its_batch():
    net = network(toys.fails_at_night())
    outputs = [TargetOutput(ForwardCache(torch.full((3, 8, 8), value)), net, Target(0)) for value in (1.0, 0.0, 2.0)]
    assert [type(each) for each in jobs.together([output.whole for output in outputs])] == [
        np.ndarray,
        KeyError,
        np.ndarray,
    ]


def test_a_stop_unwinds_every_job_and_seeded_jobs_keep_their_own_draws():
    net, drawn, before = network(nn.Flatten()), {}, np.random.get_state()[1].copy()

    def watch():
        if all(len(values) == 2 for values in drawn.values()):
            raise Stopped

    def draws(seed):
        with seeded(seed, CPU), torch.no_grad():
            while True:
                drawn.setdefault(seed, []).append(np.random.rand())
                TargetOutput(ForwardCache(torch.ones(1, 2, 2), watch), net, Target(0)).whole()

    with pytest.raises(Stopped):
        jobs.each(draws, [1, 2])
    assert drawn == {seed: np.random.RandomState(seed).rand(2).tolist() for seed in (1, 2)}
    assert torch.is_grad_enabled()
    assert np.array_equal(np.random.get_state()[1], before)


def test_captum_is_handed_the_true_logit():
    model, x = toys.convolutional(), torch.randn(1, 3, 24, 24)
    output = TargetOutput(ForwardCache(x[0]), network(model), Target(2))
    assert output.differentiable(x).item() == pytest.approx(model(x)[0, 2].item(), abs=1e-6)
    made, miss = IntegratedGradients(output.differentiable).attribute(x, return_convergence_delta=True)
    assert abs(miss.item()) < 0.01 * abs(made.sum().item())


def test_half_precision_is_for_masked_passes_alone():
    model, x, kinds = toys.convolutional(), torch.randn(3, 24, 24), []
    model[0].register_forward_hook(lambda module, inputs, output: kinds.append(output.dtype))
    full, half = (
        ImageEvaluation(network(model, half=half), ForwardCache(x), 0, config.resolve()) for half in (False, True)
    )
    assert np.array_equal(full.explain("saliency", 0).map, half.explain("saliency", 0).map)
    assert set(kinds) == {torch.float32}
    half.explain("occlusion", 0)
    assert kinds[-1] == torch.bfloat16


def test_batches_are_sized_in_bytes():
    sizes = [device.batch_size(CPU, shape) for shape in [(3, 64, 64), (3, 224, 224), (200, 224, 224), (3, 1024, 1024)]]
    assert sizes[0] > sizes[1] > sizes[2] == sizes[3] == 2
