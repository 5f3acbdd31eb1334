"""Functions that the user names as ``package.module:function``. A results file never gets here."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from xaicore.errors import UserError, brief, unknown


def load_function(name: str) -> Callable[..., Any]:
    module_name, _, function = name.partition(":")
    if str(Path.cwd()) not in sys.path:  # an installed command, unlike python itself, does not look here
        sys.path.append(str(Path.cwd()))
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UserError(
            f"Cannot import {module_name} ({brief(error)}). It must be installed or lie in the current "
            "folder, and is named without '.py'."
        ) from error
    if not callable(found := getattr(module, function, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module_name]
        raise unknown(f"function in {module_name}", function, own)
    return found
