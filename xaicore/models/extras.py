"""Importing the optional packages that only some kinds of model need."""

from importlib import import_module
from typing import Any

from xaicore.errors import UserError


def import_extra(package: str, needed_by: str) -> Any:
    """Return the package, or tell the user what needs it and how to install it."""
    try:
        return import_module(package)
    except ImportError as error:
        raise UserError(f"{needed_by} needs {package}. Install it with: pip install {package}") from error
