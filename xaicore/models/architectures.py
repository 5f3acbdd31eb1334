"""Architectures that the user gives by name, whether they are timm's or torchvision's."""

from collections.abc import Callable
from dataclasses import replace

from xaicore.errors import UserError
from xaicore.models import checkpoints, timm_models, torchvision_models
from xaicore.models.checkpoint_files import Checkpoint
from xaicore.models.opened import Opened
from xaicore.models.timm_models import pretrained, stated_by_timm, timm_name
from xaicore.models.torchvision_models import stated_by_torchvision
from xaicore.sizes import Size

__all__ = ["check_name", "for_checkpoint", "pretrained", "stated_by_timm", "stated_by_torchvision", "timm_name"]

_Builder = Callable[[str, Checkpoint, Size | None], Opened]


def check_name(name: str, checkpoint: bool) -> None:
    """Refuse a name that is not known. One that only torchvision has is taken only with a checkpoint."""
    if checkpoint and torchvision_models.has(name):
        return
    timm_name(name)


def _builders(name: str) -> list[_Builder]:
    if not torchvision_models.has(name):
        return [timm_models.build_for]
    if not timm_models.has(name):
        return [torchvision_models.build_for]
    return [timm_models.build_for, torchvision_models.build_for]


def for_checkpoint(name: str, checkpoint: Checkpoint, size: Size | None) -> Opened:
    """Build the named architecture, and load the checkpoint into it.

    Many names are in both libraries, with other names for the layers, so each library's version is tried in turn.
    """
    errors = []
    for build in _builders(name):
        try:
            opened = build(name, checkpoint, size)
            notes = checkpoints.load_into(opened.module, checkpoint, name)
        except UserError as error:
            errors.append(error)
        else:
            return replace(opened, classes=checkpoint.classes, known=True, notes=notes)
    raise errors[0]
