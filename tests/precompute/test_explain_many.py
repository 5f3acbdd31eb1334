"""``xaibench explain`` on folders."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import xaicore
from tests import toys
from xaicore.live.side_by_side import Request, SideBySide

MODEL = "--model tests.toys:by_colour --size 32 --classes blue green red"


def test_a_folder_gets_an_index_with_the_mistakes_first(xaibench, tmp_path):
    folder = toys.write_folder(tmp_path / "ward", each=4)
    (folder / "green/green3.png").rename(folder / "red" / "=a #1.png")
    (folder / "blue/blue3.png").rename(folder / "loose.png")
    (folder / "red/notes.txt").write_text("stray")
    (folder / "red/broken.png").write_bytes(b"\x89PNG")
    (folder / "maps").mkdir()
    (folder / "maps/index.html").write_text("mine")
    for _ in range(2):  # the second call meets the first one's pictures inside the folder
        status, printed = xaibench(f"explain ward --out ward/maps --method gradcam {MODEL}")
        assert (status, "broken.png" in printed, "wrong on 1 of 11 images" in printed) == (1, True, True)
    table = pd.read_csv(folder / "maps/index.csv", keep_default_na=False)
    assert table[["Source", "Label", "Answer", "Right"]][:2].to_numpy().tolist() == [
        ["ward/red/=a #1.png", "red", "green", "False"],
        ["ward/loose.png", "", "blue", ""],
    ]
    assert (len(table), table.Folder[0], (folder / "maps/index.html").read_text()) == (12, "'=a #1", "mine")
    addresses = re.findall(r'(?:src|href)="([^"]+)"', (folder / "maps/index-2.html").read_text(encoding="utf-8"))
    assert [(folder / "maps" / unquote(address)).is_file() for address in addresses] == [True] * 24
    assert "not tested against noise" in (folder / "maps/red0/explanation.html").read_text(encoding="utf-8")


def test_another_model_class_or_fill_replaces_nothing_and_is_not_counted_with_the_first(xaibench, tmp_path):
    toys.write_folder(tmp_path / "ward", each=1)
    command = f"explain ward --out maps --method saliency {MODEL}"
    xaibench(command)
    first = Path("maps/red0/saliency.npy").read_bytes()
    for options in ("--target green", "--fill white"):
        assert "wrong on 0 of 3 images" in xaibench(f"{command} {options}")[1]
    assert xaibench(command.replace("by_colour", "cheating"))[1].count(" of 3 images") == 2
    assert (Path("maps/red0/saliency.npy").read_bytes(), len(pd.read_csv("maps/index.csv"))) == (first, 12)
    assert Path("maps/index.html").read_text(encoding="utf-8").count("for “green”") == 2


def test_the_map_lies_on_the_object_in_the_original_even_where_the_model_crops(xaibench, tmp_path):
    image = np.full((200, 500, 3), 110, np.uint8)
    image[120:180, 160:220, 0] = 255
    Image.fromarray(image).save("wide.png")
    assert xaibench(f"explain wide.png --out maps --method occlusion --crop 1 --target RED {MODEL}")[0] == 0
    drawn = np.array(Image.open("maps/wide/occlusion-original.png"), int)
    redness = drawn[..., 0] - drawn[..., 2]
    row, column = np.argwhere(redness > 0.9 * redness.max()).mean(axis=0)
    assert (drawn.shape, row, column) == (image.shape, pytest.approx(150, abs=12), pytest.approx(190, abs=12))
    assert (drawn[:, :150] == 110).all()
    assert json.loads(Path("maps/wide/result.json").read_bytes())["methods"]["occlusion"]["class"] == "red"


@pytest.mark.parametrize(
    ("fill", "value"), [("blank", 0.5), ("black", 0), ("white", 1), ("blur", 0.2), ("neighbours", 0.2)]
)
def test_the_fill_stands_in_for_hidden_pixels(fill, value):
    module, _, _ = toys.linear(3, side=32)
    model = xaicore.load(module, size=32, mean=0.5, std=1)
    vars(model)["gains_from_half"] = False
    settings = {"occlusion": {"window": 0.5, "stride": 0.5}}
    image = SideBySide(model, np.full((32, 32, 3), 51, np.uint8), settings=settings, fill=fill)
    image.explain([request := Request("occlusion", 0)])
    expected = (0.2 - value) * module[1].weight[0].sum().item()
    assert image.explanations[request].map.sum() == pytest.approx(expected, abs=1e-4)
