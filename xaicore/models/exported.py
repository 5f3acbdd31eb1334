"""A whole model in one file: from torch.export, TorchScript or ONNX."""

import hashlib
import logging
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass

from xaicore.engine.logits import example_shape
from xaicore.errors import UserError, brief
from xaicore.models.opened import Opened, extra
from xaicore.sizes import SIDES, Size

_ONNX_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}


def _has_bands_last(first: int | None, second: int | None, last: int | None) -> bool:
    """Say whether an image's axes are height, width and bands, as from Keras. None is an axis of any length."""
    if last is None or second == last:
        return False
    return first == second or last < min(SIDES[0], first or SIDES[0])


class Onnx(nn.Module):
    """A black box: it has no layers, weights or gradients."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        runtime = extra("onnxruntime", "An ONNX file")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores between calls
        providers = [
            name
            for name in ("CUDAExecutionProvider", "CPUExecutionProvider")
            if name in runtime.get_available_providers()
        ]
        self.session = runtime.InferenceSession(path, options, providers)
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _ONNX_TYPES:
            taken = "; ".join(f"{each.type} {each.shape}" for each in inputs)
            raise UserError(f"{path.name} must take one batch of images as floats, and takes: {taken}.")
        self.input, shape = inputs[0], [side if isinstance(side, int) else None for side in inputs[0].shape]
        self.bands_last = _has_bands_last(*shape[1:])
        self.example_shape = [shape[axis] for axis in ((0, 3, 1, 2) if self.bands_last else range(4))]

    def forward(self, x: Tensor) -> Tensor:
        values = (x.permute(0, 2, 3, 1) if self.bands_last else x).detach().cpu().numpy()
        given = {self.input.name: np.ascontiguousarray(values, _ONNX_TYPES[self.input.type])}
        outputs = dict(
            zip((each.name for each in self.session.get_outputs()), self.session.run(None, given), strict=True)
        )
        floats = [values for values in outputs.values() if values.dtype.kind == "f"]
        return torch.from_numpy(outputs.get("logits", floats[0])).to(x)


def _digest(files: Sequence[Path]) -> str:
    summed = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            summed.update(hashlib.file_digest(file, "sha256").digest())
    return summed.hexdigest()[:16]


def on_device(program: torch.export.ExportedProgram, device: torch.device) -> nn.Module:
    """Its graph names devices too, which moving the module would leave as they were. The program is changed."""
    return move_to_device_pass(program, device).module()


def with_shape(module: nn.Module, code: str) -> Opened:
    """State the bands and the size, as far as they are built into the module."""
    _, bands, height, width = example_shape(module)
    side = height or width
    size = Size(height or side, width or side) if side else None
    return Opened(module, size=size, bands=bands, code=code)


def open_file(path: Path, device: torch.device) -> Opened:
    """The kind is taken from its contents, since .pt is used for all but ONNX."""
    files = [path]
    module: nn.Module
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = {Path(name).name for name in archive.namelist()}
        else:
            names = {"data.pkl"} if path.suffix.lower() in (".safetensors", ".pt", ".pth", ".ckpt", ".bin") else set()
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            if names & {"archive_format", "serialized_exported_program.json"}:
                logging.getLogger("torch.export").setLevel(logging.ERROR)
                module = on_device(torch.export.load(file), device)
            elif "constants.pkl" in names:
                module = torch.jit.load(file, map_location="cpu")
            elif names:
                raise UserError(
                    f"{path.name} is a checkpoint, not a whole model. Name its architecture too, as in: "
                    f"--model resnet18 --checkpoint {path.name}"
                )
            else:
                module = Onnx(path)
                files += [beside for end in (".data", "_data") if (beside := Path(f"{path}{end}")).is_file()]
    except UserError:
        raise
    except Exception as error:  # three loaders, on anyone's bytes
        raise UserError(
            f"Cannot read {path.name} as a torch.export, TorchScript or ONNX file ({brief(error)})."
        ) from error
    return with_shape(module, _digest(files))
