import numpy as np
import pytest

from tests.cubes import cube, two_tests
from xaicore.stats.recommendation import Recommendation, interim_analyses, recommend

STUDIES = 1000
SPREAD = 0.27, 0.16
"""Of a method's cause and removal around those of the others on the same image, the mean of four real studies."""


def statuses(images=20, **means):
    return recommend(cube(two_tests(images, **means))).statuses


def test_each_status():
    found = statuses(lime=(0.6, 0.5), occlusion=(0.6, 0.5), hirescam=(0.4, 0.3), saliency=(0.05, 0.2))
    assert found == {"lime": "level", "occlusion": "level", "hirescam": "behind", "saliency": "useless"}
    assert statuses(lime=(0.6, 0.5), saliency=(0.05, 0.4)) == {"lime": "recommended", "saliency": "behind"}
    assert statuses(9, lime=(0.6, 0.5), saliency=(0, 0)) == {"lime": "unknown", "saliency": "unknown"}
    assert statuses(lime=(0.16, 0.02)) == {"lime": "unknown"}
    assert statuses(lime=(0.6, 0.5)) == {"lime": "recommended"}


def test_a_map_that_ignores_the_class_is_not_recommended_however_well_it_predicts_hiding():
    scores = two_tests(20, lime=(0, 0.9))
    scores["cause"]["lime"] = scores["cause"]["edges"]
    assert recommend(cube(scores)).statuses == {"lime": "unknown"}


def test_a_gap_of_one_method_costs_no_other_an_image():
    scores = two_tests(20, lime=(0.6, 0.5), occlusion=(0.3, 0.3), hirescam=(0.6, 0.5), gradcam=(np.nan, np.nan))
    scores["cause"]["hirescam"][0, 5:] = np.nan
    found = recommend(cube(scores))
    assert found.statuses == {"lime": "level", "hirescam": "unknown", "occlusion": "behind", "gradcam": "unknown"}
    assert [found.pictures(name) for name in ("lime", "hirescam", "gradcam")] == [20, 5, 0]


def test_a_method_with_only_one_test_stands_in_nobodys_way():
    assert statuses(lime=(0.6, 0.5), saliency=(np.nan, 0.3)) == {"lime": "recommended", "saliency": "unknown"}


def test_methods_are_compared_on_the_pictures_that_they_share():
    scores = two_tests(40, lime=(0.3, 0.3), occlusion=(0.2, 0.2))
    for test in scores.values():
        for name in ("lime", "occlusion"):
            test[name][0, :12] += 0.5  # easy pictures, which are all that occlusion has
        test["occlusion"][0, 12:] = np.nan
    found = recommend(cube(scores))
    assert found.scores["occlusion"] > found.scores["lime"]
    assert found.statuses == {"occlusion": "behind", "lime": "recommended"}


def test_the_score_is_the_mean_of_the_tests_and_its_interval_that_of_a_fair_coin():
    coin = np.array([[0.0, 1.0] * 50])
    found = recommend(cube({"cause": {"lime": coin}, "removal": {"lime": coin}}))
    assert (found.scores["lime"], *found.interval("lime")) == pytest.approx((0.5, 0.4, 0.6), abs=0.011)
    found = recommend(cube({"cause": {"lime": [[1, np.nan]]}, "removal": {"lime": [[0, 0.5]]}}))
    assert (found.scores["lime"], found.confirmed) == (0.625, 1)


def test_a_verdict_is_complete_once_no_lead_is_left_to_find():
    def complete(images, planned, gap):
        scores = two_tests(images, lime=(0.6, 0.5), occlusion=(0.6, 0.5), saliency=(0, 0))
        for test in scores.values():
            test["occlusion"] += np.resize([0.15, -0.15], images) - gap
        return recommend(cube(scores), next(interim_analyses(planned))[1]).is_complete(planned)

    assert [complete(*case) for case in ((30, 40, 0), (20, 40, 0), (30, 40, 0.07), (30, 200, 0))] == [True] + [
        False
    ] * 3


def study(rng, means, pictures=40):
    """As a run goes: methods that are out at a look get no more pictures. As in those studies, 3% are not confirmed."""
    values = rng.normal(size=(2, len(means) + 2, pictures)) * np.array(SPREAD)[:, None, None]
    values[:, :-2] += np.array(means)[:, None] + rng.normal(0, 0.15, (2, 1, pictures))
    values[0, -2:] = 0
    values[0][:, rng.random(pictures) < 0.03] = np.nan
    names, settled = [*map(str, range(len(means))), "random", "edges"], []
    for images, alpha in interim_analyses(pictures):
        early = Recommendation(names, values[..., :images], images, alpha)
        settled += early.having("recommended")
        if early.is_complete(pictures):
            return Recommendation(names, values[..., :images], images), settled
        values[:, [int(name) for name in early.out], images:] = np.nan
    return Recommendation(names, values, pictures), settled


@pytest.mark.parametrize("methods", [2, 7, 20])
def test_simulated_studies_with_early_looks(methods):
    rng = np.random.default_rng(methods)
    equal = [study(rng, [0.5] * methods) for _ in range(STUDIES)]
    false_winner = np.mean([bool(settled or found.having("recommended")) for found, settled in equal])
    # The best is most at risk when it is best by a hair.
    dropped = np.mean(
        [found.statuses["0"] in ("behind", "useless") or found.pictures("0") < found.confirmed for found, _ in equal]
    )
    led = [study(rng, [0.5] + [0.35] * (methods - 1))[0] for _ in range(STUDIES)]
    power = np.mean([found.statuses["0"] == "recommended" for found in led])
    print(f"{methods} methods: false winner {false_winner:.1%}, best dropped {dropped:.1%}, lead found {power:.1%}")
    assert (false_winner <= 0.05, dropped <= 0.05, power >= 0.8) == (True, True, True)


def test_a_long_study_stays_within_five_percent():
    rng = np.random.default_rng(0)
    assert [images for images, _ in interim_analyses(300)] == [12, 20, 30, 60, 120, 240]
    outcomes = [study(rng, [0.5, 0.5], 300) for _ in range(STUDIES)]
    assert np.mean([bool(settled or found.having("recommended")) for found, settled in outcomes]) <= 0.05


@pytest.mark.parametrize("pictures", [12, 40])
def test_intervals_hold_the_true_score(pictures):
    rng = np.random.default_rng(0)
    intervals = [study(rng, [0.5], pictures)[0].interval("0") for _ in range(400)]
    assert 0.92 <= np.mean([low <= 0.5 <= high for low, high in intervals]) <= 0.98
