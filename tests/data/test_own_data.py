"""Folders and CSV files as people have them."""

import shutil
import tracemalloc
import unicodedata

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests import toys
from xaicore import UserError
from xaicore.data import dataset, locate
from xaicore.data.framing import Framing
from xaicore.sizes import Size


def build(path, masks=None):
    return dataset.build(locate.list_source(str(path), masks))


def content(data):
    """All that a score depends on: the split, the order, the draws' keys and the pixels."""
    samples = (data.sample(item, Framing(Size.of(32), 3), data.classes) for item in (*data.train, *data.test))
    return len(data.train), [(sample.label, sample.key, sample.pixels.tobytes()) for sample in samples]


@pytest.fixture
def clean(tmp_path):
    return toys.write_folder(tmp_path / "clean")


def test_a_messy_folder_equals_the_clean_one(clean, tmp_path):
    messy = shutil.copytree(clean, tmp_path / "messy" / "unzipped (1)")
    for index, file in enumerate(sorted(messy.rglob("*.png"))):
        image = Image.open(file).convert(["RGB", "RGBA", "CMYK"][index % 3])
        name = unicodedata.normalize("NFD", f"é [{index}] x") + [".PNG", ".Png", ".TIFF"][index % 3]
        image.save(file.with_name(name))
        file.unlink()
        file.with_name(f"._{name}").write_bytes(b"\0\5\26\7")
        file.with_name(f"{name}.aux.xml").write_text("<PAMDataset/>")
    for folder in (messy.parent, messy, messy / "red"):
        (folder / ".DS_Store").touch()
        (folder / "Thumbs.db").touch()
        for stray in ("__MACOSX", ".ipynb_checkpoints"):
            (folder / stray).mkdir()
            Image.new("RGB", (8, 8)).save(folder / stray / "stray.png")
    assert content(build(messy.parent)) == content(build(clean))
    assert not build(messy.parent).source.left_out


def test_mixed_sizes_and_grey_among_colour(clean):
    Image.new("L", (50, 20), 77).save(clean / "red" / "wide.png")
    Image.new("RGB", (9, 70), (1, 2, 3)).quantize().save(clean / "red" / "tall.png")
    framed = {pixels for _, _, pixels in content(build(clean))[1]}
    assert {bytes([77]) * 3072, bytes([1, 2, 3]) * 1024} <= framed


@pytest.mark.parametrize(
    ("header", "row", "end", "encoding"),
    [
        ("path,label", "{}/{},{}", "\n", "utf-8"),
        ("Path;LABEL", "{}/{};{}", "\r\n", "utf-8-sig"),
        ("File Name, Class", '".\\{}\\{}", {}', "\r\n\r\n,\r\n", "utf-8"),
        ("path\tlabel", "C:\\Users\\ann\\clean\\{}\\{}\t{}", "\n", "utf-8"),
    ],
)
def test_a_csv_file_equals_the_folder(clean, header, row, end, encoding):
    rows = [row.format(file.parent.name, file.name, file.parent.name) for file in clean.rglob("*.png")]
    (clean / "list.CSV").write_bytes(end.join([header, *rows, ""]).encode(encoding))
    assert content(build(clean / "list.CSV")) == content(build(clean))


@pytest.mark.parametrize("white", [1, 255])
def test_masks_beside_the_images(clean, white):
    for colour in toys.COLOURS:
        (clean / "masks" / colour).mkdir(parents=True)
        for index in range(6):
            mask = toys.picture(colour, index)[1].astype(np.uint8) * white
            Image.fromarray(mask).save(clean / "masks" / colour / f"{colour}{index}.PNG")
    data = build(clean)
    sample = data.sample(data.test[0], Framing(Size.of(32), 3), data.classes)
    assert (data.classes, data.source.region) == (toys.COLOURS, "masks")
    assert np.array_equal(sample.region, sample.pixels.max(axis=2) == 255)


def test_boxes_in_a_csv_file(clean):
    rows = [f"{file.parent.name}/{file.name},{file.parent.name},4,8,20,12" for file in clean.rglob("*.png")]
    (clean / "list.csv").write_text("\n".join(["path,label,xmin,ymin,xmax,ymax", *rows]))
    data = build(clean / "list.csv")
    region = data.sample(data.test[0], Framing(Size.of(16), 3), data.classes).region
    assert (data.source.region, region.sum(), region[4:6, 2:10].all()) == ("boxes", 16, True)


def test_a_given_split_is_kept_and_no_duplicate_straddles_it(clean, tmp_path):
    shutil.copytree(clean, tmp_path / "split" / "Train")
    toys.write_folder(tmp_path / "split" / "TEST", each=2)
    data = build(tmp_path / "split")
    assert {item.name.split("/")[0] for item in data.test} == {"TEST"}
    assert (len(data.train), len(data.test), len(data.source.left_out)) == (12, 6, 6)
    assert [item.label for item in data.test] == [*toys.COLOURS] * 2


def test_no_data_stays_out_of_the_statistics(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(8):
        values = rng.normal(500, 20, (32, 32, 5)).astype(np.float32)
        values[:4], values[-4:] = np.nan, -9999
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        options = {"photometric": "minisblack", "planarconfig": "contig", "extratags": [(42113, "s", 0, "-9999")]}
        tifffile.imwrite(folder / f"{index}.tif", values, **options)
    data = build(tmp_path)
    mean, std, _ = data.statistics(data.framing(Size.of(32)))
    assert (mean, std) == (pytest.approx([500] * 5, abs=2), pytest.approx([20] * 5, abs=2))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda root: (root / "red" / "red1.png").write_bytes(b"\x89PNG"), r"red1\.png"),
        (lambda root: tifffile.imwrite(root / "red" / "odd.tif", np.ones((13, 32, 32), "u1")), r"odd\.tif has 13"),
        (lambda root: (root / "purple").mkdir(), "purple has no images"),
        (lambda root: [shutil.rmtree(root / name) for name in ("red", "green")], "only the class 'blue'"),
    ],
)
def test_a_fault_names_its_file_or_folder(clean, spoil, words):
    spoil(clean)
    with pytest.raises(UserError, match=words):
        build(clean)


def test_images_are_not_held_in_memory(tmp_path):
    for index in range(120):
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        Image.new("RGB", (600, 600), (index, 1, 2)).save(folder / f"{index}.png")
    tracemalloc.start()
    build(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * 600 * 600 * 3 / 4
