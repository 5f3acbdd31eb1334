"""Named datasets, as miniature archives in their official layouts on a local server."""

import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.cubes import CLASSIFIER
from xaicore import UserError, catalog
from xaicore.data import dataset, locate
from xaicore.data.display import BandDisplay
from xaicore.data.fetch import fetch
from xaicore.data.named import planted
from xaicore.data.preprocessing import Preprocessing
from xaicore.data.sample import Sample
from xaicore.sizes import Size
from xaicore.store import previews

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("XAIBENCH_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    (root := tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.02,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def offer(name, archive, cut=None):
        (root / name).write_bytes(archive[:cut])
        where = catalog.Archive(
            f"http://127.0.0.1:{server.server_port}/{name}", hashlib.md5(archive).hexdigest(), "1 kB"
        )
        monkeypatch.setitem(catalog.DATASETS, name, replace(catalog.DATASETS[name], archive=where))

    yield offer
    server.shutdown()
    server.server_close()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def image(bands, suffix):
    buffer = io.BytesIO()
    if bands == 3:
        Image.fromarray(RNG.integers(0, 255, (64, 64, 3), np.uint8)).save(buffer, "JPEG" if suffix == "jpg" else "TIFF")
    else:
        tifffile.imwrite(
            buffer, RNG.integers(0, 4000, (64, 64, bands), np.uint16), photometric="minisblack", planarconfig="contig"
        )
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "inside", "bands", "suffix"),
    [
        ("ucmerced", "UCMerced_LandUse/Images", 3, "tif"),
        ("eurosat", "ds/images/remote_sensing/otherDatasets/sentinel_2/tif", 13, "tif"),
        ("eurosat-rgb", "2750", 3, "jpg"),
    ],
)
def test_an_official_archive_is_fetched_read_and_previewed(serve, name, inside, bands, suffix):
    files = {
        f"{inside}/{label}/{label}{n}.{suffix}": image(bands, suffix) for label in ("Forest", "River") for n in range(4)
    }
    serve(name, zipped(files | {f"{inside.split('/')[0]}/readme.txt": b""}))
    shown = []
    fetch(name, lambda what, done, total: shown.append(done / total))
    found = dataset.build(locate.list_source(name))
    assert (found.classes, found.bands, found.sensor, shown[-1]) == (("Forest", "River"), bands, bands > 3, 1)
    classifier = replace(
        CLASSIFIER, dataset=name, preprocessor=Preprocessing(found.framing(Size.of(32)), (), (), BandDisplay())
    )
    known, foreign = previews.attach(classifier, [Sample(key, 0, "", None) for key in ("River/River2", "../../x.png")])
    assert (known.pixels.shape, foreign.pixels) == ((32, 32, bands), None)


def test_stl10_binaries_are_read_as_torchvision_reads_them(serve, data):
    from torchvision.datasets import STL10

    raw = {f"{split}_X.bin": RNG.bytes(4 * 3 * 96 * 96) for split in ("train", "test")}
    raw |= {f"{split}_y.bin": bytes([1, 6, 1, 6]) for split in ("train", "test")}
    serve("stl10", tarred({f"stl10_binary/{name}": content for name, content in raw.items()}))
    fetch("stl10")
    theirs = type("Unchecked", (STL10,), {"_check_integrity": lambda self: True})(data / "stl10")
    ours = locate.list_source("stl10").items[3]
    assert ours.name == "dog/00003"
    assert np.array_equal(ours.load().values, np.asarray(theirs[3][0]))


def test_a_broken_download_leaves_nothing(serve, data):
    serve("ucmerced", zipped({"a/b.tif": image(3, "tif")}), cut=500)
    with pytest.raises(UserError, match="checksum is wrong"):
        fetch("ucmerced")
    assert not list(data.iterdir())


def test_an_archive_cannot_write_outside_its_folder(serve, data, tmp_path):
    serve("ucmerced", zipped({"../../../out.txt": b"x", f"{tmp_path}/out.txt": b"x"}))
    serve("stl10", tarred({"../../../out.txt": b"x"}))
    fetch("ucmerced")
    with pytest.raises(UserError, match="Could not fetch"):
        fetch("stl10")
    assert all(file.is_relative_to(data / "ucmerced") for file in tmp_path.rglob("out.txt"))


def test_phoenix_chips_have_magnitude_and_phase_and_are_cropped_not_scaled(data):
    chips = {}
    for number, (target, side, angle) in enumerate(
        (t, s, a) for t, s in (("bmp2_tank", 128), ("t72_tank", 158)) for a in (15, 17)
    ):
        lines = [
            "",
            "[PhoenixHeaderVer01.04]",
            "PhoenixHeaderLength= 00300",
            f"NumberOfColumns= {side}",
            f"NumberOfRows= {side}",
        ]
        header = "\n".join([*lines, f"TargetType= {target}", f"DesiredDepression= {angle}", "[EndofPhoenixHeader]"])
        chips[target, angle] = RNG.random((2, side, side)).astype(">f4")
        (data / "mstar" / "TARGETS").mkdir(parents=True, exist_ok=True)
        (data / "mstar" / "TARGETS" / f"HB0{number}.015").write_bytes(
            header.ljust(300).encode() + chips[target, angle].tobytes()
        )
    found = dataset.build(locate.list_source("mstar"))
    framed = found.sample(found.test[1], found.framing(Size.of(96)), found.classes).pixels
    assert (found.classes, found.display(2).names) == (("BMP2", "T72"), ("magnitude", "phase"))
    assert np.array_equal(framed.transpose(2, 0, 1), chips["t72_tank", 15][:, 31:127, 31:127])


@pytest.mark.parametrize("label", planted.CLASSES)
def test_planted_scenes_are_repeatable_with_one_small_object(label):
    (picture, mask), (again, _) = planted.scene(label, 0), planted.scene(label, 0)
    assert np.array_equal(picture, again)
    assert 0.01 < mask.mean() < 0.1
