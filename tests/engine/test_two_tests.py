"""`cause` and `removal`, against answers known on paper and naive second implementations."""

import numpy as np
import pytest
import scipy.sparse.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from torch import nn

import xaicore
from tests import helpers, toys
from xaicore import config
from xaicore.composites import scoring, search
from xaicore.composites.pool import Pool
from xaicore.data.sample import Sample
from xaicore.data.smoothing import smoothed
from xaicore.engine.backbone import Backbone
from xaicore.engine.fills import from_neighbours
from xaicore.engine.network import Network
from xaicore.models.model import Model
from xaicore.records import Cell
from xaicore.sizes import Size

SIDE = 40


class World:
    """A linear model with weights of both signs. Each class is a pattern that repeats every four pixels."""

    def __init__(self, classes, bands):
        rng, self.classes = np.random.default_rng([classes, bands]), classes
        tiles = np.linalg.qr(rng.normal(size=(16 * bands, classes)))[0].T.reshape(classes, bands, 4, 4)
        self.patterns = np.tile(tiles, (1, 1, SIDE // 4, SIDE // 4)).astype(np.float32)
        self.model = nn.Sequential(nn.Flatten(), nn.Linear(bands * SIDE**2, classes, bias=False)).requires_grad_(False)
        self.model[1].weight[:] = torch.from_numpy(self.patterns).flatten(1) / 10
        self.backbone = Backbone.sized(self.model, "linear", torch.device("cpu"), (bands, SIDE, SIDE))
        preprocessor = helpers.preprocessing(SIDE, bands, sensor=True)
        self.loaded = Model(
            name="linear", network=Network(self.backbone), preprocessor=preprocessor, weights="", outputs=classes
        )

    def image(self, label, index):
        noise = np.random.default_rng([label, index]).normal(0, 0.02, self.patterns[0].shape)
        return (self.patterns[label] + noise).astype(np.float32).transpose(1, 2, 0)

    def pool(self):
        donors = {c: [lambda c=c, n=n: self.image(c, 100 + n) for n in range(12)] for c in range(self.classes)}
        return Pool(self.loaded, donors)

    def host(self, at):
        return Sample(str(at), at % self.classes, str(at), self.image(at % self.classes, at))

    def logits(self, image):
        return self.model(self.loaded.input(image)[None])[0]


@pytest.mark.parametrize("bands", [1, 3, 13])
@pytest.mark.parametrize("classes", [2, 10])
def test_an_exact_map_finds_the_cause_and_a_class_blind_one_scores_zero(classes, bands):
    world, exact, blind = (
        World(classes, bands),
        "tests.toys:input_times_gradient",
        ["edges", "random", "tests.toys:bright"],
    )
    pool, cells = world.pool(), [Cell(0, method, "cause") for method in (exact, "occlusion", *blind)]
    settings, scores = config.resolve(), []
    for at in range(8):
        if picture := search.find_composite(pool, world.host(at), at):
            assert picture.contrast == (classes == 2)
            done = scoring.compute(world.loaded, picture, cells, key=str(at), settings=settings)
            scores.append([row.value for row in done.scores])
    assert len(scores) >= 7
    assert np.mean(scores, axis=0)[:2].min() > 0.9
    assert not np.array(scores)[:, 2:].any()


def test_a_picture_is_confirmed_as_worded_and_depends_on_no_other():
    world = World(10, 3)
    pool = world.pool()
    pictures = [search.find_composite(pool, world.host(at), at) for at in range(6)]
    for at, picture in enumerate(pictures):
        host = world.host(at)
        assert host.label not in picture.classes
        assert np.array_equal(picture.pixels[picture.pieces == 0], host.pixels[picture.pieces == 0])
        restored = (np.where((picture.pieces == n)[..., None], host.pixels, picture.pixels) for n in (1, 2))
        drops = np.array(
            [(world.logits(picture.pixels) - world.logits(each))[list(picture.classes)] for each in restored]
        )
        assert drops.diagonal() == pytest.approx(picture.drops, abs=1e-4)
        assert (drops.diagonal() >= np.maximum(search.THRESHOLDS[-1] * pool.scale, 3 * drops[::-1].diagonal())).all()
    assert np.array_equal(search.find_composite(world.pool(), world.host(5), 5).pixels, pictures[5].pixels)


def test_a_host_that_the_model_fails_on_is_not_taken_for_an_undecided_one():
    world = World(2, 3)
    world.model.register_forward_hook(lambda _, inputs, out: out / inputs[0].flatten(1).any(dim=1, keepdim=True))
    assert search.find_composite(world.pool(), world.host(0), 0) is not None


def test_both_classes_share_their_passes():
    world = World(10, 3)
    picture = search.find_composite(world.pool(), world.host(0), 0)
    before, cells = world.backbone.meter.passes, [Cell(0, "occlusion", "cause"), Cell(0, "gradientshap", "cause")]
    settings = config.resolve({"occlusion": {"window": 0.5, "stride": 0.25}})
    scoring.compute(world.loaded, picture, cells, key="0", settings=settings)
    assert world.backbone.meter.passes - before == 1 + 9 + 16


def test_pictures_share_hardly_any_donor():
    world = World(10, 1)
    donors = {c: [lambda c=c, n=n: world.image(c, n) for n in range(80)] for c in range(10)}
    pool = Pool(world.loaded, donors)
    hands = [
        [piece.donor.tobytes() for piece, _ in zip(pool.deal(range(9), at), range(9), strict=False)] for at in range(8)
    ]
    assert len({donor for hand in hands for donor in hand}) == 8 * 9


@given(st.integers(32, 200), st.integers(0, 1000))
def test_pieces_are_apart_and_of_a_fair_size(side, seed):
    taken = np.zeros((side, side), int)
    for region in search.layout(Size(side, side), np.random.default_rng(seed)):
        taken[region.rectangle.window] += region.outline
        assert 0.05 < region.outline.sum() / side**2 < 0.23
    assert taken.max() == 1


def test_cause_on_paper():
    pieces = np.zeros((64, 64), np.uint8)
    pieces[4:24, 4:24], pieces[36:60, 30:54] = 1, 2
    first, second, flat, elsewhere = (pieces == 1) * 1.0, (pieces == 2) * 1.0, np.ones((64, 64)), np.zeros((64, 64))
    elsewhere[50, 8] = 1
    pairs = [(first, second), (second, first), (first, first), (first, flat), (elsewhere, second), (flat, flat)]
    assert [scoring.score(pair, pieces, "key") for pair in pairs] == [1, -1, 0, 0.5, 0.5, 0]


@given(st.integers(0, 1000))
def test_speckle_is_not_punished_and_equal_maps_score_zero(seed):
    rng, pieces = np.random.default_rng(seed), np.zeros((64, 64), np.uint8)
    pieces[4:24, 4:24], pieces[36:60, 30:54] = 1, 2
    assert scoring.score([(pieces == n) + rng.normal(0, 2, pieces.shape) for n in (1, 2)], pieces, seed) > 0.9
    assert scoring.score([rng.integers(0, 2, (4, 4)).repeat(16, 0).repeat(16, 1)] * 2, pieces, seed) == 0


@given(st.integers(32, 70), st.integers(32, 70))
def test_smoothing_is_a_gaussian_of_a_sixteenth_of_the_side(height, width):
    values = np.random.default_rng(0).normal(size=(height, width))
    assert smoothed(values) == pytest.approx(
        ndimage.gaussian_filter(values, (height / 16, width / 16), truncate=8), abs=1e-6
    )


def solved(image, keep):
    """Every hidden pixel is exactly the mean of its neighbours."""
    paths = [sparse.csgraph.laplacian(sparse.eye(n, k=1) + sparse.eye(n, k=-1)) for n in keep.shape]
    laplacian, hidden = sparse.kronsum(paths[1], paths[0]).tocsr(), ~keep.ravel()
    filled = image.ravel().copy()
    filled[hidden] = scipy.sparse.linalg.spsolve(
        laplacian[hidden][:, hidden], -laplacian[hidden][:, ~hidden] @ filled[~hidden]
    )
    return filled.reshape(keep.shape)


@pytest.mark.parametrize("share", [0.125, 0.5, 0.875])
@pytest.mark.parametrize("shape", [(48, 48), (33, 57)])
def test_the_fill_from_neighbours_is_close_to_the_exact_solution(shape, share):
    rng = np.random.default_rng(0)
    image, field = (smoothed(rng.normal(size=shape)) for _ in range(2))
    image, keep = image / image.std(), field > np.quantile(field, share)
    filled = from_neighbours(torch.from_numpy(image)[None], torch.from_numpy(keep)[None, None].float())[0, 0].numpy()
    assert filled[keep] == pytest.approx(image[keep], abs=1e-5)
    assert np.abs(filled - solved(image, keep))[~keep].mean() < 0.25


def test_removal_equals_a_naive_loop():
    model, x = toys.convolutional(), torch.randn(3, 32, 32)
    model[-1].weight.data *= 50
    values = np.random.default_rng(0).normal(size=(32, 32))
    order = np.argsort(-ndimage.gaussian_filter(values, 2, truncate=8), axis=None)
    target, gains = model(x[None]).argmax(), {"blank": 0, "neighbours": 0}
    for sign, pixels in ((1, order[::-1]), (-1, order)):
        for step in range(9):
            keep = torch.ones(1024, dtype=torch.bool).index_fill(0, torch.tensor(pixels[: 128 * step].copy()), False)
            keep = keep.view(1, 1, 32, 32)
            for fill, image in (("blank", x * keep), ("neighbours", from_neighbours(x, keep.float()))):
                gains[fill] += sign * model(image).softmax(1)[0, target].item() / 8
    score = xaicore.score(model, x, values, "removal")
    assert {name: part.value for name, part in score.parts.items()} == pytest.approx(
        {f"removal_{fill}": gain for fill, gain in gains.items()}, abs=1e-5
    )
    assert score.value == pytest.approx(np.mean(list(gains.values())), abs=1e-5)
    assert abs(score.value) > 1e-3


def test_removal_rewards_the_truth_and_gives_noise_and_a_flat_map_zero():
    model, (image, mask) = toys.by_colour(), toys.picture("red", 0)
    x = torch.from_numpy(image).permute(2, 0, 1) / 255

    def removal(values):
        return xaicore.score(model, x, values, "removal").value

    assert removal(mask * 1.0) > 0.4
    assert removal(mask * -1.0) == pytest.approx(-removal(mask * 1.0), abs=0.02)
    assert removal(np.ones((32, 32))) == removal(np.zeros((32, 32))) == 0
    assert abs(np.mean([removal(np.random.default_rng(n).normal(size=(32, 32))) for n in range(60)])) < 0.06


def test_cause_needs_a_dataset():
    with pytest.raises(xaicore.UserError, match="needs a dataset"):
        xaicore.score(toys.convolutional(), torch.randn(3, 32, 32), np.ones((32, 32)), "cause")
