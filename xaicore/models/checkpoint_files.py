"""Reading weights as tutorials, timm's trainer and Lightning save them. No code from the file is run."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from xaicore.errors import UserError
from xaicore.models.opened import label_names
from xaicore.models.state_dicts import State, ends_with, is_averaged, with_head_renamed

_CLASS_NAME_KEYS = ("class_to_idx", "class_names", "classes")
_HARMLESS_DTYPES = (np.bool_, np.intc, np.long, np.longlong, np.float16, np.float32, np.float64, np.str_)


@dataclass(frozen=True)
class Checkpoint:
    states: dict[str, State]
    """Each state dict in the file, by the key that it lies under. Those with averaged weights come first."""
    arguments: dict[str, Any]
    """The arguments of timm's trainer, if that wrote the file."""
    classes: tuple[str, ...]

    def tensor(self, name: str) -> Tensor | None:
        """Return the first tensor of that name, whatever prefix a wrapper gave it."""
        for state in self.states.values():
            for key, tensor in with_head_renamed(state, name).items():
                if ends_with(key, name):
                    return tensor
        return None


def _harmless_globals() -> list[Any]:
    """List what trainers save beside the weights, and torch's weights-only loader may build.

    A pair is an object and the name that stands for it in a file. Those names differ between versions of Python and
    of numpy.
    """
    allowed: list[Any] = [Namespace, np.ndarray, np.dtype]
    allowed += [type(np.dtype(dtype)) for dtype in _HARMLESS_DTYPES]
    # A path of another system cannot be built as it was saved, so it is read as a pure one.
    paths: dict[str, type] = {"PosixPath": PurePosixPath, "WindowsPath": PureWindowsPath}
    paths |= {kind.__name__: kind for kind in (PurePosixPath, PureWindowsPath, type(Path()))}
    for module in ("pathlib", "pathlib._local"):
        allowed += [(kind, f"{module}.{name}") for name, kind in paths.items()]
    build_scalar = np.float64(0).__reduce__()[0]
    build_array = np.zeros(0).__reduce__()[0]
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
        allowed += [(build_scalar, f"{module}.scalar"), (build_array, f"{module}._reconstruct")]
    return allowed


def load(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_harmless_globals()):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(
            f"{path} is damaged or holds more than weights, and loading that could run code. Save it with "
            "torch.save(model.state_dict(), file). An ONNX, TorchScript or torch.export file goes after --model."
        ) from error


def _is_state(value: object) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(isinstance(key, str) and isinstance(entry, Tensor) for key, entry in value.items())


def _trainer_arguments(saved: dict) -> dict[str, Any]:
    is_from_timm = "arch" in saved and isinstance(saved.get("args"), Namespace)
    return vars(saved["args"]) if is_from_timm else {}


def _class_names(saved: dict) -> tuple[str, ...]:
    for key in _CLASS_NAME_KEYS:
        if key in saved:
            return label_names(saved[key])
    return ()


def states_in(saved: Any) -> dict[str, State]:
    """Return each state dict by the key that it lies under, which is empty if the file is that one state dict."""
    if _is_state(saved):
        return {"": saved}
    entries = saved.items() if isinstance(saved, dict) else ()
    return {str(key): value for key, value in entries if _is_state(value)}


def read(path: Path) -> Checkpoint:
    """Read a file that is a state dict, or a dict with one or more of them among its values."""
    if not path.is_file():
        raise UserError(f"The checkpoint {path} does not exist, or is not a file.")
    saved = load(path)
    states = states_in(saved)
    if not states:
        raise UserError(f"{path} holds no state dict. Save it with torch.save(model.state_dict(), file).")
    averaged_first = sorted(states, key=is_averaged, reverse=True)
    beside_weights = {} if _is_state(saved) else saved
    return Checkpoint(
        states={key: states[key] for key in averaged_first},
        arguments=_trainer_arguments(beside_weights),
        classes=_class_names(beside_weights),
    )
