from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import xaicore
from tests import toys
from xaicore.engine.methods.responsibility import mutants, responsibilities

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
    images = torch.from_numpy(mutants(np.ones((8, 8), bool), QUARTERS)).float()[:, None]
    found = responsibilities(toys.Rule(QUARTERS, rule)(images).argmax(dim=1).bool().numpy())
    assert found.tolist() == expected == by_definition(lambda masked: rule([part not in masked for part in range(4)]))


@given(st.lists(st.booleans(), min_size=16, max_size=16))
def test_one_cut_of_any_model(passes):
    assert responsibilities(passes).tolist() == by_definition(lambda masked: passes[15 - sum(1 << p for p in masked)])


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
    loose, sure = xaicore.explain(model, x), xaicore.explain(model, x, confidence=0.9)
    whole, kept = model(torch.stack([x, x * torch.from_numpy(sure.mask)])).softmax(dim=1)[:, 0]
    assert kept >= 0.9 * whole
    assert sure.mask.sum() > loose.mask.sum()


def test_another_fill_is_named_when_blank_has_the_class():
    model, x = toys.Rule(PATCHES[:1], lambda seen: not seen[0]), torch.ones(1, 64, 64)
    x[0, 10, 10] = 0.5
    made = xaicore.explain(model, x)
    assert "brightest" in made.note
    assert made.mask[10, 10]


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
