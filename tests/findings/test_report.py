"""The report states what the page does, or says what it has left out."""

import base64
import html
import re
import shutil

import pytest

from tests import cubes
from xaicore.findings.view import Featured
from xaicore.sending import report
from xaicore.store.reader import SHIPPED, Results

MSTAR = "mstar/convnext/standard"


def rendered(*addresses, file=SHIPPED, **options):
    with Results(file) as results:
        studies = {study.address: study for study in results.studies()}
        return html.unescape(report.render(results, [studies[address] for address in addresses], {}, **options))


@pytest.fixture(scope="module")
def own_file(tmp_path_factory):
    """The shipped studies, in a file that might as well hold private ones."""
    return shutil.copyfile(SHIPPED, tmp_path_factory.mktemp("own") / "results.duckdb")


def test_a_shipped_study_is_compared_with_the_others_as_on_its_page():
    page = rendered(MSTAR, images=False)
    assert "Occlusion scores highest in 5 of these 11 variations, and is clearly beaten in 2." in page
    assert "LIME leads in 13 of these 16 variations" in page
    assert "No other model was scored" not in page
    assert "This leaves out" not in page


def test_studies_that_are_not_sent_are_counted_and_not_named(own_file):
    page = rendered(MSTAR, file=own_file, images=False)
    assert page.count("This leaves out 5 studies with another model or other images") == 2
    assert "No other model was scored" not in page
    assert [name for name in ("ViT", "UC Merced", "EuroSAT") if name in re.sub('base64,[^"]*', "", page)] == []

    with_another = rendered(MSTAR, "mstar/vit/standard", file=own_file, images=False)
    assert "ViT-B<small>Another model" in with_another
    assert "This leaves out 4 studies" in with_another


def test_a_study_without_neighbours_says_that_no_other_model_was_scored():
    assert "No other model was scored on these images." in rendered("eurosat-rgb/convnext/standard", images=False)


def methods_shown(page):
    chart = base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', page)[1]).decode()
    examples = page.partition("Example heatmaps")[2].partition("Glossary")[0]
    return set(re.findall(r"Method: ([^;\"]+)", chart)), set(re.findall(r'alt="([^"]+)"', examples))


def test_the_chart_and_the_examples_follow_the_picked_methods():
    charted, drawn = methods_shown(rendered("ucmerced/convnext/standard"))
    picked = methods_shown(rendered("ucmerced/convnext/standard", featured=Featured(picks=["hirescam"])))
    assert "HiResCAM" not in charted | drawn
    assert picked == (charted | {"HiResCAM"}, drawn | {"HiResCAM"})


def test_it_says_how_many_cues_it_leaves_out():
    with Results(SHIPPED) as results:
        study = next(study for study in results.studies() if study.classifier.id in results.audited())
        tested = sorted(len(audited.cues) for audited in results.audits(study.classifier.id))
    tables = re.findall(
        r'data-name="cues">.*?<tbody>(.*?)</tbody>.*?<p class="xb-note">(.*?)</p>', rendered(study.address)
    )
    counts = []
    for rows, caption in tables:
        shown = rows.count("<tr>")
        stated = re.search(rf"This shows {shown} of the (\d+) cues", caption)
        counts.append(int(stated[1]) if stated else shown)
    assert sorted(counts) == tested
    assert sum(rows.count("<tr>") for rows, _ in tables) < sum(tested)


def test_the_glossary_explains_only_the_metrics_that_were_run(tmp_path):
    scores = cubes.two_tests(12, lime=(0.6, 0.5), saliency=(0, 0))
    scores["complexity"] = scores["removal"]
    page = rendered("scenes/resnet18/standard", file=cubes.write(tmp_path / "r.duckdb", cubes.cube(scores)))
    glossary = re.search(r'data-name="qualities">.*?<tbody>(.*?)</tbody>', page)[1]
    assert re.findall(r"<th>(.*?)<small>", glossary) == ["Finds a cause", "Predicts hiding", "Focused"]
