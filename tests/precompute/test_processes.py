"""Real processes, killed and interrupted."""

import random
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import tomli_w
from distributed import Client, LocalCluster

import precompute
from precompute import commands
from tests import switches, toys
from xaicore import UserError
from xaicore.store.reader import Results

ROOT = Path(__file__).parents[2]
EXTENT = {"images": 18, "costly_images": 6}
AUDIT_TABLES = ("audited_classes", "audit_cues", "carriers", "checks", "audit_outcomes", "audit_findings")
LIME = commands.LimeOptions(only=["red"], segmenters=["slic"], images=2)
_KILLED_AFTER_A_CLASS = """
import os, signal
from precompute import cli
from xaicore.store.writer import Writer

def add_or_die(self, *audit, add=Writer.add_audit, done=[]):
    if done:  # the second class has its maps and images by now, and not its findings
        os.kill(os.getpid(), signal.SIGKILL)
    done.append(add(self, *audit))

Writer.add_audit = add_or_die
cli.main()
"""


def scores(path):
    with Results(path) as results:
        return results.rows("SELECT * FROM file.scores ORDER BY ALL")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    home = tmp_path_factory.mktemp("undisturbed")
    study = toys.study(toys.write_folder(home / "squares"), **EXTENT, metrics=())
    (home / "study.toml").write_text(tomli_w.dumps({"data": "squares", "model": study.model, **EXTENT, **toys.FAST}))
    precompute.run(study, home / "r.duckdb")
    return home / "study.toml", [pytest.approx(row, abs=1e-6) for row in scores(home / "r.duckdb")]


def command(study, results):
    return [sys.executable, "-m", "precompute", "run", study, "--results", results]


def test_a_run_killed_at_random_moments_ends_with_the_same_scores(undisturbed, tmp_path):
    study, expected = undisturbed
    rng, file, left = random.Random(0), tmp_path / "r.duckdb", []
    for blow in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(
            command(study, file), cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as run:
            left.append(next(line for line in run.stdout if "to compute" in line))
            log, sizes = Path(f"{file}.work.wal"), set()
            writes = rng.randint(6, 12)
            while len(sizes) < writes and run.poll() is None:
                time.sleep(rng.uniform(0, 0.02))
                with suppress(FileNotFoundError):
                    sizes.add(log.stat().st_size)
            run.send_signal(blow)
            assert "Traceback" not in run.stdout.read()
        assert run.returncode == (130 if blow == signal.SIGINT else -9)
        assert len(scores(file)) < len(expected)
    assert len(set(left)) == 3, "each run starts from more finished cells"
    precompute.run(precompute.Study.from_toml(study), file)
    assert scores(file) == expected
    assert list(tmp_path.iterdir()) == [file]


def test_two_workers_of_which_one_dies_end_with_the_same_scores(undisturbed, tmp_path, monkeypatch):
    study, expected = undisturbed
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host", "127.0.0.1"]
        workers = [subprocess.Popen([*worker, "--nthreads", "1", "--no-nanny", "--no-dashboard"]) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)

            def kill_one(what, done, total):
                if what == "Scoring" and done > total / 4:
                    workers[0].kill()

            outcome = precompute.run(
                precompute.Study.from_toml(study),
                tmp_path / "r.duckdb",
                scheduler=cluster.scheduler_address,
                progress=kill_one,
            )
            assert (workers[0].wait(), workers[1].poll(), outcome.passes) == (-9, None, 0)
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert scores(tmp_path / "r.duckdb") == expected


def test_a_bad_scheduler_address_is_named(undisturbed, tmp_path):
    with pytest.raises(UserError, match="No Dask scheduler"):
        precompute.run(precompute.Study.from_toml(undisturbed[0]), tmp_path / "r.duckdb", scheduler="nonsense://")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    home = tmp_path_factory.mktemp("audited")
    study = precompute.Study(toys.write_tagged(home / "ward", each=24), "tests.toys:cheating")
    precompute.audit(study, home / "r.duckdb")
    commands.lime(study, home / "r.duckdb", LIME)
    return study, home / "r.duckdb"


def stored(path, *tables):
    with Results(path) as results:
        found = {table: results.rows(f"SELECT * FROM file.{table} ORDER BY ALL") for table in tables}
        assert all(found.values())
        return found | {"maps": results.rows("SELECT * EXCLUDE seconds FROM file.explanations ORDER BY ALL")}


def test_an_audit_killed_after_each_class_ends_with_the_same_findings(audited, tmp_path):
    (study, expected), file, plans = audited, tmp_path / "r.duckdb", []
    arguments = ["audit", "--data", *study.data, "--model", *study.model, "--results", file]
    for _ in range(2):
        line = [sys.executable, "-c", _KILLED_AFTER_A_CLASS, *arguments]
        ended = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=False)
        plans.append((ended.returncode, re.search(r"(\d) of 3 classes to do", ended.stdout)[1]))
    assert plans == [(-9, "3"), (-9, "2")]
    assert precompute.audit(study, file).classes == 1
    assert stored(file, *AUDIT_TABLES) == stored(expected, *AUDIT_TABLES)


def test_the_audit_and_lime_give_the_same_on_workers(audited, tmp_path, monkeypatch):
    (study, expected), file = audited, tmp_path / "r.duckdb"
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("XAIBENCH_CACHE", str(tmp_path / "cache"))
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert precompute.audit(study, file, scheduler=cluster.scheduler_address).classes == 3
        assert commands.lime(study, file, LIME, scheduler=cluster.scheduler_address).passes == 0
        assert stored(file, *AUDIT_TABLES, "lime") == stored(expected, *AUDIT_TABLES, "lime")
        monkeypatch.setattr(switches, "BEHAVIOUR", "cheats")
        with pytest.raises(UserError, match="answers differently on a worker"):
            precompute.audit(replace(study, model="tests.switchable:build"), file, scheduler=cluster.scheduler_address)
