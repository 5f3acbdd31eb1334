"""Real processes, killed and interrupted."""

import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w
from distributed import Client, LocalCluster

import precompute
from tests import toys
from xaicore import UserError
from xaicore.store.reader import Results

ROOT = Path(__file__).parents[2]
EXTENT = {"images": 18, "costly_images": 6}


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
