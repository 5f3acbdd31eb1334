"""Opening a whole model in one file, from torch.export, TorchScript or ONNX."""

import hashlib
import logging
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from torch import nn
from torch.export.passes import move_to_device_pass

from xaicore.engine.logits import example_shape
from xaicore.errors import UserError, brief
from xaicore.models.onnx_model import Onnx
from xaicore.models.opened import DIGEST_LETTERS, Opened
from xaicore.sizes import Size

_CHECKPOINT_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin")
_ONNX_WEIGHT_ENDINGS = (".data", "_data")
"""An ONNX model may keep its weights in a second file, which has the model's name with one of these added."""

_Format = Literal["export", "torchscript", "checkpoint", "onnx"]


def _digest(files: Sequence[Path]) -> str:
    combined = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()[:DIGEST_LETTERS]


def on_device(program: torch.export.ExportedProgram, device: torch.device) -> nn.Module:
    """Return the program as a module on the device. The program itself is changed.

    Its graph names devices too, which moving the module would leave as they were.
    """
    return move_to_device_pass(program, device).module()


def with_shape(module: nn.Module, code: str) -> Opened:
    """State the bands and the size, as far as they are built into the module. One fixed side is taken for both."""
    _, bands, height, width = example_shape(module)
    side = height or width
    size = Size(height or side, width or side) if side else None
    return Opened(module, size=size, bands=bands, code=code)


def _format_of(path: Path) -> _Format:
    """Tell the format from the file's contents where possible, since .pt is used for all but ONNX."""
    if not zipfile.is_zipfile(path):
        return "checkpoint" if path.suffix.lower() in _CHECKPOINT_SUFFIXES else "onnx"
    with zipfile.ZipFile(path) as archive:
        names = {Path(name).name for name in archive.namelist()}
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "export"
    if "constants.pkl" in names:
        return "torchscript"
    return "checkpoint" if names else "onnx"


def _load(path: Path, device: torch.device) -> nn.Module:
    file_format = _format_of(path)
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        if file_format == "export":
            logging.getLogger("torch.export").setLevel(logging.ERROR)
            return on_device(torch.export.load(file), device)
        if file_format == "torchscript":
            return torch.jit.load(file, map_location="cpu")
        if file_format == "onnx":
            return Onnx(path)
    raise UserError(
        f"{path.name} is a checkpoint, not a whole model. Name its architecture too, as in: "
        f"--model resnet18 --checkpoint {path.name}"
    )


def open_file(path: Path, device: torch.device) -> Opened:
    try:
        module = _load(path, device)
    except UserError:
        raise
    except Exception as error:  # each of three loaders may fail in its own way on anyone's bytes
        raise UserError(
            f"Cannot read {path.name} as a torch.export, TorchScript or ONNX file ({brief(error)})."
        ) from error
    files = [path]
    if isinstance(module, Onnx):
        weight_files = [Path(f"{path}{ending}") for ending in _ONNX_WEIGHT_ENDINGS]
        files += [file for file in weight_files if file.is_file()]
    return with_shape(module, code=_digest(files))
