from dataclasses import replace

import numpy as np
import pytest

from tests import cubes
from xaicore import verdict
from xaicore.store.reader import Results
from xaicore.ui import tables, wording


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
        (tmp_path / "r.duckdb").unlink(missing_ok=True)
        with Results(cubes.write(tmp_path / "r.duckdb", cubes.cube(scores), **more)) as results:
            return verdict.analyse(results, results.studies()[0])

    return analysed


def test_clear_winner(analyse):
    told = verdict.tell(analyse(clear()))
    assert told.headline == "Use LIME."
    sure, weak, cost, control, extent = told.sentences
    assert extent == "This rests on 3 of the six qualities: Stable, Faithful and On target."
    assert "first in 100% of 2,000" in sure
    assert weak == (
        "LIME is good at pointing to what moves the answer (rank 1 of 2), "
        "and weakest at staying the same when the image barely changes (rank 2 of 2)."
    )
    assert "1.5 seconds and 200 runs" in cost
    assert "Saliency does no better than random noise" in control


@pytest.mark.parametrize(
    ("devices", "named"), [(["x86_64 CPU"], False), (["NVIDIA H200", "mps"], True), (["mps", "arm64 CPU"], False)]
)
def test_times_from_a_graphics_card_say_so(analyse, devices, named):
    analysis = analyse(clear())
    study = replace(analysis.study, provenance=[{"device": device} for device in devices])
    cost = verdict.tell(replace(analysis, study=study)).sentences[2]
    assert cost.startswith("On a graphics card, one heatmap" if named else "One heatmap")


def test_tie(analyse):
    told = verdict.tell(analyse(clear()), {"localization": 0})
    assert told.headline == "Too close to call."
    assert told.sentences[0].startswith("LIME and Saliency share the lead")


def test_a_tie_offers_the_cheaper_method_unless_it_is_no_better_than_noise(analyse):
    scores = clear()
    for faithful, offered in ((0.0, False), (0.3, True)):
        scores["faithfulness"]["saliency"] = steady(faithful)
        analysis = analyse(scores)
        analysis.costs.loc["saliency"] = (0.05, 1)
        cost = verdict.tell(analysis, {"localization": 0}).sentences[2]
        assert ("If time matters, take Saliency: under 0.1 seconds and 1 run of the model." in cost) == offered


def test_first_place_at_the_level_of_noise_is_no_strength(analyse):
    scores = clear()
    scores["localization"]["random"] = steady(0.6)
    assert (
        verdict.tell(analyse(scores), {"faithfulness": 0, "localization": 2}).sentences[1].startswith("LIME is weakest")
    )


def test_uneven_weights_are_stated(analyse):
    told = verdict.tell(analyse(clear()), {"faithfulness": 3})
    assert "The qualities are weighted: Stable 1, Faithful 3, On target 1." in told.sentences


def test_a_table_states_the_images_of_its_own_metrics(analyse):
    few = {name: np.where(np.arange(12) < 5, steady(0.5), np.nan) for name in ("lime", "saliency", "random")}
    analysis = analyse(clear() | {"insertion": few})
    assert wording.extent(analysis) == "12 images at 32 pixels, 2 training runs."
    assert tables.scores(analysis, ["insertion"]).caption.count("5 images at 32 pixels") == 1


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


def test_another_model_or_dataset_can_change_the_leader(analyse):
    def moved(analysis, **changes):
        return replace(analysis, study=replace(analysis.study, classifier=replace(cubes.CLASSIFIER, **changes)))

    mine = analyse(clear())
    turned = analyse({m: each | {"lime": each["saliency"], "saliency": each["lime"]} for m, each in clear().items()})
    others = [moved(turned, model="vit"), moved(mine, dataset="mstar")]
    unrelated = moved(mine, model="vit", dataset="mstar")
    studies = [each.study for each in (mine, unrelated, *others[::-1])]
    assert verdict.neighbours(mine.study, studies) == [each.study for each in others]
    winners = {change: standing.winner for _, change, standing in verdict.variations(mine, None, others)}
    assert (winners["ViT-B"], winners["MSTAR"]) == ("saliency", "lime")
