import io
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import precompute
from tests import toys
from tests.browser.helpers import choose, download, drag, settled, table
from xaicore.progress import silent
from xaicore.store.reader import SHIPPED, Results


def test_from_the_sentence_to_a_cue_its_images_a_box_and_the_report(serve, visit, tmp_path):
    study = precompute.Study(toys.write_tagged(tmp_path / "ward"), ["tests.toys:cheating", "tests.toys:by_colour"])
    precompute.audit(study, tmp_path / "results.duckdb", progress=silent)
    page = settled(visit(serve()))
    expect(page.locator(".xb-alarm h2").first).to_contain_text("Do not ship tests.toys:cheating")
    listed = pd.read_csv(io.BytesIO(download(page, "Every image that carries a suspect cue")))
    assert sorted(listed.Image) == sorted(f"red/patient_red{index}.png" for index in range(40) if index % 10)
    expect(page.locator(".xb-reason img")).to_have_count(4)
    expect(table(page, "before-and-after").locator("tbody tr")).to_have_count(3)
    cue = table(page, "cues").locator("tbody tr").first
    expect(cue).to_contain_text("Mark at the bottom right Fault")

    cue.get_by_role("link", name="Gallery").click()
    expect(settled(page).get_by_text("Images with this cue: mark at the bottom right")).to_be_visible()
    page.locator(".xb-small a").nth(2).click()
    name = re.search(r"image=red%2F([\w.]+)", settled(page).url)[1]
    choose(page, "Images and classifier", "by_colour")
    expect(page).to_have_url(re.compile("by_colour"))
    expect(settled(page).get_by_role("combobox", name="Image", exact=True)).to_have_value(f"red/{name}")

    page.get_by_role("link", name="What it relies on").click()
    settled(page)
    table(page, "cues").get_by_role("link", name="explorer").first.click()
    expect(page.locator(".tile:not(.dim)").first).to_be_visible()
    expect(page.get_by_text(re.compile(r"\d+ images selected"))).to_be_visible()

    page.get_by_role("link", name="What it relies on").click()
    choose(settled(page), "Image", f"red/{name}")
    expect(page).to_have_url(re.compile("image="))
    drag(settled(page), page.locator("canvas.cover"), (0.75, 0.75), (0.99, 0.99))
    expect(page.get_by_text("What your box holds is a shortcut")).to_be_visible()
    expect(page.get_by_text("it makes the model call 100% of them “red”")).to_be_visible()
    choose(settled(page), "Classifier", "by_colour")
    expect(page.get_by_text("by_colour passes the check: no test")).to_be_visible()

    report = tmp_path / "report.html"
    report.write_bytes(download(settled(page), "Save report"))
    opened = visit(report.as_uri(), width=1280)
    expect(opened.get_by_text("Prefer tests.toys:by_colour:")).to_be_in_viewport()


def test_every_score_of_an_audit_downloads(shipped, visit):
    page = settled(visit(shipped + "audit"))
    saved = pd.read_csv(io.BytesIO(download(page, "Every score")))
    with Results(SHIPPED) as results:
        stored = results.view("cues", list(results.audited()))
    assert sorted(zip(saved.Model, saved.Class, saved.Cue, saved.Suspect, strict=True)) == sorted(
        zip(stored.model, stored["class"], stored.cue, stored.suspect, strict=True)
    )
    assert sorted(saved["Added, it turns"]) == pytest.approx(sorted(stored.flips), abs=1e-4)
