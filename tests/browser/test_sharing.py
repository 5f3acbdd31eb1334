"""What the buttons send."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from precompute import share
from tests import leaks
from tests.browser.helpers import button, choose, download, settled, table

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
    (temporary := tmp_path / "temporary").mkdir()
    page = settled(visit(serve("--device", "cpu", TMPDIR=str(temporary)) + "explain"))
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8)).save(
        photo := io.BytesIO(), "PNG"
    )
    file = {"name": "photo.png", "mimeType": "image/png", "buffer": photo.getvalue()[:-100_000]}
    assert len(file["buffer"]) > 2 << 20
    temporary.rename(tmp_path / "gone")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("Cannot read photo.png")).to_be_visible()
