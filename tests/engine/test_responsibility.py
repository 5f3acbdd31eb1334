from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch import nn

import xaicore
from tests import toys
from xaicore.engine.methods.responsibility import over_every_threshold, responsibilities

QUARTERS = [(0, 0, 4, 4), (0, 4, 4, 8), (4, 0, 8, 4), (4, 4, 8, 8)]
PATCHES = [(6, 8, 14, 16), (46, 50, 54, 58)]


def by_definition(survives):
    """``survives`` is told which parts are masked."""

    def share(part):
        others = [other for other in range(4) if other != part]
        sizes = [k for k in range(4) for w in combinations(others, k) if survives({*w}) and not survives({*w, part})]
        return 1 / (min(sizes) + 1) if sizes else 0

    return [share(part) for part in range(4)]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda seen: seen[0] and seen[3], [1, 0, 0, 1]),
        (lambda seen: seen[0] or seen[1], [1 / 2, 1 / 2, 0, 0]),
        (any, [1 / 4] * 4),
        (lambda seen: sum(seen[:3]) >= 2, [1 / 2, 1 / 2, 1 / 2, 0]),
    ],
)
def test_one_cut_of_and_or_and_majority_models(rule, expected):
    parts = np.arange(4).reshape(2, 2).repeat(4, 0).repeat(4, 1)
    images = torch.from_numpy(np.arange(16)[:, None, None, None] >> parts & 1).float()
    found = responsibilities(toys.Rule(QUARTERS, rule)(images).argmax(dim=1).bool().numpy())
    assert found.tolist() == expected == by_definition(lambda masked: rule([part not in masked for part in range(4)]))


@given(st.lists(st.booleans(), min_size=16, max_size=16))
def test_one_cut_of_any_model(passes):
    assert responsibilities(np.array(passes)).tolist() == by_definition(
        lambda masked: passes[15 - sum(1 << p for p in masked)]
    )


@given(st.lists(st.integers(-5, 5), min_size=16, max_size=16))
def test_the_margins_give_the_sum_over_every_threshold(logits):
    def at(bar, sign):
        return np.array(by_definition(lambda masked: sign * (logits[15 - sum(1 << p for p in masked)] - bar) > 0))

    expected = sum(at(bar + 0.5, 1) - at(bar + 0.5, -1) for bar in range(-5, 5))
    assert over_every_threshold(np.array(logits, float)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_two_distant_patches_are_both_found_in_little_more_than_their_area(seed):
    model, x = toys.Rule(PATCHES, all), torch.ones(3, 64, 64)
    made = xaicore.explain(model, x, seed=seed)
    assert all(made.mask[a:c, b:d].all() for a, b, c, d in PATCHES)
    assert made.mask.sum() <= 2 * 128
    assert model((x * torch.from_numpy(~made.necessary))[None]).argmax() == 0


@pytest.mark.parametrize("seed", range(6))
def test_both_of_two_alternative_causes_are_reached(seed):
    heat = xaicore.explain(toys.Rule(PATCHES, any), torch.ones(1, 64, 64), seed=seed).map
    assert min(heat[a:c, b:d].mean() for a, b, c, d in PATCHES) > 3 * heat.mean()


@pytest.mark.parametrize("calls", [20, 45, 200, 600])
def test_the_budget_holds_and_the_mask_keeps_the_class(calls):
    model, x, _ = toys.linear(13)
    made = xaicore.explain(model, x, calls=calls)
    assert made.model_calls <= calls
    assert model((x * torch.from_numpy(made.mask))[None]).argmax() == made.target


def test_the_map_has_no_unit_and_does_not_add_up_by_luck():
    model, x, _ = toys.linear(3)
    assert xaicore.score(model, x, xaicore.explain(model, x), "axiomatic").value == 0.5


def test_confidence_can_be_kept_too():
    model, x, _ = toys.linear(3)
    loose, sure = xaicore.explain(model, x, confidence=0), xaicore.explain(model, x, confidence=0.9)
    whole, kept = model(torch.stack([x, x * torch.from_numpy(sure.mask)])).softmax(dim=1)[:, 0]
    assert kept >= 0.9 * whole
    assert sure.mask.sum() > loose.mask.sum()


def test_another_fill_is_named_when_blank_has_the_class():
    model, x = toys.Rule(PATCHES[:1], lambda seen: not seen[0]), torch.ones(1, 64, 64)
    x[0, 10, 10] = 0.5
    made = xaicore.explain(model, x)
    assert "brightest" in made.note
    assert made.mask[10, 10]


def test_a_class_that_every_fill_gets_still_has_its_map_and_says_how():
    model, x = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(16, 2)), torch.zeros(1, 64, 64)
    model[2].weight.data[:], model[2].bias.data[:], x[0, :16, 48:] = 0, torch.tensor([50.0, 0]), 1
    model[2].weight.data[0, 3] = 1
    made = xaicore.explain(model, x)
    assert ("how far its logit falls" in made.note, made.by_logit) == (True, True)
    assert made.map[:16, 48:].mean() > 5 * made.map.mean()
    assert made.mask[:16, 48:].sum() > 0.8 * made.mask.sum()


def test_what_lifts_a_losing_class_is_hottest_even_where_the_whole_image_lowers_it():
    model, x = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(16, 2)), torch.ones(1, 64, 64)
    model[2].weight.data[:], model[2].bias.data[:] = -1, torch.tensor([0.0, 9])
    model[2].weight.data[0, 5] = 3
    assert np.argwhere((heat := xaicore.explain(model, x, target=0).map) == heat.max())[0] // 16 == pytest.approx(
        [1, 1]
    )


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_regions_are_a_few_solid_pieces_that_do_as_they_say(confidence):
    model, x, _ = toys.linear(3, 64)
    model[1].weight.data /= 20
    made = xaicore.explain(model, x, **{"confidence": confidence} if confidence else {})
    whole, kept, hidden = model(
        x * torch.from_numpy(np.stack([made.mask | True, made.mask, ~made.necessary]))[:, None]
    ).softmax(dim=1)[:, 0]
    assert (kept >= (confidence or 0.5) * whole, kept > 0.5, hidden < 0.5) == (True, True, True)
    assert ndimage.label(made.mask)[1] <= 3
    assert np.array_equal(ndimage.binary_opening(made.mask, np.ones((3, 3))), made.mask)


def test_a_cause_too_large_for_scattered_cuts_is_found_by_coarse_ones():
    heat = xaicore.explain(toys.Rule([(4, 4, 34, 34)], all), torch.ones(1, 64, 64), mask=False, calls=200).map
    assert heat[4:34, 4:34].mean() > 2 * heat.mean()


def test_a_constant_model_has_no_cause_and_says_so():
    made = xaicore.explain(toys.Rule(PATCHES, lambda seen: True), torch.ones(1, 64, 64))
    assert made.mask is None
    assert not made.map.any()
    assert "no part is a cause" in made.note


def test_when_no_mutant_keeps_the_class_the_mask_is_the_whole_image():
    assert xaicore.explain(toys.Rule([(0, 0, 16, 16)], all), torch.ones(1, 16, 16)).mask.all()


def test_a_class_that_is_not_predicted_passes_halfway_up_its_logit():
    model, x, exact = toys.linear(3)
    model[1].bias.data[1] = 1000
    assert exact[xaicore.explain(model, x, target=0).mask].sum() >= exact.sum() / 2
