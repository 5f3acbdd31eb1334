import os
import sys

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_folders(tmp_path_factory):
    """No test reads or writes the user's datasets or cache. Downloaded weights are shared."""
    from huggingface_hub import constants

    home = tmp_path_factory.mktemp("home")
    os.environ.update(HF_HOME=constants.HF_HOME, XAIBENCH_CACHE=str(home / "cache"), XAIBENCH_DATA=str(home / "data"))


@pytest.fixture
def no_second_opinion(monkeypatch):
    """As on a machine that cannot download it. Marks are found without it, in a fraction of the time."""
    from xaicore.audit import second_opinion
    from xaicore.errors import UserError

    def refuse(device):
        raise UserError("There is no connection.")

    monkeypatch.setattr(second_opinion, "load", refuse)


@pytest.fixture
def analyse(tmp_path):
    """Made-up scores, written to a file and read as the pages read them."""
    from tests import cubes
    from xaicore.store.reader import Results
    from xaicore.verdict import analysis

    def analysed(scores, **more):
        (tmp_path / "r.duckdb").unlink(missing_ok=True)
        with Results(cubes.write(tmp_path / "r.duckdb", cubes.cube(scores), **more)) as results:
            return analysis.analyse(results, results.studies()[0])

    return analysed


@pytest.fixture
def xaibench(tmp_path, monkeypatch, capsys):
    """Gives the exit status, or the message that it ended with, and what was printed."""
    from precompute import cli

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["xaibench", *line.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code or 0, "".join(capsys.readouterr())

    return call
