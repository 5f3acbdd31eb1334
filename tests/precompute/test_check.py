"""``xaibench check`` as a CI job uses it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from precompute import share
from tests import leaks, toys

COMMAND = "check --model tests.toys:by_colour --size 32 --results r.duckdb --json r.json"


def written():
    return json.loads(Path("r.json").read_bytes()), Path("report.html").read_text(encoding="utf-8")


def test_a_sound_model_passes_until_its_data_leaks_and_no_spent_budget_leaves_a_pass(xaibench, sql, tmp_path):
    folder = toys.write_folder(tmp_path / "ward" / "test", each=24)
    status, printed = xaibench(f"{COMMAND} --data ward")
    result, report = written()
    [model] = result["models"]
    assert (status, model["outcome"], model["findings"], model["recall"]["red"]["images"]) == (0, "passes", [], 24)
    first_page = report.partition("In detail")[0]
    for words in ("passes the check", "In its worst class", "Leaks could not be checked", "Which heatmap to use"):
        assert words in first_page
    assert model["methods_to_use"]
    assert printed.index("passes the check") < printed.index("Which heatmap to use") - 500
    assert "Nothing to compute" in xaibench(f"{COMMAND} --data ward")[1]

    assert (
        xaibench("explain ward/test/red/red0.png --model tests.toys:by_colour --size 32 --results r.duckdb --out o")[0]
        == 0
    )
    explained = json.loads(Path("o/red0/result.json").read_bytes())
    best = model["methods_to_use"][0]
    [(settings,)] = sql("SELECT settings FROM studies")
    tested = {name: value for name, value in json.loads(settings)[best].items() if name != "mask"}
    assert (explained["right"], set(explained["methods"])) == (True, {"lime", "responsibility", best})
    assert tested.items() <= explained["methods"][best]["settings"].items()

    status, printed = xaibench(f"{COMMAND} --data ward --budget 1s --leaks pairs.csv")
    assert (status, "pairs.csv was not written" in printed, Path("pairs.csv").exists()) == (4, True, False)
    result, report = written()
    assert (result["models"][0]["outcome"], "is incomplete" in report) == ("incomplete", True)

    shutil.copytree(folder / "red", tmp_path / "ward" / "train" / "red")
    for image in list((tmp_path / "ward" / "train" / "red").iterdir())[6:]:
        image.unlink()
    status, printed = xaibench(f"{COMMAND} --data ward --leaks pairs.csv")
    [finding] = written()[0]["models"][0]["findings"]
    assert (status, len(pd.read_csv("pairs.csv"))) == (3, 6)
    assert [tuple(finding.values())] == sql("FROM findings")
    assert (finding["class"], finding["kind"], finding["level"]) == (None, "leak", "fault")


@pytest.mark.usefixtures("no_second_opinion")
def test_doubts_can_be_accepted_and_nothing_private_leaves_without_the_images(xaibench, sql, tmp_path):
    rows = []
    for colour in toys.COLOURS:
        for index in range(32):
            is_wrong = colour == "red" and index >= 12
            image = Image.fromarray(toys.picture("green" if is_wrong else colour, index + 100 * is_wrong)[0])
            image.resize((40, 40) if colour == "blue" else (32, 32)).save(name := f"patient_{colour}{index}.png")
            group = f"patient_{colour}{min(index, 9) if colour == 'blue' and index in (9, 10) else index}"
            rows.append([name, colour, "train" if index < 10 else "test", group, "classified" if is_wrong else "open"])
    pd.DataFrame(rows, columns=["path", "label", "split", "group", "site"]).to_csv("ward.csv", index=False)
    Path("study.toml").write_text('methods = ["gradcam"]\npictures = 1')

    status, printed = xaibench(f"{COMMAND} study.toml --data ward.csv --no-images")
    assert (status, "classified" in printed) == (4, False)
    result, report = written()
    assert [row["kind"] for row in result["models"][0]["findings"]] == ["errors", "source", "errors"]
    assert ("For one value of “site”" in report, "too few to matter" in report) == (True, True)
    assert any("“classified”" in sentence for (sentence,) in sql("SELECT sentence FROM findings"))
    share.write_export(Path("r.duckdb"), Path("bare.duckdb"), images=False, small=False)
    share.write_report(Path("bare.duckdb"), Path("again.html"), "", "", [], images=True)
    for name in ("r.json", "report.html", "bare.duckdb", "again.html"):
        assert leaks.found_in(Path(name).read_bytes(), tmp_path) == set()
    share.write_report(Path("r.duckdb"), Path("whole.html"), "", "", [], images=True)
    assert leaks.found_in(Path("whole.html").read_bytes(), tmp_path) == {"pictures", "classified", "patient_"}

    accepted = f"{COMMAND} study.toml --data ward.csv --accept red/recall blue/source site/slices"
    assert (xaibench(accepted)[0], written()[0]["outcome"]) == (4, "incomplete")
    status, printed = xaibench(f"{accepted} --min-recall 0.5")
    assert (status, "red/recall is a fault, which cannot be accepted" in printed) == (3, True)


def test_a_wrong_command_line_is_an_error_like_any_other(xaibench):
    status, printed = xaibench("check --nonsense")
    assert (status, "--nonsense" in printed) == (1, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "is not one of our reports"),
        ("--out r.duckdb", "ends in .html"),
        ("--out new.html --leaks labels.csv", "would overwrite labels.csv"),
        ("--out new.html --min-recall 80", "a share from 0 to 1"),
    ],
)
def test_bad_options_are_refused_before_any_work(xaibench, tmp_path, options, words):
    for name in ("report.html", "labels.csv"):
        Path(name).write_text("mine")
    assert words in xaibench(f"{COMMAND} --data labels.csv {options}")[0]
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["mine", "mine"]
