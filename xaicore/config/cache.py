"""The folder for what can be worked out again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    folder = os.environ.get("XAIBENCH_CACHE") or platformdirs.user_cache_path("xaibench")
    return Path(folder).expanduser()
