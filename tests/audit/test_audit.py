"""The audit from a folder to its sentences, on a model that cheats by a tag and one that does not."""

import re
import time
from dataclasses import replace

import duckdb
import numpy as np
import pytest

import precompute
from precompute import share
from tests import leaks, toys
from xaicore.progress import silent
from xaicore.store.reader import Results
from xaicore.store.writer import Writer

VIEWS = {
    "audits": ["dataset", "model", "outcome"],
    "findings": ["dataset", "model", "class", "kind", "level", "sentence"],
    "cue_images": ["dataset", "model", "class", "cue", "image"],
}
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
    assert "calls 100% of them “red”" in repr(outcome)
    assert f"Prefer {MODELS[1]}:" in repr(outcome)
    assert outcome.outcome == "fails"


def test_the_views_give_each_outcome_its_findings_and_every_image_with_the_tag(audited):
    _, file, outcome = audited
    with duckdb.connect(file, read_only=True) as connection:
        audits, findings, images = (connection.sql(f"FROM {view}").df() for view in VIEWS)
    assert [list(view) for view in (audits, findings, images)] == list(VIEWS.values())
    assert dict(zip(audits.model, audits.outcome, strict=True)) == {MODELS[0]: "fails", MODELS[1]: "passes"}
    assert findings.drop(columns="sentence").to_numpy().tolist() == [["ward", MODELS[0], "red", "cue", "fault"]]
    assert findings.sentence.item() in repr(outcome)
    assert sorted(images.image) == sorted(f"red/patient_red{index}.png" for index in range(40) if index % 10)


def test_a_fault_cannot_be_accepted(audited):
    outcome = precompute.audit(audited[0], audited[1], accept="red/mark-bottom-right", say=(said := []).append)
    assert (said[-1], outcome.outcome) == ("red/mark-bottom-right is a fault, which cannot be accepted.", "fails")


def test_before_and_after_are_counted_on_the_same_images(audited):
    with Results(audited[1]) as results:
        cheating, honest = (np.array(results.audits(key)[2].cues[0].by_class) for key in audited[2].classifiers)
    assert cheating[:, 1].tolist() == honest[:, 1].tolist() == [20] * 3
    assert cheating[:, 2:4].tolist() == [[1, 0], [1, 0], [1, 1]]
    assert honest[:, 2:].min() >= 0.9


def test_a_budget_keeps_whole_classes_and_the_rest_comes_out_the_same(audited, tmp_path, monkeypatch):
    study, _, expected = audited
    study = replace(study, model=MODELS[0])
    stored, real, add = [], time.monotonic, Writer.add_audit
    with monkeypatch.context() as clock:
        clock.setattr(Writer, "add_audit", lambda *given: stored.append(add(*given)))
        clock.setattr(time, "monotonic", lambda: real() + 3600 * len(stored))
        first = precompute.audit(study, tmp_path / "r.duckdb", budget="10m", progress=silent)
    second, third = (precompute.audit(study, tmp_path / "r.duckdb", progress=silent) for _ in range(2))
    assert [(each.classes, each.stopped) for each in (first, second, third)] == [(1, True), (2, False), (0, False)]
    assert (first.audits.outcome.item(), "Not audited: “green” and “red”" in repr(first)) == ("incomplete", True)
    assert set(third.cues.to_csv(index=False).split("\n")) < set(expected.cues.to_csv(index=False).split("\n"))
    assert len(third.cues) == (expected.cues.model == MODELS[0]).sum()


def test_the_report_opens_with_it_and_without_images_keeps_only_the_figures(audited, tmp_path):
    for images in (True, False):
        share.write_report(audited[1], tmp_path / "r.html", "", "", [], images)
        page = (tmp_path / "r.html").read_text()
        assert re.search(r'<p class="xb-verdict">(.*?)</p>', page)[1].startswith(f"Prefer {MODELS[1]}")
        assert all(f"<h3>{name}</h3>" in page for name in toys.COLOURS)
        assert leaks.found_in(page.encode(), tmp_path) == ({"pictures"} if images else set())
    share.write_export(audited[1], tmp_path / "bare.duckdb", images=False, small=False)
    assert leaks.found_in((tmp_path / "bare.duckdb").read_bytes(), tmp_path) == set()
    share.write_report(tmp_path / "bare.duckdb", tmp_path / "again.html", "", "", [], True)
    assert "calls 100% of them" in (tmp_path / "again.html").read_text()
