"""Intervals and tests, against their definitions."""

from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xaicore.audit.rates import mcnemar, rate
from xaicore.audit.separation import auc, best_split


def chance_of(counts, images, share):
    return sum(comb(images, count) * share**count * (1 - share) ** (images - count) for count in counts)


@given(st.integers(1, 40), st.integers(1, 40))
def test_each_end_of_an_interval_leaves_half_of_alpha_beyond_what_was_seen(hits, misses):
    images = hits + misses
    found = rate((np.arange(images) < hits).astype(float), alpha=0.002)
    assert (found.share, found.images) == (hits / images, images)
    assert chance_of(range(hits, images + 1), images, found.low) == pytest.approx(0.001, rel=1e-4)
    assert chance_of(range(hits + 1), images, found.high) == pytest.approx(0.001, rel=1e-4)


def test_an_image_without_an_answer_is_not_counted_as_one_that_did_not_flip():
    found = rate(np.array([1, np.nan, 1, np.nan]), alpha=0.05)
    assert (found.share, found.images) == (1, 2)
    assert mcnemar(np.ones(5), np.array([0, 0, 0, np.nan, np.nan])) == 1 / 8


@pytest.mark.parametrize("alpha", [0.05, 0.001])
@pytest.mark.parametrize("images", [5, 12, 31, 72])
def test_false_alarms_are_no_commoner_than_alpha(images, alpha):
    firsts = [(np.arange(images) < ahead).astype(float) for ahead in range(images + 1)]
    alarms = [ahead for ahead, first in enumerate(firsts) if mcnemar(first, 1 - first) < alpha]
    assert chance_of(alarms, images, 0.5) <= alpha
    assert chance_of([images - len(alarms), *alarms], images, 0.5) >= alpha  # and it is no stricter than it must be


@given(st.integers(0, 1000))
def test_separation_is_that_of_a_plain_count(seed):
    rng = np.random.default_rng(seed)
    own, others = rng.integers(2, 9, 11).astype(float), rng.integers(0, 7, 14).astype(float)
    assert auc(own, others) == pytest.approx(np.mean([(a > b) + (a == b) / 2 for a in own for b in others]))
    separation, threshold = best_split(own, others)
    assert separation == pytest.approx(max((own > cut).mean() - (others > cut).mean() for cut in range(-1, 9)))
    assert separation == pytest.approx((own > threshold).mean() - (others > threshold).mean())
