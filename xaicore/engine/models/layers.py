"""Finding the last layer that still knows where things are in the image."""

from collections import Counter
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from xaicore.engine.backbone import Backbone
from xaicore.errors import NotApplicable, unknown

# A transformer's last block gives a zero map, since only its class token is read; its input does not.
_BEFORE_ATTENTION = ("norm1", "ln_1", "layernorm_before")
OWN_PREFIX = "model."


def as_grid(output: Tensor, shape: tuple[int, int]) -> Tensor | None:
    """channels×h×w from one image's activations, with channels first, last, or as tokens."""
    values, aspect = output[0], shape[0] / shape[1]
    if values.ndim == 2:
        columns = int((len(values) / aspect) ** 0.5 + 1e-6)
        rows = round(columns * aspect)
        if not 1 < rows * columns <= len(values):
            return None
        return values[-rows * columns :].T.reshape(-1, rows, columns)  # class tokens come first
    if values.ndim != 3:
        return None

    def fits(rows: int, columns: int) -> bool:
        return abs(rows - columns * aspect) <= 1 + aspect and rows <= 2 * shape[0]

    if not fits(*values.shape[1:]) and fits(*values.shape[:2]) and values.shape[2] > values.shape[1] > 1:
        values = values.permute(2, 0, 1)
    return values if values[0].numel() > 1 else None


def _trace(backbone: Backbone, x: Tensor) -> list[tuple[str, bool, tuple[int, ...]]]:
    """Each module that runs once and gives a grid, in finishing order: its name, whether it suits, and the grid."""
    calls: Counter[str] = Counter()
    grids: list[tuple[str, int, tuple[int, ...]]] = []
    take_tokens: set[str] = set()
    learned = False

    def note(name: str, module: nn.Module, inputs: tuple[object, ...], output: object) -> None:
        nonlocal learned
        calls[name] += 1
        learned = learned or next(module.parameters(), None) is not None
        if inputs and isinstance(inputs[0], Tensor) and inputs[0].ndim == 3:
            take_tokens.add(f"{name}.")
        if learned and isinstance(output, Tensor) and output.ndim in (3, 4):
            grid = as_grid(output, (x.shape[1], x.shape[2]))
            grids.extend([] if grid is None else [(name, output.ndim, tuple(grid.shape[1:]))])

    def suits(name: str, dimensions: int) -> bool:
        # Within a module that works on tokens, four dimensions are attention's heads, not the image's sides.
        return name.endswith(_BEFORE_ATTENTION) or (dimensions == 4 and not name.startswith(tuple(take_tokens)))

    with backbone.working(1), torch.no_grad(), ExitStack() as hooks:
        for name, module in backbone.module.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):  # takes no hooks
                hooks.enter_context(module.register_forward_hook(partial(note, name)))
        backbone.module(x[None].clone())
    return [(name, suits(name, dimensions), grid) for name, dimensions, grid in grids if calls[name] == 1]


def spatial_layer(backbone: Backbone, x: Tensor) -> tuple[str, tuple[int, ...]]:
    """Its name and its grid."""
    if "spatial" not in backbone.memo:
        backbone.memo["spatial"] = _trace(backbone, x)
    traced = backbone.memo["spatial"]
    if backbone.layer:
        named = {name.removeprefix(OWN_PREFIX): (name, grid) for name, _, grid in traced}
        if backbone.layer not in named:
            raise unknown("spatial layer", backbone.layer, list(named)[-30:])
        return named[backbone.layer]
    for name, suits, grid in reversed(traced):
        if suits:
            return name, grid
    raise NotApplicable(
        "No layer of the model was found that keeps the image's layout. If it has one, name it with --layer."
    )
