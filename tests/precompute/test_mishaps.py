"""Runs in which something goes wrong around them."""

import errno
import os
import subprocess
import sys
import tarfile
import types
from pathlib import Path

import duckdb
import numpy as np
import pytest
import torch
from distributed import LocalCluster
from PIL import Image

import precompute
from precompute import commands, share
from tests import toys
from xaicore import UserError, catalog
from xaicore.data import fetch
from xaicore.engine import device, global_seeds
from xaicore.store import export, reader, schema
from xaicore.store.reader import Results

CHEAP = {"methods": ["saliency"], "metrics": ["complexity", "insertion"]}
ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path):
    return toys.write_folder(tmp_path / "squares")


def scores(path):
    with Results(path) as results:
        return results.rows("SELECT image, method, metric, value FROM file.scores ORDER BY ALL")


@pytest.mark.parametrize("change", ["image", "mask", "removal", "donor"])
def test_a_file_that_changes_during_a_run_is_named_and_nothing_wrong_is_stored(folder, tmp_path, change):
    for file in list(folder.glob("*/*.png")):
        (mask := tmp_path / "masks" / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(toys.picture(file.parent.name, int(file.stem[-1]))[1]).save(mask)
    metrics = ["cause"] if change == "donor" else ["localization"]
    study = toys.study(folder, masks=tmp_path / "masks", images=18, methods=["saliency"], metrics=metrics)
    files = {file: file.read_bytes() for file in (tmp_path / "masks" if change == "mask" else folder).glob("red/*")}

    def overwrite(text):
        for file in files if "to compute" in text else ():
            file.unlink() if change == "removal" else Image.fromarray(toys.picture("blue", 99)[change == "mask"]).save(
                file
            )

    with pytest.raises(UserError, match=r"red/red\d\.png changed during the run"):
        precompute.run(study, tmp_path / "r.duckdb", say=overwrite)
    for file, content in files.items():
        file.write_bytes(content)
    for name in ("r.duckdb", "clean.duckdb"):
        precompute.run(study, tmp_path / name)
    assert scores(tmp_path / "r.duckdb") == scores(tmp_path / "clean.duckdb")


@pytest.mark.parametrize("model", ["raises_on_black_corners", "not_finite_on_black_corners"])
def test_images_that_the_model_fails_on_are_named_and_the_rest_go_on(folder, tmp_path, model):
    for name in ("red/red1.png", "blue/blue2.png"):
        image = np.array(Image.open(folder / name))
        image[:2, :2] = 0
        Image.fromarray(image).save(folder / name)
    said, metrics = [], [*catalog.TESTS, "insertion", "randomization"]
    study = toys.study(folder, model=f"tests.toys:{model}", images=18, methods=["saliency"], metrics=metrics)
    outcome = precompute.run(study, tmp_path / "r.duckdb", say=said.append)
    assert any("red/red1.png" in line and "blue/blue2.png" in line and "fails on" in line for line in said)
    assert {name for names in outcome.failed_images.values() for name in names} == {"red/red1.png", "blue/blue2.png"}
    with Results(tmp_path / "r.duckdb") as results:
        assert results.rows("SELECT accuracy, test_images FROM file.accuracy") == [(1, 16)]
        assert results.rows("SELECT count(value) FROM file.scores WHERE metric = 'insertion'") == [(16,)]
        assert results.rows(
            "SELECT count(value) >= 8 FROM file.scores WHERE (metric, method) = ('cause', 'saliency')"
        ) == [(True,)]


def test_lime_over_a_class_goes_on_past_an_image_that_the_model_fails_on(folder, tmp_path, capsys):
    Image.new("RGB", (32, 32)).save(folder / "red" / "night.png")
    commands.lime(
        toys.study(folder, model="tests.toys:fails_at_night"),
        tmp_path / "r.duckdb",
        commands.LimeOptions(only=["red"], segmenters=["slic"], images=7),
        say=print,
    )
    printed = capsys.readouterr().out
    assert (
        "fails on red/night.png (KeyError: 'night'). The rest go on" in printed,
        "6 images, 6 classified" in printed,
    ) == (True, True)


def test_a_cache_folder_that_cannot_be_written_gives_a_message_and_the_same_scores(folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XAIBENCH_CACHE", str(tmp_path / "file" / "cache"))
    assert precompute.run(toys.study(folder, **CHEAP), tmp_path / "r.duckdb", say=(said := []).append).cells == 8
    assert sum("Cannot write to the cache folder" in line for line in said) == 1


@pytest.mark.parametrize("earlier", [False, True])
def test_a_report_on_a_full_disk_leaves_no_empty_file(folder, tmp_path, monkeypatch, earlier):
    precompute.run(toys.study(folder, **CHEAP), tmp_path / "r.duckdb")
    (out := tmp_path / "out").mkdir()
    if earlier:
        (out / "r.html").write_text("earlier")

    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(UserError, match="No space left"):
        share.write_report(tmp_path / "r.duckdb", out / "r.html", "", "", [], True)
    assert [file.read_text() for file in out.iterdir()] == ["earlier"] * earlier


def test_a_run_says_why_it_starts_a_new_study(folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_net.py").write_text("from tests.toys import by_colour\ndef make(): return by_colour()\n")

    def why(**changes):
        precompute.run(
            toys.study(folder, model="my_net:make", **CHEAP, **changes), tmp_path / "r.duckdb", say=(said := []).append
        )
        return "".join(line for text in said for line in text.splitlines() if "new study" in line)

    assert why() == why() == ""
    (tmp_path / "my_net.py").write_text((tmp_path / "my_net.py").read_text() + "UNUSED = 1\n")
    assert "has changed: the file that defines my_net:make" in why()
    Image.fromarray(toys.picture("red", 99)[0]).save(folder / "red" / "red0.png")
    assert "has changed: the images" in why()
    assert "has changed: the settings of lime." in why(settings=toys.FAST | {"lime": {"samples": 30}})


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a card that torch cannot drive")
def test_a_card_that_torch_cannot_drive_leaves_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device.pick("auto") == torch.device("cpu")
    assert "so the CPU does the work" in capsys.readouterr().out
    with pytest.raises(UserError, match="Try --device cpu"):
        device.pick("cuda")


def test_workers_on_one_machine_take_a_card_each(monkeypatch):
    monkeypatch.setattr(device, "pick", torch.device)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    claims = [device.claim.__wrapped__("cuda") for _ in range(3)]
    assert [claimed.index for claimed, _ in claims] == [0, 1, 0]
    claims[1][1].release()  # as when its worker ends
    assert [device.claim.__wrapped__(name)[0].index for name in ("cuda", "cuda:0")] == [1, 0]


def test_the_generator_of_mps_is_seeded_and_restored(monkeypatch):
    fake = types.SimpleNamespace(state="theirs")
    fake.get_rng_state = lambda device: fake.state
    fake.manual_seed = fake.set_rng_state = lambda state, device=None: setattr(fake, "state", state)
    for name in ("get_rng_state", "manual_seed", "set_rng_state"):
        monkeypatch.setattr(torch.mps, name, getattr(fake, name))
    with global_seeds.seeded(7, torch.device("mps")):
        assert fake.state == 7
    assert fake.state == "theirs"


def test_an_archive_unpacks_without_the_filters_of_newer_pythons(tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    (tmp_path / "a.bin").write_text("pixels")
    for name, inside in (("good.tar", "set/a.bin"), ("bad.tar", "../escaped.bin")):
        with tarfile.open(tmp_path / name, "w") as archive:
            archive.add(tmp_path / "a.bin", inside)
    fetch._unpack(tmp_path / "good.tar", tmp_path / "out")
    with pytest.raises(tarfile.TarError):
        fetch._unpack(tmp_path / "bad.tar", tmp_path / "out")
    assert ((tmp_path / "out/set/a.bin").read_text(), (tmp_path / "escaped.bin").exists()) == ("pixels", False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", ["why?/r.duckdb", "a/why?.duckdb", "a/caf\udce9.duckdb", "a*[b]#%20/ë.duckdb"])
def test_any_path_can_hold_results(folder, tmp_path, name):
    file = tmp_path / name
    assert [precompute.run(toys.study(folder, **CHEAP, images=count), file).cells for count in (1, 2)] == [2, 2]
    with Results(file) as results:
        export.export(results, copy := file.with_name(f"copy {file.name}"))
    assert (scores(copy), set(file.parent.iterdir())) == (scores(file), {file, copy})


def test_other_letters_under_an_ascii_locale(tmp_path):
    names = ["blüe", "green", "rëd"]
    files = toys.write_folder(tmp_path / "données", names=names).glob("*/*")
    rows = [f"{file.relative_to(tmp_path)},{file.parent.name}" for file in files]
    (tmp_path / "ë.csv").write_text("\n".join(["path,label", *rows]), encoding="utf-8")
    run = (
        f"run --model tests.toys:by_colour --images 1 --methods edges --metrics complexity --classes {' '.join(names)}"
    )
    lines = [
        f"{run} --data ë.csv données --results ë.duckdb",
        "report --results ë.duckdb --out ë.html --title Zoë --study ë/tests.toys:by_colour",
    ]
    code = "import sys, precompute.cli; sys.argv[1:] = sys.argv[1].split(); precompute.cli.main()"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": str(ROOT)}
    for line in lines:
        subprocess.run([sys.executable, "-c", code, line], cwd=tmp_path, env=os.environ | ascii_only, check=True)
    assert "<h1>Zoë</h1>" in (tmp_path / "ë.html").read_text(encoding="utf-8")
    with Results(tmp_path / "ë.duckdb") as results:
        assert {each.dataset: list(each.classes) for each in results.classifiers().values()} == {
            "ë": names,
            "données": names,
        }


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc to act as Windows does")
def test_an_open_dashboard_does_not_hold_the_file_where_that_would_block_a_run(folder, tmp_path, monkeypatch):
    file, replace = tmp_path / "r.duckdb", Path.replace

    def as_on_windows(source, target):
        if any(link.resolve() == target for link in Path("/proc/self/fd").iterdir()):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(reader, "HOLDING_BLOCKS", True)
    monkeypatch.setattr("xaicore.store.workfile._TRIES", 2)
    precompute.run(toys.study(folder, **CHEAP, images=1), file)
    with Results(file) as dashboard:
        precompute.run(toys.study(folder, **CHEAP, images=2), file)
        assert (len(dashboard.rows("SELECT * FROM file.scores")), len(scores(file))) == (2, 4)
    with duckdb.connect(file, read_only=True), pytest.raises(UserError, match="close it there"):
        precompute.run(toys.study(folder, **CHEAP, images=3), file)
    assert (precompute.run(toys.study(folder, **CHEAP, images=3), file).cells, len(scores(file))) == (0, 6)


def test_the_words_of_windows_are_understood():
    assert schema.is_locked(
        duckdb.IOException("The process cannot access the file because it is being used by another process.")
    )
    assert device.is_out_of_memory(
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.")
    )


def test_a_traced_or_local_model_runs_on_a_worker_and_one_that_cannot_be_sent_is_named(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    study = toys.study(
        folder, model=["tests.toys:traced", "tests.toys:black_box"], methods=["occlusion"], metrics=["complexity"]
    )
    precompute.run(study, tmp_path / "here.duckdb")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert not precompute.run(study, tmp_path / "there.duckdb", scheduler=cluster.scheduler_address).failures
        with pytest.raises(UserError, match="cannot be sent to workers"):
            precompute.run(
                toys.study(folder, model="tests.toys:locked"),
                tmp_path / "r.duckdb",
                scheduler=cluster.scheduler_address,
            )
    assert scores(tmp_path / "there.duckdb") == [
        pytest.approx(row, abs=1e-5) for row in scores(tmp_path / "here.duckdb")
    ]
