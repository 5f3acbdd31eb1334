import re
import shutil

import duckdb
import numpy as np
import pytest
import timm
import torch
from playwright.sync_api import expect

import precompute
from tests import toys
from tests.browser.helpers import choices, choose, drag, settled, swipe
from xaicore import catalog
from xaicore.store.reader import SHIPPED, Results

SUMMARY = ".st-key-summary [data-testid=stVegaLiteChart]"
WITHOUT_LIME = "[title*='LIME has not run']"


def purple_bars(page):
    labels = page.locator(".st-key-bars [aria-label*='Picture: Masked']").evaluate_all(
        "bars => bars.map(bar => bar.ariaLabel)"
    )
    return {
        re.search(r"Class: (\w+)", label)[1]: float(re.search(r"Probability: ([^;]+)", label)[1].replace("−", "-"))
        for label in labels
    }


def by_plain_torch(classifier, head, picture):
    backbone = timm.create_model(catalog.MODELS[classifier.model][1], pretrained=True, num_classes=0).eval()
    x = (
        torch.tensor((picture / 255 - classifier.preprocessor.mean) / classifier.preprocessor.std)
        .float()
        .permute(2, 0, 1)
    )
    logits = backbone(x[None])[0].detach() @ torch.tensor(head.weight).T + torch.tensor(head.bias)
    return dict(zip(classifier.classes, logits.softmax(0).tolist(), strict=True))


def test_the_papers_scenario_on_planted(shipped, visit):
    page = settled(visit(shipped + "lime"))
    drag(page, page.locator(SUMMARY), (0.06, 0.06), (0.5, 0.7))
    expect(page.locator(".tile.dim").first).to_be_visible()
    assert 0 < settled(page).locator(".tile:not(.dim)").count() < 100
    choose(page, "Show", "Mistakes")
    expect(page.locator(".tile.right")).to_have_count(0)
    page.locator(".tile.wrong").nth(1).click()
    expect(page.locator(".tile").nth(1)).to_have_class(re.compile("selected"))
    expect(settled(page).get_by_text("which is wrong")).to_be_visible()

    with Results(SHIPPED) as results:
        key, label, segmenter = results.lime_classes()[0]
        name = choices(page)["image"]
        segments, (sample,) = results.lime_runs(key, segmenter, label)[name].segments, results.samples(key, [name])
        classifier, head = results.classifiers()[key], results.heads(key)[0]
    box = page.locator("canvas.patches").bounding_box()
    for segment in range(10):
        inside = np.argwhere(segments == segment)
        row, column = (inside[len(inside) // 2] + 0.5) / len(segments)
        page.mouse.click(box["x"] + column * box["width"], box["y"] + row * box["height"])
    expect(page.get_by_text("With 10 superpixels off")).to_be_visible()
    assert choices(settled(page))["hide"] == "0,1,2,3,4,5,6,7,8,9"
    expected = pytest.approx(by_plain_torch(classifier, head, sample.pixels * (segments >= 10)[..., None]), abs=1e-3)
    page.wait_for_timeout(500)
    assert purple_bars(page) == expected
    copy = settled(visit(page.url))
    expect(copy.locator(".st-key-bars [aria-label*='Picture: Masked']")).to_have_count(4)
    assert purple_bars(copy) == expected
    assert copy.locator(".tile.dim").count() == page.locator(".tile.dim").count()

    page.get_by_role("button", name="Find the culprit").click()
    expect(
        page.get_by_text(re.compile(f"With [1-9] superpixels? off, the model says {classifier.classes[label]}"))
    ).to_be_visible()
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_text(re.compile("^The model says .* wrong"))).to_be_visible()
    page.locator("canvas.patches").click()
    expect(page.get_by_text("With 1 superpixel off")).to_be_visible()


def test_drawing_settings_need_no_run(shipped, visit):
    page = settled(visit(shipped + "lime?segmenter=slic"))
    before = page.locator(".tile img").first.get_attribute("src")
    page.get_by_text("Hide the rest").click()
    expect(page.locator(".tile img").first).not_to_have_attribute("src", before)
    expect(page.get_by_role("button", name="Execute")).to_be_disabled()


def test_execute_fills_a_class_of_three_and_survives_a_restart(serve, visit, tmp_path):
    study = toys.study(
        toys.write_folder(tmp_path / "squares"), model="mobilenet", images=9, methods=["edges"], metrics=["complexity"]
    )
    precompute.run(study, tmp_path / "results.duckdb")
    page = settled(visit(serve() + "lime?segmenter=felzenszwalb"))
    expect(page.locator(WITHOUT_LIME)).to_have_count(3)
    expect(page.locator(".tile.right, .tile.wrong")).to_have_count(3)
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(WITHOUT_LIME)).to_have_count(0)
    expect(page.locator("canvas.patches")).to_be_visible()
    again = settled(visit(serve() + "lime?segmenter=felzenszwalb"))
    expect(again.locator(f".tile:not({WITHOUT_LIME})")).to_have_count(3)
    again.get_by_role("combobox", name="Class", exact=True).click()
    expect(again.get_by_role("option")).to_have_text(["blue ✓", "green", "red"])


def bright(page):
    return page.locator(".tile:not(.dim)").evaluate_all("tiles => tiles.map(tile => tile.title.split(':')[0])")


def test_a_selection_is_a_set_of_images_with_a_count_and_a_way_out(shipped, visit):
    page = settled(visit(shipped + "lime"))
    drag(page, page.locator(SUMMARY), (0.06, 0.06), (0.5, 0.7))
    expect(page.locator(".tile.dim").first).to_be_visible()
    page.wait_for_timeout(500)
    picked = bright(settled(page))
    expect(page.get_by_text(f"{len(picked)} images selected")).to_be_visible()
    choose(page, "Superpixels", "SLIC")
    expect(page).to_have_url(re.compile("slic"))
    assert bright(settled(page)) == picked
    page.reload()
    assert bright(settled(page)) == picked
    page.get_by_role("button", name="Clear", exact=True).click()
    expect(page.locator(".tile.dim")).to_have_count(0)


def test_a_finger_on_the_summary_draws_a_whole_box(shipped, visit):
    page = settled(visit(shipped + "lime", width=390, has_touch=True, is_mobile=True))
    swipe(page, page.locator(SUMMARY), (0.04, 0.04), (0.6, 0.75))
    expect(page.get_by_text(re.compile(r"\d\d images selected"))).to_be_visible()
    assert 10 <= len(bright(settled(page))) < 100


def test_right_and_wrong_need_no_lime(shipped, visit):
    page = settled(visit(shipped + "lime?class=ring"))
    expect(page.locator(WITHOUT_LIME)).to_have_count(100)
    expect(page.locator(".tile.right, .tile.wrong")).to_have_count(100)
    page.get_by_role("combobox", name="Show").click()
    expect(page.get_by_role("option", name=f"Mistakes ({page.locator('.tile.wrong').count()})")).to_be_visible()
    page = settled(visit(shipped + "lime?data=stl10&class=cat"))
    page.get_by_role("button", name="Execute").first.hover(force=True)
    expect(page.get_by_text("LIME needs the pictures")).to_be_visible()


def test_where_the_file_does_not_tell_right_from_wrong_the_model_is_asked(serve, visit, tmp_path):
    with duckdb.connect(shutil.copyfile(SHIPPED, tmp_path / "results.duckdb")) as connection:
        connection.execute("DELETE FROM answers")
    with Results(SHIPPED) as results:
        key = results.lime_classes()[0][0]
        wrong = sum(results.answers(key)[name] != 1 for name in results.image_names(key, 1))
    page = visit(serve() + "lime?class=ring")
    expect(page.locator(".tile.right")).to_have_count(100 - wrong)
    expect(page.locator(".tile.wrong")).to_have_count(wrong)


def test_one_click_is_enough_while_lime_runs_and_another_class_waits(serve, visit, tmp_path):
    link = serve(XAIBENCH_CACHE=str(tmp_path / "cache"))
    first, second = (settled(visit(f"{link}lime?class={name}")) for name in ("ring", "cross"))
    first.get_by_role("button", name="Execute").first.dblclick(delay=50)
    expect(first.get_by_text("Running LIME")).to_be_visible()
    for index in range(5, 11):
        first.locator(".tile").nth(index).click(delay=400)
        expect(first.locator(".tile").nth(index)).to_have_class(re.compile("selected"), timeout=20_000)
    second.get_by_role("button", name="Execute").first.click()
    expect(second.get_by_text("Waiting for LIME on “ring”")).to_be_visible()
    second.get_by_role("button", name="Stop that one").first.click()
    expect(first.get_by_text("Press Execute")).to_be_visible()
    for pause in (0, 500, 1000, 1400):
        expect(second.get_by_text("Running LIME")).to_be_visible()
        second.wait_for_timeout(pause)
        second.get_by_role("button", name="Stop", exact=True).click(delay=300)
        expect(second.get_by_text("Press Execute")).to_be_visible(timeout=20_000)
        if pause < 1400:
            second.get_by_role("button", name="Execute").first.click()


def test_a_superpixel_is_switched_by_keyboard_and_is_visibly_off_on_any_image(shipped, visit):
    page = settled(visit(shipped + "lime"))
    canvas = page.locator("canvas.patches")
    greys = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter((v, i, a) => i % 4 == 0 && "
    greys += "v == 187 && a[i + 1] == v && a[i + 2] == v).length"
    before = canvas.evaluate(greys)
    canvas.focus()
    for key in ("ArrowRight", "ArrowRight", "Space", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("With 2 superpixels off")).to_be_visible()
    assert (choices(settled(page))["hide"], canvas.evaluate(greys) > before + 100) == ("1,2", True)
