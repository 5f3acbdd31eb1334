import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from tests.cubes import UNTRIED, cube, noise
from xaicore.stats import ranking

NAN = np.nan


def decide(scores):
    return ranking.decide(ranking.compare(scores), ranking.equal_weights(scores))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8))
def test_ties_share_their_places(losses):
    assert ranking.shared_ranks(np.array(losses)).tolist() == rankdata(losses).tolist()


def test_worked_example():
    scores = cube(
        {
            "faithfulness": {
                "lime": [[0.5, 0.7], [0.1, 0.1]],
                "saliency": [[0.6, 0.6], [0.3, 0.3]],
                "occlusion": [[0, 0], [0.2, 0.2]],
            },
            "robustness": {"lime": [[4, 4]] * 2, "saliency": [[1, 1]] * 2, "occlusion": [[2, 2]] * 2},
            # The size of the mean counts, so ±0.9 beats a steady 0.1.
            "randomization": {"lime": [[0.9, -0.9]] * 2, "saliency": [[-0.3, -0.3]] * 2, "occlusion": [[0.1, 0.1]] * 2},
        }
    )
    compared = ranking.compare(scores)
    assert {name: ranks[0].tolist() for name, ranks in compared["faithfulness"].ranks.items()} == {
        "lime": [1.5, 3],
        "saliency": [1.5, 1],
        "occlusion": [3, 2],
    }
    assert decide(scores).overall == pytest.approx({"saliency": 5.25 / 3, "lime": 6.25 / 3, "occlusion": 6.5 / 3})
    assert ranking.decide(compared, {"randomization": 3, "robustness": 1}).overall == {
        "lime": 1.5,
        "occlusion": 2,
        "saliency": 2.5,
    }
    assert compared["robustness"].normalised("occlusion") == pytest.approx(2 / 3)
    assert compared["faithfulness"].normalised("lime") == pytest.approx(0.25 / 0.35)


def test_methods_meet_on_common_images_and_controls_take_no_rank():
    scores = {
        "lime": [[0.2, UNTRIED, 0.2]],
        "saliency": [[0.1, 9, 0.1]],
        "hirescam": [[NAN] * 3],
        "random": [[UNTRIED, 1, 5]],
    }
    each = ranking.compare(cube({"faithfulness": scores}))["faithfulness"]
    assert each.images == 2
    assert {name: ranks[0, 0] for name, ranks in each.ranks.items()} == {"lime": 1, "saliency": 2}
    assert each.score("random")[0] == 5


def test_a_flat_map_counts_as_chance_and_costs_no_other_method_its_image():
    scores = {"lime": [[0.9, NAN, NAN]], "saliency": [[0.3, 0.6, NAN]], "random": [[0.1, 0.2, NAN]]}
    compared = ranking.compare(cube(dict.fromkeys(("faithfulness", "localization", "robustness"), scores)))
    assert {metric: each.score("lime")[0] for metric, each in compared.items()} == pytest.approx(
        {"faithfulness": 0.45, "localization": 0.55, "robustness": (0.9 + 2**0.5) / 2}
    )
    assert {(each.images, each.score("saliency")[0].round(9), *each.at_chance) for each in compared.values()} == {
        (2, 0.45, "lime")
    }


def test_scores_that_cannot_be_told_from_zero_tie_under_model_aware():
    wobble = np.resize([0.05, -0.05], (1, 20))
    scores = {"lime": wobble - 0.001, "occlusion": wobble + 0.003, "saliency": wobble + 0.1, "hirescam": wobble - 0.2}
    ranks = ranking.compare(cube({"randomization": scores}))["randomization"].ranks
    assert {name: each[0, 0] for name, each in ranks.items()} == {
        "lime": 1.5,
        "occlusion": 1.5,
        "saliency": 3,
        "hirescam": 4,
    }


def test_interval_of_a_fair_coin_is_the_binomial_one():
    each = ranking.compare(cube({"localization": {"lime": [[0, 1] * 50]}}))["localization"]
    assert each.interval("lime") == pytest.approx((0.4, 0.6), abs=0.011)


def test_resampling_keeps_methods_paired_and_the_costly_prefix_whole():
    wild = np.random.default_rng(0).normal(0, 5, (1, 40))
    prefix = np.where(np.arange(40) < 10, 1.0, UNTRIED)[None]
    scores = cube(
        {
            "faithfulness": {"lime": wild + 0.01, "saliency": wild},
            "complexity": {"lime": prefix.clip(0), "saliency": 0 * wild},
            "robustness": {"lime": prefix, "saliency": prefix},
        }
    )
    assert decide(scores).winner == "lime"
    assert ranking.compare(scores)["complexity"].interval("lime") == (0.25, 0.25)


@pytest.mark.parametrize(("images", "winner"), [(9, None), (10, "lime")])
def test_a_winner_needs_ten_images(images, winner):
    assert decide(cube({"complexity": {"lime": [[1] * images], "saliency": [[0] * images]}})).winner == winner


@pytest.mark.parametrize(("methods", "metrics", "images"), [(2, 1, 10), (2, 1, 40), (2, 3, 10), (6, 6, 21)])
def test_equal_methods_yield_a_winner_in_at_most_five_percent(methods, metrics, images):
    rng, studies = np.random.default_rng(0), 1500 if metrics == 1 else 400
    winners = sum(decide(noise(rng, methods, metrics, images)).winner is not None for _ in range(studies))
    print(f"{methods} methods, {metrics} metrics, {images} images: {winners / studies:.1%}")
    assert winners / studies <= 0.05


def test_looking_again_and_again_stays_within_five_percent():
    """Two methods on one metric is the case most prone to a false winner."""
    interim_analyses = [count for count in range(1, 161) if ranking.interim_alpha(count)]
    assert interim_analyses == [10, 20, 40, 80, 160]

    def settles(scores):
        firsts = (
            (ranking.compare(scores.select(images=scores.images[:count])), ranking.interim_alpha(count))
            for count in interim_analyses
        )
        return any(
            ranking.decide(compared, ranking.equal_weights(scores), alpha=alpha).winner for compared, alpha in firsts
        )

    rng = np.random.default_rng(1)
    false = np.mean([settles(noise(rng, 2, 1, 160)) for _ in range(1000)])
    print(f"Looking repeatedly: {false:.1%}")
    assert false <= 0.05
    assert np.mean([settles(noise(rng, 2, 1, 160, lead=0.8)) for _ in range(50)]) > 0.9
