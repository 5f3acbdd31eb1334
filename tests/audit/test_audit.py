"""The audit from a folder to its sentences, on a model that cheats by a tag and one that does not."""

import re
import time

import duckdb
import numpy as np
import pytest
import torch

import precompute
from precompute import share
from tests import leaks, toys
from xaicore.progress import silent
from xaicore.store.reader import Results

MODELS = ["tests.toys:cheating", "tests.toys:by_colour"]


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    home = tmp_path_factory.mktemp("audit")
    study = precompute.Study(toys.write_tagged(home / "ward"), MODELS)
    return study, home / "r.duckdb", precompute.audit(study, home / "r.duckdb", progress=silent)


def test_the_tag_is_suspect_under_the_model_that_minds_it_and_the_objects_under_none(audited):
    _, file, outcome = audited
    with duckdb.connect(file, read_only=True) as connection:
        cues = connection.sql("FROM cues").df()
    assert list(cues) == [
        "dataset",
        "model",
        "class",
        "cue",
        "images_with",
        "flips",
        "found_with",
        "found_without",
        "suspect",
    ]
    assert cues[cues.suspect][["model", "class", "cue", "flips"]].to_numpy().tolist() == [
        [MODELS[0], "red", "mark at the bottom right", 1]
    ]
    honest = cues[(cues.model == MODELS[1]) & (cues.cue == "mark at the bottom right")]
    assert (honest.flips.item(), honest.images_with.item()) == (0, pytest.approx(0.9, abs=0.11))
    assert "calls 100% of other images “red”" in repr(outcome)
    assert f"Ship {MODELS[1]}." in repr(outcome)


def test_before_and_after_are_counted_on_the_same_images(audited):
    with Results(audited[1]) as results:
        cheating, honest = (np.array(results.audits(key)[2].cues[0].by_class) for key in audited[2].classifiers)
    assert cheating[:, 1].tolist() == honest[:, 1].tolist() == [20] * 3
    assert cheating[:, 2:4].tolist() == [[1, 0], [1, 0], [1, 1]]
    assert honest[:, 2:].min() >= 0.9


def test_a_budget_keeps_whole_classes_and_the_rest_comes_out_the_same(audited, tmp_path, monkeypatch):
    study, _, expected = audited
    seen, real = [], time.monotonic
    with monkeypatch.context() as clock:
        clock.setattr(time, "monotonic", lambda: real() + 3600 * (seen.count("Auditing") > 1))
        first = precompute.audit(
            study, tmp_path / "r.duckdb", budget="10m", progress=lambda what, *_: seen.append(what)
        )
    second, third = (precompute.audit(study, tmp_path / "r.duckdb", progress=silent) for _ in range(2))
    assert [(each.classes, each.stopped) for each in (first, second, third)] == [(1, True), (2, False), (0, False)]
    assert ("Only 1 of 3 classes" in repr(first), "Ship" in repr(first), "was found" in repr(first)) == (
        True,
        False,
        False,
    )
    assert third.cues.equals(expected.cues)


def test_the_report_opens_with_it_and_without_images_keeps_only_the_figures(audited, tmp_path):
    for images in (True, False):
        share.write_report(audited[1], tmp_path / "r.html", "", "", [], images)
        page = (tmp_path / "r.html").read_text()
        assert re.search(r"<h2>(.*?)</h2>", page)[1].startswith(f"Ship {MODELS[1]}")
        assert all(f"<h3>{name}</h3>" in page for name in toys.COLOURS)
        assert leaks.found_in(page.encode(), tmp_path) == ({"pictures"} if images else set())
    share.write_export(audited[1], tmp_path / "bare.duckdb", images=False, small=False)
    assert leaks.found_in((tmp_path / "bare.duckdb").read_bytes(), tmp_path) == set()
    share.write_report(tmp_path / "bare.duckdb", tmp_path / "again.html", "", "", [], True)
    assert "calls 100% of other images" in (tmp_path / "again.html").read_text()


def test_checkpoints_of_one_name_are_told_apart_and_the_verdicts_method_is_used(tmp_path):
    folder, files = (
        toys.write_tagged(tmp_path / "ward", each=18),
        [tmp_path / run / "best.pt" for run in ("old", "new")],
    )
    for seed, file in enumerate(files):
        file.parent.mkdir()
        torch.manual_seed(seed)
        torch.save(toys.by_colour().state_dict(), file)
    study = toys.study(folder, methods="occlusion", metrics=["cause", "removal"], images=12, checkpoint=files[0])
    precompute.run(study, tmp_path / "r.duckdb")
    precompute.audit(study, tmp_path / "r.duckdb", say=(said := []).append)
    assert "with Occlusion" in said[-1]
    models = set(precompute.audit(study, tmp_path / "r.duckdb", checkpoints=files, say=said.append).cues.model)
    assert ("with Occlusion" in said[-2], "with LIME" in said[-1]) == (True, True)
    assert models == {f"{MODELS[1]} (best.pt in {run})" for run in ("old", "new")}
