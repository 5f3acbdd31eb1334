import os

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
