"""The address, and numbers that must agree with the pictures beside them."""

import io
import re

import pandas as pd
from playwright.sync_api import expect

from tests.browser.helpers import around, choices, choose, download, settled, table
from xaicore.store.reader import SHIPPED, Results


def test_back_undoes_each_choice_and_leaves_a_page_in_one_step(shipped, visit):
    page = settled(visit(shipped))
    choose(page, "Images and classifier", "MSTAR")
    expect(page.get_by_text("Radar images of")).to_be_visible()
    settled(page).get_by_text("The paper's five").click()
    expect(table(page, "ranks").locator("tbody tr")).to_have_count(5)
    settled(page).get_by_role("link", name="Rankings").click()
    expect(page).to_have_url(re.compile("rankings.*mstar"))
    expect(table(page, "scores")).to_be_visible()
    settled(page).go_back()
    expect(table(page, "ranks").locator("tbody tr")).to_have_count(5)
    settled(page).go_back()
    expect(table(page, "ranks").locator("tbody tr")).to_have_count(6)
    settled(page).go_back()
    expect(page.get_by_text("Aerial colour photos")).to_be_visible()
    settled(page).go_forward()
    expect(page.get_by_text("Radar images of")).to_be_visible()
    assert choices(settled(page)) == {"study": "mstar/convnext/standard"}


def test_quick_choices_all_count(shipped, visit):
    page = settled(visit(shipped))
    for words in ("The paper's five", "Easy to read"):
        page.get_by_text(words, exact=True).click()
    expect(table(page, "ranks")).to_contain_text("Not counted")
    assert set(choices(settled(page))) == {"methods", "weights"}
    page.get_by_role("link", name="Findings").click()
    page.wait_for_timeout(500)
    assert set(choices(settled(page))) == {"methods", "weights"}


def test_an_unknown_study_is_said_to_be(shipped, visit):
    for address in ("", "gallery"):
        expect(
            visit(f"{shipped}{address}?study=lungs/vit/standard").get_by_text("asks for the study “lungs/vit/standard”")
        ).to_be_visible()


def test_the_number_under_a_tile_is_that_of_its_picture_and_a_click_keeps_the_settings(shipped, visit):
    address = "eurosat/convnext/standard"
    page = settled(
        visit(f"{shipped}gallery?study={address}&method=responsibility&metric=complexity&bands=7&opacity=90")
    )
    worst = page.locator("figure", has_text="Worst:")
    with Results(SHIPPED) as results:
        study = next(each for each in results.studies() if each.address == address)
        for tile in (page.locator("figure", has_text="Best:"), worst):
            image = tile.locator("small").inner_text()
            scores = results.scores(study.id, image).set_index(["seed", "method", "metric"]).value
            expect(tile).to_contain_text(f": {scores[0, 'responsibility', 'complexity']:.3f}")
    worst.get_by_role("link").click()
    expect(page).to_have_url(re.compile("image="))
    assert (choices(settled(page))["bands"], choices(page)["opacity"]) == ("7", "90")


def test_rankings_draws_the_images_that_it_states_on_a_scale_that_holds(shipped, visit):
    page = settled(visit(shipped + "rankings?study=planted/convnext/standard&scale=normalised"))
    stated = int(re.search(r"(\d+) images at", page.locator(".st-key-spread .xb-note").inner_text())[1])
    expect(page.locator(".st-key-spread .mark-rect.role-mark").first.locator("path")).to_have_count(8 * stated)
    assert stated == 100
    for row in table(page, "scores").locator("td").all_inner_texts():
        assert 0 <= float(row.split()[0]) <= 1
    shown = pd.read_csv(io.BytesIO(download(page, "CSV", around(page, "scores"))))
    assert {"Dataset", "Model", "Method", "Quality", "Score", "Direction"} <= set(shown)
    assert set(shown.groupby("Quality")["From worst to best"].max()) == {1}
    assert shown.Score.map(lambda score: len(f"{score:g}")).max() <= 10


def test_the_radar_is_whole_on_a_small_phone_and_its_data_are_the_ranks(shipped, visit):
    page = settled(visit(shipped, width=320))
    labels = page.locator(".st-key-radar svg.marks text")
    expect(labels.filter(has_text="Model-aware")).to_have_count(1)
    ends = labels.evaluate_all(
        "texts => texts.flatMap(text => (box => [box.left, box.right])(text.getBoundingClientRect()))"
    )
    assert 0 <= min(ends) < max(ends) <= 320
    page.locator(".st-key-radar").get_by_role("button", name="Show data").dispatch_event("click")
    expect(page.locator(".st-key-radar [role=columnheader]")).to_have_text(["", "Method", "Quality", "Rank"])
