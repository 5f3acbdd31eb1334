"""An ONNX file, run by onnxruntime, as a torch module."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xaicore.errors import UserError
from xaicore.models.extras import import_extra
from xaicore.sizes import SIDES

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")
_LOG_ERRORS_ONLY = 3


def _start_session(path: Path) -> Any:
    runtime = import_extra("onnxruntime", needed_by="An ONNX file")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = _LOG_ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores between calls
    providers = [name for name in _PROVIDERS if name in runtime.get_available_providers()]
    return runtime.InferenceSession(path, options, providers)


def _has_bands_last(first: int | None, second: int | None, last: int | None) -> bool:
    """Say whether an image's axes are height, width and bands, as from Keras. None is an axis of any length."""
    if last is None or second == last:
        return False
    if first == second:
        return True
    too_short_for_a_side = last < SIDES[0]
    return too_short_for_a_side and (not first or last < first)


class Onnx(nn.Module):
    """The model is a black box: it has no layers, weights or gradients."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.session = _start_session(path)
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _INPUT_TYPES:
            taken = "; ".join(f"{each.type} {each.shape}" for each in inputs)
            raise UserError(f"{path.name} must take one batch of images as floats, and takes: {taken}.")
        self.input = inputs[0]
        shape = [length if isinstance(length, int) else None for length in self.input.shape]
        self.bands_last = _has_bands_last(*shape[1:])
        if self.bands_last:
            batch, height, width, bands = shape
            shape = [batch, bands, height, width]
        self.example_shape = shape
        """N×C×H×W, with None for an axis of any length."""

    def forward(self, x: Tensor) -> Tensor:
        images = x.permute(0, 2, 3, 1) if self.bands_last else x
        array = np.ascontiguousarray(images.detach().cpu().numpy(), _INPUT_TYPES[self.input.type])
        results = self.session.run(None, {self.input.name: array})
        names = [output.name for output in self.session.get_outputs()]
        by_name = dict(zip(names, results, strict=True))
        float_results = [result for result in results if result.dtype.kind == "f"]
        logits = by_name.get("logits", float_results[0])
        return torch.from_numpy(logits).to(x)
