"""Writing a model's new weights in the form of the file that it came from. No file is ever replaced."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import safetensors.torch
import torch
from torch import nn

from xaicore.errors import UserError, brief
from xaicore.models import checkpoint_files, checkpoints, huggingface, naming
from xaicore.models.origins import Origin
from xaicore.models.state_dicts import State


def _is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def _checkpoint(origin: Origin) -> Path | None:
    return origin.folder / Path(origin.options.checkpoint).expanduser() if origin.options.checkpoint else None


def _saved_name(origin: Origin) -> str | None:
    """Return the folder or the name on the hub, if the model comes from one."""
    if not isinstance(origin.source, str):
        return None
    path = naming.path_of(origin.source, origin.folder)
    if path and path.is_dir():
        return str(path)
    return origin.source if origin.source.startswith(huggingface.HUB) else None


def writes_a_folder(origin: Origin, out: Path) -> bool:
    return not out.suffix and not origin.options.checkpoint and _saved_name(origin) is not None


def check_writable(origin: Origin, out: Path) -> None:
    """Refuse a model that cannot be trained and written back, before any work is done."""
    source = origin.source
    if naming.is_pretrained(source, origin.options):
        raise UserError(f"A repair trains your own model further. Give the weights of your {source} with --checkpoint.")
    path = naming.path_of(source, origin.folder) if isinstance(source, str) else None
    if (path and path.is_file()) or isinstance(source, torch.export.ExportedProgram):
        raise UserError(
            "An ONNX, TorchScript or torch.export model is a finished graph, which cannot be trained and written back. "
            "Repair the torch model that it was exported from, with --model and --checkpoint, and export that again."
        )
    checkpoint = _checkpoint(origin)
    if checkpoint and _is_safetensors(out) and list(checkpoint_files.read(checkpoint).states) != [""]:
        raise UserError(f"{checkpoint.name} holds more than a .safetensors file can. End --out in {checkpoint.suffix}.")


def _in_its_form(checkpoint: Path, weights: State) -> Any:
    """Return all that the file holds, with the new weights wherever it has the model, in its own names and types."""
    saved = checkpoint_files.load(checkpoint)
    states = checkpoint_files.states_in(saved)
    for name, state, key in checkpoints.places(states, weights):
        states[state][key] = weights[name].to(states[state][key].dtype)
    return saved


def _write_folder(name: str, module: nn.Module, folder: Path) -> None:
    folder.mkdir()
    if hasattr(module, "save_pretrained"):
        module.save_pretrained(folder)  # type: ignore[operator]
    else:
        safetensors.torch.save_file(_weights(module), folder / "model.safetensors")
    for file in huggingface.folder_of(name).glob("*config.json"):
        shutil.copyfile(file, folder / file.name)


def _weights(module: nn.Module) -> State:
    return {
        name: values.cpu().clone(memory_format=torch.contiguous_format) for name, values in module.state_dict().items()
    }


def _write_file(checkpoint: Path | None, module: nn.Module, file: Path) -> None:
    saved = _in_its_form(checkpoint, _weights(module)) if checkpoint else _weights(module)
    if not _is_safetensors(file):
        torch.save(saved, file)
        return
    metadata = None
    if checkpoint and _is_safetensors(checkpoint):
        with safetensors.safe_open(checkpoint, "pt") as opened:
            metadata = opened.metadata()
    safetensors.torch.save_file({name: values.clone() for name, values in saved.items()}, file, metadata)


def write(origin: Origin, module: nn.Module, out: Path) -> None:
    """``module`` is the user's own, with the new weights. Nothing appears at ``out`` until it is whole."""
    try:
        with TemporaryDirectory(dir=out.parent, prefix=".repair-") as scratch:
            whole = Path(scratch, out.name)
            saved_name = _saved_name(origin)
            if saved_name and writes_a_folder(origin, out):
                _write_folder(saved_name, module, whole)
            else:
                _write_file(_checkpoint(origin), module, whole)
            if out.exists():
                raise UserError(f"{out} has appeared meanwhile, and is left as it is. Give --out another name.")
            whole.rename(out)
    except (OSError, RuntimeError) as error:
        raise UserError(f"Cannot write {out} ({brief(error)}).") from error
