"""Every method at once, listed settings, and a metric of one's own."""

import re
from pathlib import Path

import numpy as np
import pytest
import tomli_w

import precompute
import xaicore
from tests import cubes, toys
from xaicore import UserError, catalog
from xaicore.sending import report
from xaicore.stats.recommendation import recommend
from xaicore.store import export
from xaicore.store.reader import Results
from xaicore.verdict import advice
from xaicore.verdict.analysis import analyse

COARSE, FINE = (f"occlusion[window={window}]" for window in (1.0, 0.25))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return toys.write_folder(tmp_path_factory.mktemp("data") / "squares", each=15)


def test_all_is_every_method_that_suits_and_says_which_do_not(folder, tmp_path):
    said, study = [], toys.study(folder, methods=["all"], metrics=catalog.TESTS, images=2)
    outcome = precompute.run(study, tmp_path / "r.duckdb", say=said.append)
    unsuited = {"deeplift", "guidedbackprop", "rollout", "gradattention", "libragrad"}
    assert set(outcome.scores.dropna(subset="value").method) == set(outcome.scores.method)
    assert set(outcome.scores.method) == set(catalog.METHODS) - unsuited
    assert "and LibraGrad do not suit this model." in "".join(said)
    assert precompute.run(study, tmp_path / "r.duckdb").cells == 0


def test_listed_settings_are_chosen_on_some_images_and_judged_on_others(folder, tmp_path):
    listed = {"occlusion": {"window": [1.0, 0.25], "stride": 0.125}}
    study = toys.study(folder, methods=["occlusion"], metrics=catalog.TESTS, images=14, settings=listed)
    outcome = precompute.run(study, file := tmp_path / "r.duckdb")
    assert set(outcome.verdicts.method) == {COARSE, FINE}
    assert "Occlusion (window 0.25)" in repr(outcome).splitlines()[0]
    assert "window 0.25 did best on the first 12 images" in repr(outcome)
    assert "it is clearly better than window 1.0" in repr(outcome)
    with Results(file) as results:
        (stored,) = results.studies()
        later = analyse(results, stored).scores.images[12:]
        assert "window 0.25" in report.render(results, [stored], {})
        (tmp_path / "again.toml").write_text(tomli_w.dumps(export.shareable_recipe(stored) | {"data": [str(folder)]}))
    rows = outcome.scores.query("method == @FINE and image in @later and metric in @catalog.TESTS")
    score = outcome.verdicts.set_index("method").score[FINE]
    assert (len(later), score) == (14, pytest.approx(rows.groupby("metric").value.mean().mean()))
    assert precompute.run(precompute.Study.from_toml(tmp_path / "again.toml"), file).cells == 0


def test_a_setting_that_was_only_lucky_is_not_recommended():
    scores = cubes.two_tests(40, **{COARSE: (0.3, 0.3), FINE: (0.6, 0.6)})
    for test in scores.values():
        test[COARSE][:, :12] = 1
    found = recommend(cubes.cube(scores))
    assert (found.chosen, found.to_use, found.scores[COARSE]) == (
        {"occlusion": COARSE},
        [FINE],
        pytest.approx(0.3, 0.05),
    )
    assert "did not hold: window 0.25 is clearly better" in next(advice._settings(found))


def test_of_equal_settings_only_the_chosen_one_is_named():
    scores = cubes.two_tests(40, **{COARSE: (0.6, 0.6), FINE: (0.6, 0.6)})
    for test in scores.values():
        test[FINE][:, :12] = 1
    assert advice.advice(recommend(cubes.cube(scores))) == {FINE: "Use", COARSE: "Level"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lime": {"segments": []}}, "between 1 and 24"),
        ({"lime": {"segments": list(range(2, 30))}}, "between 1 and 24"),
        ({"lime": {"segments": [20, 1]}}, "lime.segments"),
        ({"removal": {"steps": [4, 8]}}, "removal.steps"),
        ({"gradcam": {"layer": ["0", "nowhere"]}}, "spatial layer"),
    ],
)
def test_bad_lists_are_refused_before_any_work(folder, tmp_path, settings, words):
    with pytest.raises(UserError, match=words):
        precompute.run(toys.study(folder, settings=settings), tmp_path / "r.duckdb")


def test_the_guides_own_metric_stands_beside_the_scorecard(folder, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs/own-data.md").read_text()
    (tmp_path / "my_metrics.py").write_text(re.search(r"(# my_metrics.py.*?)```", guide, re.DOTALL)[1])
    monkeypatch.chdir(tmp_path)
    name = "my_metrics:pixel_flipping"
    study = toys.study(folder, methods=["occlusion", "random"], metrics=["complexity", name], images=3)
    outcome = precompute.run(study, "r.duckdb")
    assert not outcome.failures
    means = outcome.scores.query("metric == @name").groupby("method").value.mean()
    assert means["occlusion"] > means["random"]
    assert precompute.run(study, "r.duckdb").cells == 0
    with Results(tmp_path / "r.duckdb") as results:
        assert name in report.render(results, results.studies(), {})
    model, x = toys.convolutional(), np.random.default_rng(0).normal(size=(3, 32, 32)).astype(np.float32)
    assert -1 <= xaicore.score(model, x, x[0], name).value <= 0
    with pytest.raises(UserError, match="heatmap"):
        precompute.run(toys.study(folder, metrics=["tests.toys:by_colour"]), "r.duckdb")
