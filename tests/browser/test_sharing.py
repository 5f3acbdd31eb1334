"""What the buttons send."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from precompute import share
from tests import leaks
from tests.browser.helpers import around, button, choose, download, settled, table

WITHOUT = ("Report without images", "Results file without images", "Scores without images (CSV)")


def test_a_private_study_leaves_alone_and_without_images_as_scores_only(serve, visit, tmp_path):
    leaks.private_file(tmp_path)
    page = settled(visit(serve()))
    expect(page.get_by_text("hold only: ward · MobileNetV3")).to_be_visible()
    assert [leaks.found_in(download(page, label), tmp_path) for label in WITHOUT] == [set()] * 3
    assert leaks.found_in(download(page, "Save report"), tmp_path) == {"pictures", "patient_"}
    assert leaks.found_in(download(page, "Results file"), tmp_path) == {"pictures", "patient_", "outlines_of"}
    choose(page, "Add other studies", "classified")
    page.keyboard.press("Escape")
    expect(page.get_by_text("hold only: ward")).to_contain_text("classified")
    assert [leaks.found_in(download(page, label), tmp_path) for label in WITHOUT[:2]] == [{"classified"}] * 2


@pytest.mark.parametrize("touch", [False, True])
def test_what_is_typed_is_in_the_report_at_once_and_outlasts_another_page(shipped, visit, touch):
    page = settled(visit(shipped + "?study=planted/resnet18/quick", has_touch=touch))
    for note in ("A first note", "Second thoughts"):
        page.get_by_label("Your note").fill(note)
        with page.expect_download() as started:
            button(page, "Save report").tap() if touch else button(page, "Save report").click()
        assert f">{note}<" in Path(started.value.path()).read_text(encoding="utf-8")
    page.get_by_label("Your note").fill("Kept")
    page.get_by_role("link", name="Rankings").click()
    expect(table(page, "scores")).to_be_visible()
    settled(page).get_by_role("link", name="Findings").click()
    expect(page.get_by_label("Your note")).to_have_value("Kept")


def test_the_report_and_the_csv_state_what_the_page_does(shipped, visit, tmp_path):
    page = settled(visit(shipped + "?study=mstar/convnext/standard"))
    saved = tmp_path / "report.html"
    saved.write_bytes(download(page, "Save report"))
    report = visit(saved.as_uri())
    page.get_by_text("The scores of the two tests").click()
    for name in ("verdict-scores", "variations", "ranks", "scorecard-variations"):
        expect(table(page, name)).to_be_visible()
        assert table(report, name).inner_text() == table(page, name).inner_text()
    for each in (page, report):
        expect(each.get_by_text("is clearly beaten in 2.")).to_be_visible()
    scores = pd.read_csv(io.BytesIO(download(page, "CSV", around(page, "verdict-scores"))))
    assert list(scores.Advice) == table(page, "verdict-scores").locator("td:nth-child(2)").all_inner_texts()


def test_the_report_shows_the_methods_that_were_picked_on_the_page(shipped, visit):
    page = settled(visit(shipped + "?study=ucmerced/convnext/standard"))
    assert b'alt="HiResCAM"' not in download(page, "Save report")
    choose(page, "Methods to pick out", "HiResCAM")
    page.keyboard.press("Escape")
    expect(page.get_by_text("The table has 9 more methods.")).to_be_visible()
    report = download(settled(page), "Save report")
    assert b"The table has 9 more methods." in report
    assert b'alt="HiResCAM"' in report


def test_the_reports_table_of_all_studies_is_whole(visit, tmp_path):
    share.write_report(None, tmp_path / "report.html", "", "", [], False)
    for width in (1440, 800, 390):
        page = visit((tmp_path / "report.html").as_uri(), width=width)
        for name in ("studies", "verdicts"):
            assert table(page, name).evaluate("t => t.parentNode.scrollWidth <= t.parentNode.clientWidth + 1"), (
                name,
                width,
            )


def test_a_large_upload_touches_no_temporary_file(serve, visit, tmp_path):
    """The folder for them is taken away once the server has settled on it, so any use of it would fail."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    page = settled(visit(serve("--device", "cpu", TMPDIR=str(temporary)) + "explain"))
    photo = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8)).save(photo, "PNG")
    file = {"name": "photo.png", "mimeType": "image/png", "buffer": photo.getvalue()[:-100_000]}
    assert len(file["buffer"]) > 2 << 20
    temporary.rename(tmp_path / "gone")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("Cannot read photo.png")).to_be_visible()
