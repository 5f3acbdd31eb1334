"""Importing the functions that a user names as ``package.module:function``. No name from a results file gets here."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from xaicore.errors import UserError, brief, unknown


def source_digest(thing: object) -> str:
    """Return the SHA-256 of the file that defines a function or class, or of no bytes if there is no such file."""
    file = getattr(inspect.getmodule(thing), "__file__", None)
    source = Path(file).read_bytes() if file else b""
    return hashlib.sha256(source).hexdigest()


def load_function(name: str, folder: Path | None = None) -> Callable[..., Any]:
    """Import ``package.module:function`` from what is installed, or from ``folder``, by default the current one."""
    module_name, _, function_name = name.partition(":")
    search_folder = str(folder or Path.cwd())
    if search_folder not in sys.path:  # an installed command, unlike python, does not look there
        sys.path.append(search_folder)
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UserError(
            f"Cannot import {module_name} ({brief(error)}). It must be installed or lie in the current "
            "folder, and is named without '.py'."
        ) from error
    function = getattr(module, function_name, None)
    if not callable(function):
        defined_there = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module_name]
        raise unknown(f"function in {module_name}", function_name, defined_there)
    return function
