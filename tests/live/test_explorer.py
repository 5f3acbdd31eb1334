import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lime.lime_image import LimeImageExplainer

import precompute
import xaicore
from tests import toys
from xaicore import UserError, drawing
from xaicore.data import pixels
from xaicore.data.sample import Sample
from xaicore.errors import Stopped
from xaicore.explorer import SAMPLES, collection, layout, masker
from xaicore.identity.seeds import seed_for
from xaicore.live import jobs
from xaicore.store.reader import Results

HALF = (0.5,) * 3


def model_of(module):
    return xaicore.load(module, size=32, mean=HALF, std=HALF)


@pytest.mark.parametrize("segmenter", ["quickshift", "slic", "felzenszwalb"])
def test_weights_and_drawings_equal_those_of_the_lime_package(segmenter):
    module, picture = toys.convolutional(outputs=3), toys.picture("red", 0)[0]
    run = masker.run_lime(model_of(module), Sample("a", 2, "key", picture), segmenter)

    @torch.no_grad()
    def classify(images):
        return (
            module(torch.tensor(np.stack([pixels.normalise(i, HALF, HALF) for i in images])))
            .double()
            .softmax(1)
            .numpy()
        )

    theirs = LimeImageExplainer(random_state=seed_for("key", "explorer")).explain_instance(
        picture, classify, (2,), hide_color=0, top_labels=None, num_samples=200, segmentation_fn=lambda _: run.segments
    )
    assert run.fits[2].weights == pytest.approx([weight for _, weight in sorted(theirs.local_exp[2])], abs=1e-7)
    assert run.fits[2].fit == pytest.approx(theirs.score, abs=1e-4)
    for positive_only, hide_rest, count in [(True, True, 5), (True, False, 99), (False, True, 12), (False, False, 3)]:
        image, mask = theirs.get_image_and_mask(2, positive_only, hide_rest=hide_rest, num_features=count)
        ours = drawing.lime_mask(run.segments, run.fits[2].weights, positive_only, count)
        assert np.array_equal(ours, mask)
        assert np.array_equal(drawing.lime_image(picture, ours, positive_only, hide_rest), image)


def test_the_culprit_is_just_what_misleads_the_model():
    picture = np.full((32, 32, 3), 255, np.uint8)
    segments = np.arange(16).reshape(4, 4).repeat(8, 0).repeat(8, 1)
    leaning = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 2))
    leaning[1].weight.data[:] = 0
    leaning[1].weight.data[1] = torch.tensor(np.isin(segments, (3, 9))).flatten().repeat(3) / 192
    leaning[1].bias.data[:] = torch.tensor([0.0, 1.0])
    assert masker.SuperpixelMasker(model_of(leaning), picture, segments).culprit(0) == {3, 9}
    leaning[1].bias.data[1] = 50
    assert masker.SuperpixelMasker(model_of(leaning), picture, segments).culprit(0) is None


def test_execute_keeps_its_work_across_a_stop_and_leaves_the_file_alone(tmp_path):
    folder = toys.write_folder(tmp_path / "squares")
    precompute.run(
        toys.study(folder, model="mobilenet", images=9, seeds=1, methods=["edges"], metrics=["complexity"]),
        file := tmp_path / "r.duckdb",
    )
    before = file.read_bytes()

    def stop_in_the_second(what, done, total):
        if done > SAMPLES:
            raise Stopped

    with Results(file) as results:
        arguments = (results, results.studies()[0].classifier, 1, "slic")
        with pytest.raises(Stopped):
            collection.Collection(*arguments).execute(stop_in_the_second)
        restarted = collection.Collection(*arguments)
        assert (len(restarted.runs()), len(restarted.missing())) == (1, 2)
        restarted.execute(lambda *_: None)
        assert len(restarted.runs()) == 3
    assert file.read_bytes() == before


@pytest.mark.parametrize("count", [1, 3, 8, 40])
def test_any_number_of_images_is_placed_with_like_near_like(count):
    groups = np.arange(count) % 2
    points = layout.in_two_dimensions(
        (np.random.default_rng(0).normal(size=(count, 300)) + 5 * groups[:, None]).astype("f4")
    )
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert points.shape == (count, 2)
    assert distances[0, groups == 0].mean() <= distances[0].mean()


def test_jobs_wait_their_turn_up_to_the_limit():
    queue, gate, order = jobs.Queue(), threading.Event(), []
    waiting = [queue.submit(lambda job, n=n: (gate.wait(), order.append(n))) for n in range(jobs.LIMIT)]
    try:
        with pytest.raises(UserError, match="busy"):
            queue.submit(print)
        waiting[2].stop()
        last = queue.submit(lambda job: 1 / 0)
    finally:
        gate.set()
    last.over.wait()
    assert order == [0, 1, 3, 4, 5, 6, 7]
    assert "ZeroDivisionError" in last.error


def test_a_job_tells_the_time_left_from_the_pace_of_its_present_step(monkeypatch):
    job, now = jobs.Job(lambda job: None, patience=float("inf")), 0
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: now))
    job.progress("Explaining", 100, 400)
    assert job.left == ""
    now = 10
    job.progress("Explaining", 200, 400)
    assert job.left == ", about 20 s left"
    job.progress("Explaining", 400, 400)
    assert job.left == ""
