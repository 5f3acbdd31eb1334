import numpy as np
import pytest

from tests import cubes
from xaicore import verdict
from xaicore.store.reader import Results


def steady(value, images=12):
    return value + np.random.default_rng(0).normal(0, 0.01, (2, images))


def clear(images=12):
    return {
        "faithfulness": {"lime": steady(0.6, images), "saliency": steady(0.0, images), "random": steady(0.0, images)},
        "localization": {"lime": steady(0.6, images), "saliency": steady(0.3, images), "random": steady(0.1, images)},
        "robustness": {"lime": steady(0.5, images), "saliency": steady(0.1, images), "random": steady(1.4, images)},
    }


@pytest.fixture
def analyse(tmp_path):
    def analysed(scores, **more):
        with Results(cubes.write(tmp_path / "r.duckdb", cubes.cube(scores), **more)) as results:
            return verdict.analyse(results, results.studies()[0])

    return analysed


def test_clear_winner(analyse):
    told = verdict.tell(analyse(clear()))
    assert told.headline == "Use LIME."
    sure, weak, cost, control, extent = told.sentences
    assert extent == "This rests on 3 of the six qualities: Stable, Faithful and On target."
    assert "first in 100% of 2,000" in sure
    assert "weakest at “stays the same when the image barely changes” (rank 2)" in weak
    assert "1.5 seconds and 200 runs" in cost
    assert "Saliency does no better than random noise" in control


def test_tie(analyse):
    told = verdict.tell(analyse(clear()), {"localization": 0})
    assert told.headline == "Too close to call."
    assert told.sentences[0].startswith("LIME and Saliency share the lead")


def test_a_winner_that_is_no_better_than_random_is_not_recommended(analyse):
    headline = verdict.tell(analyse(clear()), {"robustness": 5}).headline
    assert headline.startswith("Saliency ranks first, but is no better than random")


def test_too_few_images(analyse):
    told = verdict.tell(analyse(clear(4)))
    assert told.headline == "Too few images to name a winner."
    assert "only 4 images" in told.sentences[0]


def test_missing_scores(analyse):
    scores = clear()
    scores["robustness"]["saliency"][:] = np.nan
    told = verdict.tell(analyse(scores))
    assert told.headline == "Scores are missing, so no winner is named."
    assert "leaving out “stays the same" in told.sentences[0]


def test_a_method_that_cannot_apply_and_a_weak_classifier_are_named(analyse):
    scores = {metric: methods | {"hirescam": steady(np.nan)} for metric, methods in clear().items()}
    told = verdict.tell(analyse(scores, accuracy=0.61))
    assert told.headline == "Use LIME."
    assert "HiResCAM gave no score" in told.sentences[-2]
    assert "gets 61%" in told.sentences[-1]


def test_no_weights_no_verdict(analyse):
    assert verdict.tell(analyse(clear()), dict.fromkeys(clear(), 0)).headline == "Nothing counts yet."


def test_variations_show_what_the_lead_rests_on(analyse):
    winners = {change: standing.winner for _, change, standing in verdict.variations(analyse(clear()), None, [])}
    assert winners == {
        "Training run 1 alone": "lime",
        "Training run 2 alone": "lime",
        "Without “Stable”": "lime",
        "Without “Faithful”": None,
        "Without “On target”": None,
    }
