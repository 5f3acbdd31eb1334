import re

import numpy as np
import pytest
import timm
import torch
from playwright.sync_api import expect

import precompute
from tests import toys
from tests.browser.helpers import choices, choose, drag, settled
from xaicore import catalog
from xaicore.store.reader import SHIPPED, Results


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
    x = torch.tensor((picture / 255 - classifier.mean) / classifier.std).float().permute(2, 0, 1)
    logits = backbone(x[None])[0].detach() @ torch.tensor(head.weight).T + torch.tensor(head.bias)
    return dict(zip(classifier.classes, logits.softmax(0).tolist(), strict=True))


def test_the_papers_scenario_on_planted(shipped, visit):
    page = settled(visit(shipped + "lime"))
    drag(page, page.locator(".st-key-summary [data-testid=stVegaLiteChart]"), (0.06, 0.06), (0.5, 0.7))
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
    expect(page.locator(".tile:not(.right, .wrong)")).to_have_count(3)
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".tile.right, .tile.wrong")).to_have_count(3)
    expect(page.locator("canvas.patches")).to_be_visible()
    expect(visit(serve() + "lime?segmenter=felzenszwalb").locator(".tile.right, .tile.wrong")).to_have_count(3)
