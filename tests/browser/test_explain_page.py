import io
import json
import re
import sys
import zipfile

import numpy as np
import pytest
import skimage.data
import tifffile
import timm
import torch
from PIL import Image
from playwright.sync_api import expect

import precompute
from tests import toys
from tests.browser.helpers import choices, choose, download, drag, options, settled, swipe, table
from xaicore import UserError, catalog, drawing
from xaicore.data import pixels
from xaicore.data.named import planted
from xaicore.data.pasting import box_mask
from xaicore.live import models
from xaicore.live.side_by_side import Request, SideBySide
from xaicore.sizes import Size
from xaicore.store.reader import SHIPPED, Results
from xaicore.words import area


def upload(page, content, name="upload.png"):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "image/png", "buffer": content})


def arrays(page):
    expect(table(page, "faithfulness")).to_contain_text("Random (control)")
    archive = zipfile.ZipFile(io.BytesIO(download(page, "All maps as numbers")))
    maps = {name: np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in ("lime", "responsibility")}
    return maps, json.loads(archive.read("result.json"))


def checked(page, photo, box=None):
    """Every figure in the sentence, against timm's own model."""
    expect(table(page, "faithfulness")).to_contain_text("Random (control)")
    sentence = page.locator("p.xb-verdict").inner_text()
    archive = zipfile.ZipFile(io.BytesIO(download(page, "All maps as numbers")))
    enough, needed = (
        np.load(io.BytesIO(archive.read(f"responsibility-{name}.npy"))) for name in ("sufficient", "necessary")
    )
    net = timm.create_model(catalog.MODELS["mobilenet"][1], pretrained=True).eval()
    x = pixels.normalise(pixels.resize(photo, (224, 224)), net.pretrained_cfg["mean"], net.pretrained_cfg["std"])
    x = x * ~box_mask(box or [0] * 4, Size(224, 224))
    whole, alone, hidden = net(torch.from_numpy(np.stack([x, x * enough, x * ~needed]))).softmax(dim=1).detach().numpy()
    first, then = (
        timm.data.ImageNetInfo().index_to_description(int(each.argmax())).split(",")[0] for each in (whole, hidden)
    )
    assert (alone.argmax(), alone.max() >= whole.max() / 2, hidden.argmax() != whole.argmax()) == (
        whole.argmax(),
        True,
        True,
    )
    assert f"{area(enough.mean())} of this image is enough for the model to say {first}." in sentence
    image = "image as it is covered" if box else "whole image"
    assert f"It is then {alone.max():.1%} sure, against {whole.max():.1%} for the {image}." in sentence
    assert f"Hiding {area(needed.mean())} changes its answer to {then}." in sentence
    return sentence


def test_two_photos_in_turn_are_each_told_truly_and_saved(shipped, visit, tmp_path):
    page = visit(shipped + "explain", width=1280)
    page.set_viewport_size({"width": 1280, "height": 800})
    upload(settled(page), drawing.png(skimage.data.chelsea()), "cat.png")
    expect(page.get_by_text("The whole 451×300 image was squeezed")).to_be_visible()
    assert re.search("cat|tabby", checked(page, skimage.data.chelsea()))
    page.mouse.wheel(0, -2000)
    for part in (page.locator("p.xb-verdict"), page.get_by_role("img", name="Needed"), page.locator(".xb-legend")):
        expect(part).to_be_in_viewport(ratio=1)

    archive = zipfile.ZipFile(io.BytesIO(download(page, "All maps as numbers")))
    uncovered = drawing.data_url(np.asarray(Image.open(archive.open("input.png"))))
    before = page.get_by_role("img", name="LIME").get_attribute("src")
    page.get_by_role("link", name="How it works").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("How it works")
    settled(page).get_by_role("link", name="Explain an image").click()
    expect(page.get_by_role("img", name="LIME")).to_have_attribute("src", before)
    expect(page.get_by_role("button", name="Stop")).to_have_count(0, timeout=1)

    drag(settled(page), page.locator("canvas.cover"), (0.02, 0.02), (0.5, 0.3))
    expect(table(page, "answers")).to_contain_text("Covered")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text(re.compile("Unfinished|Waiting")).first).to_be_visible()
    page.get_by_role("button", name="Go on").click()
    checked(page, skimage.data.chelsea(), [float(part) for part in choices(page)["cover"].split(",")])
    covered = tmp_path / "covered.html"
    covered.write_bytes(download(page, "Save this explanation"))
    reopened = visit(covered.as_uri(), offline=True)
    expect(reopened.get_by_role("img", name="The image")).to_have_attribute("src", uncovered)
    assert table(reopened, "faithfulness").inner_text() == table(page, "faithfulness").inner_text()
    options(page, "Class to explain").nth(1).click()
    expect(page.get_by_text("holds half of the evidence").or_(page.get_by_text("no such region")).first).to_be_visible()
    assert len({text.partition("?")[0] for text in page.get_by_text(re.compile("^Why ")).all_inner_texts()}) == 1

    upload(page, drawing.png(skimage.data.coffee()), "cup.png")
    expect(page.get_by_text("Why espresso?").first).to_be_visible()
    sentence = checked(page, skimage.data.coffee())
    assert download(page, "As one picture").startswith(b"\x89PNG")
    saved = tmp_path / "saved.html"
    saved.write_bytes(download(page, "Save this explanation"))
    offline = visit(saved.as_uri(), offline=True)
    expect(offline.locator(".xb-verdict")).to_have_text(sentence)
    assert offline.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5

    choose(page, "Or an example", "A rocket")
    expect(page.get_by_text("A rocket. Drag a box")).to_be_visible()
    expect(page.get_by_text("cup.png")).to_have_count(0)


def test_on_a_phone_a_swipe_scrolls_and_two_taps_cover(shipped, visit):
    page = settled(visit(shipped + "explain?model=planted/resnet18", width=390, has_touch=True, is_mobile=True))
    upload(page, drawing.png(planted.scene("ring", 1)[0]))
    expect(page.get_by_text(re.compile("^Believe .*LIME"))).to_be_visible()
    expect(table(page, "faithfulness")).to_contain_text("Random (control)")
    canvas = page.locator("canvas.cover")
    swipe(page, canvas, (0.5, 0.9), (0.55, 0.3))
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollTop > 50")
    assert "cover" not in choices(page)
    page.wait_for_timeout(800)  # a tap while the page still glides only stops it
    for corner in (40, 150):
        canvas.tap(position={"x": corner, "y": corner})
    expect(table(page, "answers")).to_contain_text("Covered")


def test_sensor_values_in_other_units_are_named():
    tile = io.BytesIO()
    tifffile.imwrite(tile, np.random.default_rng(0).random((64, 64, 13), np.float32) / 3, planarconfig="contig")
    with Results(SHIPPED) as results:
        of = next(each for each in results.classifiers().values() if each.dataset == "eurosat")
    with pytest.raises(UserError, match="far outside what this model was trained on"):
        of.preprocessor.read(tile.getvalue(), "tile.tif")


def test_a_broken_file_is_named(shipped, visit):
    page = settled(visit(shipped + "explain"))
    upload(page, drawing.png(skimage.data.chelsea())[:3000], "[holiday](x).png")
    expect(page.locator(".xb-error")).to_contain_text("Cannot read [holiday](x).png: it is damaged or cut short. Save")


def test_two_visitors_at_once_get_what_each_would_get_alone(shipped, visit):
    pictures = [planted.scene("ring", 1)[0], planted.scene("square", 2)[0]]
    pages = [settled(visit(shipped + "explain?model=planted/mobilenet")) for _ in pictures]
    for page, picture in zip(pages, pictures, strict=True):
        upload(page, drawing.png(picture))
    together = [arrays(page)[0] for page in pages]
    with Results(SHIPPED) as results:
        classifier = next(c for c in results.classifiers().values() if (c.dataset, c.model) == ("planted", "mobilenet"))
        model = models.stored(results, classifier)
    for maps, picture in zip(together, pictures, strict=True):
        alone = SideBySide(model, picture)
        alone.explain([Request(method, alone.predicted) for method in maps])
        for request, made in alone.explanations.items():
            assert maps[request.method] == pytest.approx(made.map, abs=1e-7)


def test_a_visitor_beyond_the_limit_goes_on_unaided(serve, visit, tmp_path):
    script = "from precompute import cli; from xaicore.live import jobs; import pathlib, time\n"
    script += "def hold(job):\n  while not pathlib.Path('free').exists(): time.sleep(0.1)\n"
    script += "[jobs.SHORT.submit(hold) for _ in range(jobs.LIMIT)]; cli.main()"
    page = visit(serve(command=(sys.executable, "-c", script)) + "explain?model=planted/mobilenet")
    upload(settled(page), drawing.png(planted.scene("ring", 1)[0]))
    expect(page.get_by_text("The server is busy")).to_be_visible()
    (tmp_path / "free").touch()
    expect(table(page, "faithfulness")).to_contain_text("Random (control)")


def test_an_own_model_is_found_again_on_both_live_pages_and_brought_elsewhere(serve, visit, tmp_path):
    folder, file = toys.write_folder(tmp_path / "squares", each=8), tmp_path / "best.pt"
    misled, mask = toys.picture("red", 99)
    misled[
        ~mask & (np.indices(mask.shape)[1] >= (16 if mask[:, :16].sum() > 50 else 0)) & (np.indices(mask.shape)[0] < 9),
        1,
    ] = 255
    Image.fromarray(misled).save(folder / "red" / "misled.png")
    torch.save(toys.by_colour().state_dict(), file)
    precompute.run(
        toys.study(folder, checkpoint=file, methods="saliency", metrics="complexity", images=3),
        tmp_path / "results.duckdb",
    )
    link = serve()
    page = settled(visit(link + "lime?class=red&segmenter=slic"))
    page.get_by_role("button", name="Execute").click()
    expect(page.get_by_text("model says green")).to_be_visible()
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    settled(page).get_by_role("button", name="Find the culprit").click()
    expect(page.get_by_text(re.compile("off, the model says red .*, which is right"))).to_be_visible()
    page.goto(link + "explain")
    upload(settled(page), drawing.png(toys.picture("blue", 50)[0]))
    expect(page.get_by_text("is enough for the model to say blue")).to_be_visible()

    elsewhere = {"XAIBENCH_CACHE": str(tmp_path / "elsewhere")}
    page.goto(serve(**elsewhere) + "explain")
    expect(page.locator(".xb-error")).to_contain_text(
        "xaibench dashboard --model tests.toys:by_colour --checkpoint best.pt"
    )
    (tmp_path / "results.duckdb").unlink()
    page.goto(serve("--model", "tests.toys:by_colour", "--size", "32", "--classes", *toys.COLOURS, **elsewhere))
    upload(settled(page), drawing.png(toys.picture("green", 50)[0]))
    expect(page.get_by_text("is enough for the model to say green")).to_be_visible()
