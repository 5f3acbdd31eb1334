import io
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pandas as pd
import pytest
from playwright.sync_api import expect

import precompute
from tests import toys
from tests.browser.helpers import around, choose, download, settled, table
from xaicore import catalog, words
from xaicore.store.reader import SHIPPED, Results

PAGES = {
    "": ("Findings", "table[data-name=ranks] tbody tr", 6),
    "audit": ("What it relies on", ".xb-reason img", 8),
    "rankings": ("Rankings", "table[data-name=scores] tbody tr", 8),
    "gallery": ("Gallery", ".xb-large img", 12),
    "lime": ("LIME explorer", ".tile.right, .tile.wrong", 100),
    "explain": ("Explain an image", "input[type=file]", 1),
    "about": ("How it works", "table[data-name=qualities] tbody tr", 9),
}


@pytest.mark.parametrize("address", PAGES)
def test_a_link_opens_each_page_and_it_fits_a_phone(serve, shipped, visit, address):
    """A server's first visitor may ask for any page, which is tried for one with torch and one without."""
    heading, selector, count = PAGES[address]
    page = settled(visit((serve() if address in ("audit", "lime") else shipped) + address))
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    expect(page.locator(selector)).to_have_count(count)
    expect(page.get_by_role("link", name="How it works")).to_be_visible()
    expect(page.get_by_text("Showing the study that ships")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function(
        "(main => main.scrollWidth <= main.clientWidth)(document.querySelector('[data-testid=stMain]'))"
    )


def test_the_rank_table_is_that_of_the_file_and_charts_download(shipped, visit):
    page = settled(visit(shipped))
    shown = pd.read_csv(io.BytesIO(download(page, "CSV", around(page, "ranks")))).set_index("Method")
    with Results(SHIPPED) as results:
        first = results.studies(scored=True)[0].address
    with duckdb.connect(SHIPPED, read_only=True) as connection:
        query = "SELECT method, avg(mean_rank) FROM ranks WHERE concat_ws('/', dataset, model, study) = ? GROUP BY 1"
        ranks = {catalog.label(name): rank for name, rank in connection.execute(query, [first]).fetchall()}
    assert shown.Overall.to_dict() == pytest.approx(ranks, abs=1e-3)
    assert download.name == "uc-merced-convnext-t-standard-ranks.csv"
    assert (shown.Dataset.iloc[0], shown.Model.iloc[0], "Model-aware" in shown) == ("UC Merced", "ConvNeXt-T", True)
    assert "1 is best" in shown["How to read this"].iloc[0]
    expect(page.locator(".xb-scorecard")).to_contain_text(shown.index[0])
    radar = page.locator(".st-key-radar")
    assert all(words in download(page, "SVG", radar).decode() for words in ("Model-aware", "UC Merced · ConvNeXt-T"))
    assert download(page, "PNG", radar).startswith(b"\x89PNG")


def test_findings_opens_with_the_verdict_its_chart_and_a_picture_above_the_fold(shipped, visit):
    page = visit(shipped)
    page.set_viewport_size({"width": 1280, "height": 800})
    with duckdb.connect(SHIPPED, read_only=True) as connection:
        query = """SELECT method FROM verdicts WHERE (dataset, model) = ('ucmerced', 'convnext')
            AND status IN ('recommended', 'level') ORDER BY score DESC"""
        use = words.methods((name for (name,) in connection.execute(query).fetchall()), "or")
    expect(settled(page).locator(".xb-verdict h2")).to_contain_text(f"Use {use}. Avoid")
    expect(page.locator(".xb-test img")).to_have_count(6)
    expect(page.get_by_text("An illustration, on a generated scene")).to_be_visible()
    for part in (page.locator(".st-key-verdict [data-testid=stVegaLiteChart]"), page.locator(".xb-test img").last):
        expect(part).to_be_in_viewport(ratio=0.99)
    for change in ("One test alone", "How hidden pixels are filled", "The size of the pieces"):
        expect(table(page, "variations").get_by_text(change)).to_have_count(2)
    choose(page, "Images and classifier", "EuroSAT (13 bands) · ViT")
    expect(page.locator(".xb-verdict h2")).to_have_text("No verdict yet.")
    expect(page.get_by_text("xaibench run --data eurosat --model vit --metrics cause removal")).to_be_visible()


def test_of_many_methods_the_best_and_the_readers_picks_show_and_the_rest_on_a_click(shipped, visit):
    page = settled(visit(shipped + "?study=ucmerced/convnext/standard"))
    dots = page.locator(".st-key-verdict .mark-symbol.role-mark path")
    expect(dots).to_have_count(6 + 2)
    choose(page, "Methods to pick out", "HiResCAM")
    expect(dots).to_have_count(7 + 2)
    page.keyboard.press("Escape")
    page.get_by_text("Show all 16 methods").click()
    expect(dots).to_have_count(16 + 2)
    expect(page.locator(".st-key-verdict .mark-symbol.role-mark path[fill='#B4B9C3']")).to_have_count(9)
    page.get_by_role("link", name="Gallery").click()
    expect(settled(page).locator(".xb-large figure")).to_have_count(7 + 2)
    expect(page.locator(".xb-large")).to_contain_text("HiResCAM")


def test_the_score_of_cause_leads_to_the_pasted_pictures(shipped, visit):
    page = settled(visit(shipped + "rankings?study=planted/convnext/standard"))
    table(page, "verdict-scores").get_by_role("link").first.click()
    expect(page.get_by_role("img", name="Best:")).to_be_visible()
    expect(page.get_by_role("img", name="Cause of")).to_have_count(2)


def test_a_copied_link_restores_the_view(shipped, visit):
    page = settled(visit(shipped))
    choose(page, "Images and classifier", "MSTAR")
    expect(page.get_by_text("Radar images of")).to_be_visible()
    page.get_by_text("The paper's five").click()
    expect(table(page, "ranks").locator("tbody tr")).to_have_count(5)
    page.get_by_text("Easy to read").click()
    expect(table(page, "ranks")).to_contain_text("Not counted")
    copy = settled(visit(settled(page).url))
    assert table(copy, "ranks").inner_text() == table(page, "ranks").inner_text()
    copy.get_by_role("link", name="Rankings").click()
    expect(table(copy, "scores").locator("tbody tr")).to_have_count(7)
    expect(copy).to_have_url(re.compile("rankings.*mstar"))


def test_a_score_leads_to_the_best_and_worst_images(shipped, visit):
    page = settled(visit(shipped + "rankings"))
    table(page, "scores").get_by_role("link").first.click()
    expect(page.get_by_role("img", name="Best:")).to_be_visible()
    expect(page.get_by_role("img", name="Worst:")).to_be_visible()
    expect(page.get_by_role("button", name="Download UC Merced")).to_be_visible()
    page.get_by_role("button", name="Show a study whose pictures are here").click()
    expect(page.get_by_role("img", name="The image")).to_be_visible()


def test_nonsense_in_a_link_gives_the_usual_view(shipped, visit):
    for address, (_, selector, count) in PAGES.items():
        nonsense = "?study=x&weights=9&image=..&hide=-1,a&brush=nan&model=/etc&opacity=7&method=x&class=9&show=77"
        expect(settled(visit(shipped + address + nonsense)).locator(selector)).to_have_count(count)


def test_the_report_keeps_the_readers_choices_and_opens_offline(shipped, visit, tmp_path):
    page = settled(visit(shipped + "?weights=150011"))
    page.get_by_label("Title of the report").fill("For <b>Ann</b>")
    (tmp_path / "report.html").write_bytes(download(page, "Save report"))
    report = visit((tmp_path / "report.html").as_uri(), width=390, offline=True)
    expect(report.get_by_role("heading", level=1)).to_have_text("For <b>Ann</b>")
    for part in (".xb-verdict", ".xb-scorecard"):
        assert report.locator(part).inner_text().split() == page.locator(part).inner_text().split()
    expect(report.get_by_text("Stable 1, Faithful 5").first).to_be_visible()
    assert report.evaluate("document.images.length > 15 && [...document.images].every(image => image.naturalWidth)")
    assert report.evaluate("document.documentElement.scrollWidth") <= 390


def test_beyond_loopback_every_page_needs_the_key(serve, visit):
    printed = urlsplit(serve("--host", "0.0.0.0"))
    base = f"http://127.0.0.1:{printed.port}/"
    for address in [*PAGES, "?key=wrong", "gallery?key=é"]:
        page = visit(base + address)
        expect(page.get_by_role("heading", level=1)).to_have_text("This dashboard needs a key")
        expect(page.locator("table, figure, input, .tile")).to_have_count(0)
    page = settled(visit(f"{base}?{printed.query}"))
    page.get_by_role("link", name="Gallery").click()
    expect(page.locator(".xb-large img")).to_have_count(12)
    expect(page).to_have_url(re.compile(re.escape(printed.query)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux answers on all of 127/8")
def test_by_default_only_loopback_is_served(shipped):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", urlsplit(shipped).port))


def test_an_own_method_is_on_every_page_and_names_stay_text(serve, visit, tmp_path):
    names = ["![x](http:x) =1", "<img src=x>", "~**red** :red[a] $b$"]
    method, folder = "tests.toys:input_times_gradient", toys.write_folder(tmp_path / "<i>set", names=names)
    precompute.run(toys.study(folder, methods=[method, "lime"], images=3), tmp_path / "results.duckdb")
    link = serve()
    page = settled(visit(link))
    expect(
        page.locator(".vega-embed, [data-testid=stVegaLiteChart]")
        .first.locator(f"[aria-label*='Method: {method}']")
        .first
    ).to_be_attached()
    for address in PAGES:
        page = settled(visit(link + address))
        expect(page.get_by_text("Showing results.duckdb")).to_be_visible()
        expect(page.locator("img:not([src^='data:'])")).to_have_count(0)
        if address not in ("audit", "lime", "explain"):
            expect(page.get_by_text(method).first).to_be_attached()
        if address == "gallery":
            expect(page.get_by_text(f"The model says {names[0]} (")).to_be_visible()


def test_a_built_wheel_serves_the_dashboard_from_anywhere(serve, visit, tmp_path):
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        Path(__file__).parents[2],
    ]
    subprocess.run(build, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "zipfile", "-e", next(tmp_path.glob("*.whl")), tmp_path / "site"], check=True)
    code = "import xaicore, precompute.cli; assert '/site/' in xaicore.__file__; precompute.cli.main()"
    page = settled(visit(serve(command=(sys.executable, "-c", code), PYTHONPATH=str(tmp_path / "site"))))
    expect(table(page, "ranks").locator("tbody tr")).to_have_count(6)
