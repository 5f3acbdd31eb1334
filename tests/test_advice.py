from dataclasses import replace

import numpy as np
import pytest

from tests import cubes
from xaicore.content import leaves
from xaicore.findings import verdict
from xaicore.verdict import advice, scorecard, variations

FIELD = {
    "lime": (0.6, 0.5),
    "occlusion": (0.61, 0.5),
    "hirescam": (0.4, 0.4),
    "gradientshap": (0.2, 0.2),
    "saliency": (0.02, 0.1),
}


@pytest.fixture
def tell(analyse):
    def statement(images=20, **means):
        headline, sentences = advice.tell(analyse(cubes.two_tests(images, **means)))
        return headline, " ".join(sentences)

    return statement


def test_a_tie_is_still_advice(tell):
    headline, text = tell(**FIELD)
    assert headline == "Use Occlusion or LIME. Avoid Saliency and GradientSHAP."
    assert "On 20 pictures they cannot be told apart. HiResCAM is clearly behind" in text
    assert "disagree" not in text


@pytest.mark.parametrize(
    ("images", "means", "headline"),
    [
        (20, {"lime": (0.6, 0.5), "hirescam": (0.4, 0.4)}, "Use LIME."),
        (9, FIELD, "Too few images for a verdict."),
        (20, {"lime": (0, 0), "saliency": (0, 0)}, "No method tested here can be trusted on this model."),
        (20, {"lime": (0.16, 0.03), "saliency": (0, 0)}, "No method can be recommended yet. Avoid Saliency."),
    ],
)
def test_headlines(tell, images, means, headline):
    assert tell(images, **means)[0] == headline


@pytest.mark.parametrize(("gap", "wobble", "offered"), [(0.05, 0, True), (0.15, 0, False), (0.02, 0.3, False)])
def test_a_cheaper_method_is_offered_only_if_surely_near(analyse, gap, wobble, offered):
    scores = cubes.two_tests(20, lime=(0.6, 0.5), hirescam=(0.6 - gap, 0.5 - gap))
    for test in scores.values():
        test["hirescam"] += wobble * np.resize([1, -1], 20)
    analysis = analyse(scores)
    analysis.costs.loc["hirescam"] = (0.05, 1)
    text = " ".join(advice.tell(analysis).sentences)
    assert "One heatmap by LIME took about 1.5 seconds and 200 runs" in text
    assert ("If time matters, HiResCAM surely scores within 0.1" in text) == offered


@pytest.mark.parametrize(
    ("devices", "named"), [(["x86_64 CPU"], False), (["NVIDIA H200", "mps"], True), (["mps", "arm64 CPU"], False)]
)
def test_times_from_a_graphics_card_say_so(analyse, devices, named):
    analysis = analyse(cubes.two_tests(20, **FIELD))
    study = replace(analysis.study, provenance=[{"device": device} for device in devices])
    assert ("On a graphics card" in " ".join(advice.tell(replace(analysis, study=study)).sentences)) == named


def test_it_says_where_the_tests_disagree_and_the_variations_show_it(analyse):
    analysis = analyse(cubes.two_tests(20, lime=(0.8, 0.3), occlusion=(0.3, 0.6)))
    assert "LIME is clearly better than Occlusion at finding a known cause" in " ".join(advice.tell(analysis).sentences)
    (table,) = leaves(verdict.holds(analysis, variations.Neighbours()))
    assert [[entry.text for entry in row] for row in table.rows] == [
        ["Only “Finds a cause”", "LIME", "Yes"],
        ["Only “Predicts hiding”", "Occlusion", "No"],
    ]


def test_the_size_of_the_pieces_is_varied(analyse):
    scores = cubes.two_tests(24, lime=(0.6, 0.5), occlusion=(0.4, 0.5))
    scores["cause"]["occlusion"][0, 12:] += 0.3
    analysis = replace(analyse(scores), areas={f"i{n}": 0.05 + n / 200 for n in range(24)})
    sizes = {each.change[:6]: next(iter(each.outcome.scores)) for each in variations.of_verdict(analysis, [])[2:]}
    assert sizes == {"Smalle": "lime", "Larger": "occlusion"}


def test_few_confirmed_pictures_a_method_that_cannot_apply_and_a_weak_classifier_are_named(analyse):
    scores = cubes.two_tests(30, lime=(0.6, 0.5), hirescam=(np.nan, np.nan))
    for values in scores["cause"].values():
        values[0, 12:] = np.nan
    headline, sentences = advice.tell(analyse(scores, accuracy=0.61))
    assert headline == "Use LIME."
    assert "only 12 of 30" in sentences[-3]
    assert "HiResCAM gave no score" in sentences[-2]
    assert "61%" in sentences[-1]


@pytest.mark.parametrize(("first", "words"), [("saliency", "disagrees with the verdict"), ("lime", "verdict agrees")])
def test_the_scorecard_says_whether_it_agrees(analyse, first, words):
    scores = cubes.two_tests(20, lime=(0.6, 0.5), saliency=(0, 0))
    scores["complexity"] = {name: np.full((1, 20), 0.9 if name == first else 0.4) for name in scores["cause"]}
    assert words in scorecard.tell(analyse(scores)).sentences[1]
