"""What the settings of every method and metric have in common."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from xaicore.errors import UserError, unknown

Options = Mapping[str, Any]
"""Settings as a study file or a results file holds them."""


class TypedSettings(BaseModel):
    """Each field's default is its value under `standard`."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, owner: str, given: Options) -> dict[str, Any]:
        """Validate the settings of a method or metric, and return them with the defaults filled in."""
        try:
            return cls(**given).model_dump(exclude_none=True)
        except ValidationError as errors:
            error = errors.errors()[0]
        if not error["loc"]:  # a rule that spans several settings
            raise UserError(f"{owner}: {error['ctx']['error']}")
        setting = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise unknown(f"setting of {owner}", setting, cls.model_fields)
        wanted = error["msg"].removeprefix("Input ").replace("a valid integer", "a whole number")
        raise UserError(f"{owner}.{setting} {wanted}, not {error['input']!r}.")
