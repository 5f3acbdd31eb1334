import time
import tomllib
from pathlib import Path

import pytest
import tomli_w
from PIL import Image

import precompute
from tests import toys
from xaicore import UserError, catalog
from xaicore.findings import wording
from xaicore.store import export
from xaicore.store.reader import Results
from xaicore.verdict.analysis import analyse

CHEAP = {"methods": ["saliency", "lime"], "metrics": ["faithfulness", "complexity"]}


@pytest.fixture
def folder(tmp_path):
    return toys.write_folder(tmp_path / "squares")


@pytest.fixture
def run(folder, tmp_path):
    def running(options=None, **changes):
        return precompute.run(toys.study(folder, **changes), tmp_path / "r.duckdb", **options or {})

    return running


def test_a_run_stores_every_cell_and_a_second_computes_none(run, sql, tmp_path):
    assert run().cells == 9 * (4 * 7 + 2 * 2)
    assert sql("SELECT study, seed, accuracy, test_images FROM accuracy") == [("standard-custom", 0, 1.0, 18)]
    assert sql("SELECT count(*) FROM ranks") == [(42,)]
    assert not sql("SELECT * FROM cells WHERE failed OR (value IS NULL) = (reason IS NULL)")
    before = (tmp_path / "r.duckdb").read_bytes()
    assert run().cells == 0
    assert (tmp_path / "r.duckdb").read_bytes() == before


def test_a_study_grown_in_steps_equals_one_run_at_another_batch_size(run, folder, sql, tmp_path):
    run(images=2, costly_images=1, methods=["lime", "responsibility"], metrics=["insertion", "robustness"])
    assert run().cells == 9 * 32 - 6
    grown = sql("SELECT * FROM scores ORDER BY ALL")
    (tmp_path / "r.duckdb").unlink()
    run({"batch_size": 3})
    assert sql("SELECT * FROM scores ORDER BY ALL") == [pytest.approx(row, abs=1e-6) for row in grown]


def test_changed_settings_make_a_new_study_that_borrows_what_still_holds(run, sql):
    run(**CHEAP)
    assert run(**CHEAP, settings=toys.FAST | {"lime": {"samples": 30}}).cells == 4 * 2
    by_study = "SELECT method, count(DISTINCT study), count(DISTINCT value) FROM scores WHERE metric = 'complexity'"
    assert sql(f"{by_study} GROUP BY 1 ORDER BY 1") == [("lime", 2, 8), ("saliency", 2, 4)]


def test_an_edited_method_is_ranked_beside_the_same_methods_and_shown_first(run, tmp_path):
    mine = "tests.toys:input_times_gradient"
    run(**CHEAP)
    for power in (1, 3):
        assert run(methods=[mine], metrics=CHEAP["metrics"], settings=toys.FAST | {mine: {"power": power}}).cells == 8
    with Results(tmp_path / "r.duckdb") as results:
        latest, _ = results.studies(scored=True)
        assert (latest.name, latest.recipe[mine]) == ("standard-custom-2", {"power": 3})
        assert analyse(results, latest).ranked == ["lime", "saliency", mine]


def test_tables_state_the_images_that_all_methods_have(run, tmp_path):
    run(**CHEAP)
    run(methods=["gradcam"], metrics=CHEAP["metrics"], images=3)
    with Results(tmp_path / "r.duckdb") as results:
        told = wording.extent(analyse(results, results.studies()[0]))
    assert (
        told
        == "3 images at 32 pixels. Those that some method has yet to get, or that none can be scored on, are left out."
    )


def test_a_folder_called_like_a_named_dataset_stays_a_folder_in_the_recipe(run, tmp_path, monkeypatch):
    run(data=toys.write_folder(tmp_path / "mstar"), **CHEAP)
    with Results(tmp_path / "r.duckdb") as results:
        (tmp_path / "study.toml").write_text(tomli_w.dumps(results.studies()[0].recipe))
    monkeypatch.chdir(tmp_path)
    assert precompute.run(precompute.Study.from_toml("study.toml"), "r.duckdb").cells == 0


def test_changed_pixels_or_size_never_mix_with_old_cells(run, folder, sql):
    run(**CHEAP)
    Image.fromarray(toys.picture("red", 99)[0]).save(folder / "red" / "red0.png")
    assert run(**CHEAP).cells == run(**CHEAP, size=48).cells == 16
    names = ["standard-48px-custom", "standard-custom", "standard-custom-2"]
    assert sql("SELECT DISTINCT study FROM scores ORDER BY 1") == [(name,) for name in names]


def test_a_failing_method_is_recorded_stops_nothing_and_is_tried_again(run, sql, monkeypatch):
    mixed = {"methods": ["tests.toys:fragile", "saliency"], "metrics": ["complexity"]}
    monkeypatch.setenv("FRAGILE_FAILS", "1")
    assert run(**mixed).failures.total() == 4
    assert sql("SELECT DISTINCT method, reason FROM scores ORDER BY 1") == [
        ("saliency", None),
        ("tests.toys:fragile", "Failed: FileNotFoundError: cannot open weights.bin"),
    ]
    monkeypatch.delenv("FRAGILE_FAILS")
    assert run(**mixed).cells == 4
    assert sql("SELECT count(*), count(value) FROM scores") == [(8, 8)]


def test_a_method_that_cannot_apply_is_left_out(run, tmp_path):
    outcome = run(model="tests.toys:flat_model", methods=["hirescam", "occlusion", "lime"], metrics=["complexity"])
    with Results(tmp_path / "r.duckdb") as results:
        analysis = analyse(results, results.studies()[0])
        assert "--layer" in results.gaps(analysis.study.id).reason[0]
    assert (analysis.left_out, analysis.ranked, outcome.failures) == (["hirescam"], ["lime", "occlusion"], {})


def test_the_budget_stops_breadth_first_and_the_run_goes_on(run, folder, sql, tmp_path, monkeypatch):
    both = {"data": [folder, toys.write_folder(tmp_path / "more", 5)], **CHEAP}
    scored, real = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 3600 * (scored.count("Scoring") > 4))
    assert run({"budget": "10m", "progress": lambda what, *_: scored.append(what)}, **both).stopped
    assert sql("SELECT count(DISTINCT image) FROM scores GROUP BY dataset") == [(2,), (2,)]
    assert run(**both).cells == 2 * 2 * 4


def test_until_settled_stops_at_the_first_look_that_has_a_winner(run, sql):
    lopsided = {"methods": ["tests.toys:input_times_gradient", "saliency"], "metrics": ["complexity"], "images": 18}
    run({"until_settled": True}, **lopsided)
    assert sql("SELECT count(DISTINCT image) FROM scores") == [(10,)]
    assert run({"until_settled": True}, **lopsided).cells == 0


def test_no_winner_is_named_while_a_metric_has_no_image(run, tmp_path):
    methods = ["tests.toys:input_times_gradient", "saliency"]
    run(methods=methods, metrics=["complexity", "robustness"], images=12, costly_images=0)
    with Results(tmp_path / "r.duckdb") as results:
        analysis = analyse(results, results.studies()[0])
    assert (analysis.decide().winner, analysis.decide({"robustness": 0}).winner) == (None, methods[0])


def test_masks_replace_the_otsu_region(run, folder, sql, tmp_path):
    for colour in toys.COLOURS:
        (tmp_path / "masks" / colour).mkdir(parents=True)
        for index in range(6):
            Image.fromarray(toys.picture(colour, index)[1]).save(tmp_path / "masks" / colour / f"{colour}{index}.png")
    run(masks=tmp_path / "masks", methods=["saliency", "random"], metrics=["localization"])
    (_, chance), (_, saliency) = sql("SELECT method, avg(value) FROM scores GROUP BY 1 ORDER BY 1")
    assert chance == pytest.approx(100 / 1024, abs=0.05)
    assert saliency > 0.7


def test_the_stored_recipe_reproduces_the_study(run, tmp_path):
    run(**CHEAP, images=2)
    run(methods=["tests.toys:input_times_gradient", *CHEAP["methods"]], metrics=CHEAP["metrics"])
    with Results(tmp_path / "r.duckdb") as results:
        text = tomli_w.dumps(results.studies()[0].recipe)
    assert tomllib.loads(text)["data"] == ["squares"]
    (tmp_path / "study.toml").write_text(text)
    assert precompute.run(precompute.Study.from_toml(tmp_path / "study.toml"), tmp_path / "r.duckdb").cells == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"data": "ucmercd"}, "Did you mean 'ucmerced'"),
        ({"data": "mstar"}, "registration"),
        ({"model": "resnt18"}, "Did you mean 'resnet18'"),
        ({"methods": ["nowhere:method"]}, "Cannot import nowhere"),
        ({"model": "tests.toys:always_blue"}, "Likely causes"),
        ({"classes": ["green", "red", "blue"]}, "--classes blue green red"),
        ({"classes": ["a", "b"]}, "3 outputs"),
        ({"layer": "7"}, "Unknown spatial layer"),
        ({"settings": {"lime": {"sample": 3}}}, "Did you mean 'samples'"),
    ],
)
def test_a_refusal_names_the_fix_and_writes_nothing(run, tmp_path, changes, words):
    with pytest.raises(UserError, match=words):
        run(**changes)
    assert list(tmp_path.iterdir()) == [tmp_path / "squares"]


def test_a_small_export_keeps_all_scores_some_maps_and_no_path(run, tmp_path):
    secret = {"tests.toys:fragile": {}, "tests.toys:unused": {"file": str(Path.home() / "private" / "w.bin")}}
    run(images=18, methods=["saliency", "edges"], metrics=["complexity"], settings=secret)
    with Results(tmp_path / "r.duckdb") as results:
        export.export(results, tmp_path / "bare.duckdb", small=True)
        study, scores = results.studies()[0], results.scores(results.studies()[0].id)
        with pytest.raises(UserError, match="exists already"):
            export.export(results, tmp_path / "bare.duckdb")
    with Results(tmp_path / "bare.duckdb") as bare:
        assert bare.scores(study.id).equals(scores)
        assert bare.rows("SELECT DISTINCT method FROM file.explanations WHERE map IS NOT NULL ORDER BY 1") == [
            ("edges",),
            ("saliency",),
        ]
        ends = scores[scores.method == "saliency"].sort_values("value").image.iloc[[0, -1]]
        assert set(bare.pictured(study.id)) == {*bare.score_array(study).images[:12], *ends}
        assert bare.studies()[0].recipe["tests.toys:unused"] == {"file": "w.bin"}
    assert str(tmp_path).encode() not in (tmp_path / "bare.duckdb").read_bytes()


def test_heads_on_a_pretrained_backbone_and_the_paper_preset(folder, tmp_path, sql):
    study = precompute.Study(folder, "mobilenet", "paper", images=1, seeds=2, size=32, costly_images=0)
    precompute.run(study, tmp_path / "r.duckdb")
    assert sql("SELECT study, seed, test_images FROM accuracy ORDER BY seed") == [
        ("paper-32px", 0, 9),
        ("paper-32px", 1, 9),
    ]
    assert {method for (method,) in sql("SELECT method FROM ranks")} == set(catalog.PAPER_METHODS)
    assert sql("SELECT count(DISTINCT weight) FROM heads") == [(2,)]
