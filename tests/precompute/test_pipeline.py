"""What the pipeline gives every stage."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import precompute
from precompute import commands, pipeline
from precompute.pipeline.stage import Planned, Stage, Task
from tests import toys
from xaicore.errors import Stopped
from xaicore.explorer.collection import Collection
from xaicore.progress import silent
from xaicore.store.reader import Results

ROOT = Path(__file__).parents[2]
RED = commands.LimeOptions(only=["red"], segmenters=["slic"], images=2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Mirror(Task):
    image: np.ndarray

    def run(self, models, watch, deliver):
        deliver(models[0].predict([self.image, self.image[:, ::-1]], watch).argmax(axis=1).tolist())


class MirrorStage(Stage):
    """A new kind of work needs no more than this."""

    activity = "Mirroring"

    def __init__(self, context):
        super().__init__(context)
        self.study, self.left, self.answers = context.study(context.subjects[0]), [0, 1, 2], []

    def planned(self, study):
        return Planned(f"The mirror test: {len(self.left)} images", len(self.left))

    def rounds(self):
        subject = self.study.subject
        yield [Mirror(studies=(self.study.id,), seconds=1, image=subject.sample(at).pixels) for at in self.left]

    def store(self, task, results):
        self.answers += results


@pytest.fixture
def study(tmp_path):
    return precompute.Study(toys.write_tagged(tmp_path / "ward", each=12), "tests.toys:counts_batches")


def test_a_new_stage_gets_the_plan_the_progress_and_the_provenance(study, tmp_path):
    said, shown = [], []
    options = pipeline.Options(results=tmp_path / "r.duckdb", say=said.append, progress=lambda *now: shown.append(now))
    (stage,) = pipeline.run([study], [MirrorStage], options).stages
    assert stage.answers == [[0, 0], [1, 1], [2, 2]]
    assert said[-1].endswith("The mirror test: 3 images, about 3 s here.")
    assert [done / total for what, done, total in shown if what == "Mirroring"] == [0, 1 / 3, 2 / 3, 1]
    with Results(tmp_path / "r.duckdb") as results:
        assert results.studies()[0].provenance[0]["device"].endswith("CPU")


@pytest.mark.parametrize("command", ["audit", "lime"])
def test_the_audit_and_lime_take_the_batch_size_and_leave_an_estimate_and_their_provenance(
    command, study, xaibench, tmp_path, no_second_opinion
):
    toys.BATCHES.clear()
    more = "--only red --images 2" * (command == "lime")
    line = f"{command} --data ward --model {study.model[0]} --results r.duckdb --batch-size 7 {more}"
    status, printed = xaibench(line)
    assert (status, max(toys.BATCHES), " s here." in printed) == (0, 7, True)
    with Results(tmp_path / "r.duckdb") as results:
        assert [len(each.provenance) for each in results.studies()] == [1]
    assert "Nothing to compute." in xaibench(line)[1]


def test_lime_goes_on_after_a_stop_and_takes_over_what_the_page_computed(study, tmp_path):
    def stop_after_one(what, done, total):
        if what == "Running LIME" and done:
            raise Stopped

    def weights(file):
        with Results(file) as results:
            runs = results.lime_runs(next(iter(results.classifiers())), "slic", 2)
            return {name: run.fits[2].weights.tolist() for name, run in runs.items()}

    commands.lime(study, tmp_path / "whole.duckdb", RED, progress=silent)
    assert commands.lime(study, tmp_path / "r.duckdb", RED, progress=stop_after_one).stopped
    assert len(weights(tmp_path / "r.duckdb")) == 1
    precompute.run(toys.study(study.data, model=study.model, methods="edges", images=6), tmp_path / "r.duckdb")
    with Results(tmp_path / "r.duckdb") as results:
        Collection(results, results.studies()[0].classifier, 2, "slic").execute(silent)
    assert commands.lime(study, tmp_path / "r.duckdb", RED, progress=silent).passes == 0
    assert weights(tmp_path / "r.duckdb") == weights(tmp_path / "whole.duckdb")


def callers_of(*endings):
    """The source files that call something whose name ends so."""
    found = set()
    for file in (*ROOT.glob("xaicore/**/*.py"), *ROOT.glob("precompute/**/*.py"), *ROOT.glob("pages/*.py")):
        calls = (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call))
        if any(f".{ast.unparse(call.func)}".endswith(endings) for call in calls):
            found.add(file.relative_to(ROOT).as_posix())
    return found


def test_one_place_runs_the_network_and_one_opens_the_file_for_writing():
    assert callers_of(".module") - {"xaicore/api/inputs.py", "xaicore/models/exported.py"} == {
        "xaicore/engine/backbone.py",
        "xaicore/models/stages.py",  # which tries a module's children, to find the stages that the backbone runs
        "xaicore/repair/fitting.py",  # which trains a copy of it
    }
    assert {file.rpartition("/")[0] for file in callers_of("backbone.run", "original.run")} == {
        "xaicore/engine/batcher"
    }
    assert callers_of(".Writer") == callers_of("preparation.prepare") == {"precompute/pipeline/__init__.py"}
