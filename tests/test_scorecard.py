from dataclasses import replace

import numpy as np

from tests import cubes
from xaicore.content import leaves
from xaicore.findings import qualities, wording
from xaicore.findings.scorecard import finding
from xaicore.verdict import scorecard, variations


def steady(value, images=12):
    return value + np.random.default_rng(0).normal(0, 0.01, (2, images))


def clear(images=12):
    return {
        "faithfulness": {"lime": steady(0.6, images), "saliency": steady(0.0, images), "random": steady(0.0, images)},
        "localization": {"lime": steady(0.6, images), "saliency": steady(0.3, images), "random": steady(0.1, images)},
        "robustness": {"lime": steady(0.5, images), "saliency": steady(0.1, images), "random": steady(1.4, images)},
    }


def test_clear_winner(analyse):
    statement = scorecard.tell(analyse(clear()))
    assert statement.headline == "LIME ranks first."
    sure, weak, control, extent = statement.sentences
    assert extent == "This rests on 3 of the six qualities: Stable, Faithful and On target."
    assert "first in 100% of 2,000" in sure
    assert weak == (
        "LIME is good at pointing to what moves the answer (rank 1 of 2), "
        "and weakest at staying the same when the image barely changes (rank 2 of 2)."
    )
    assert "Saliency does no better than random noise" in control


def test_tie(analyse):
    statement = scorecard.tell(analyse(clear()), {"localization": 0})
    assert statement.headline == "Too close to call."
    assert statement.sentences[0].startswith("LIME and Saliency share the lead")


def test_a_quality_on_which_no_method_beats_the_controls_tells_nothing(analyse):
    scores = clear()
    scores["localization"]["random"] = steady(0.7)
    analysis = analyse(scores)
    assert "On target tells nothing here: no method clearly beats both controls." in scorecard.tell(analysis).sentences
    _, ranks, _ = leaves([finding(analysis)])
    assert [entry.text for entry in ranks.header if "Tells nothing" in entry.note] == ["On target"]


def test_first_place_at_the_level_of_noise_is_no_strength(analyse):
    scores = clear()
    scores["localization"]["random"] = steady(0.6)
    assert (
        scorecard.tell(analyse(scores), {"faithfulness": 0, "localization": 2})
        .sentences[1]
        .startswith("LIME is weakest")
    )


def test_uneven_weights_are_stated(analyse):
    statement = scorecard.tell(analyse(clear()), {"faithfulness": 3})
    assert "The qualities are weighted: Stable 1, Faithful 3, On target 1." in statement.sentences


def test_a_table_states_the_images_of_its_own_metrics(analyse):
    few = {name: np.where(np.arange(12) < 5, steady(0.5), cubes.UNTRIED) for name in ("lime", "saliency", "random")}
    analysis = analyse(clear() | {"insertion": few})
    assert wording.extent(analysis) == "12 images at 32 pixels, 2 training runs."
    assert qualities.scores(analysis, ["insertion"]).caption.count("5 images at 32 pixels") == 1


def test_a_winner_that_is_no_better_than_random_is_not_recommended(analyse):
    headline = scorecard.tell(analyse(clear()), {"robustness": 5}).headline
    assert headline.startswith("Saliency ranks first, but is no better than random")


def test_too_few_images(analyse):
    statement = scorecard.tell(analyse(clear(4)))
    assert statement.headline == "Too few images to name a winner."
    assert "only 4 images" in statement.sentences[0]


def test_missing_scores(analyse):
    scores = clear()
    scores["robustness"]["saliency"][:] = cubes.UNTRIED
    statement = scorecard.tell(analyse(scores))
    assert statement.headline == "Scores are missing, so no winner is named."
    assert "leaving out “stays the same" in statement.sentences[0]


def test_a_method_that_cannot_apply_takes_no_rank(analyse):
    analysis = analyse({metric: methods | {"hirescam": steady(np.nan)} for metric, methods in clear().items()})
    assert (scorecard.tell(analysis).headline, analysis.left_out) == ("LIME ranks first.", ["hirescam"])


def test_no_weights_no_verdict(analyse):
    assert scorecard.tell(analyse(clear()), dict.fromkeys(clear(), 0)).headline == "Nothing counts yet."


def test_variations_show_what_the_lead_rests_on(analyse):
    winners = {each.change: each.outcome.winner for each in variations.of_scorecard(analyse(clear()), None, [])}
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
    assert variations.neighbours(mine.study, studies) == [each.study for each in others]
    winners = {each.change: each.outcome.winner for each in variations.of_scorecard(mine, None, others)}
    assert (winners["ViT-B"], winners["MSTAR"]) == ("saliency", "lime")
