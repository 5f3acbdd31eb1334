"""The two ways to train a model on pairs of images: its last layer alone, and the whole network."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from xaicore.progress import Watch
from xaicore.repair.pool import Pool

PAIRS_A_STEP = 16
_IMAGES_A_PASS = 32
_PAIRING = 0.1
"""The weight of the squared difference between the logits of an image's two versions."""
_DECAY = 0.01
_STIFFNESS = 2e-4
"""How firmly the last layer is held to its old weights. More would keep a part of the shortcut."""
_LAST_LAYER_STEPS = 60


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    """``logits`` is pairs × 2 × classes. Both versions must get the class, and get it alike."""
    shift = logits[:, 0] - logits[:, 1]
    shift = shift - shift.mean(dim=1, keepdim=True)
    return (
        functional.cross_entropy(logits.flatten(0, 1), labels.repeat_interleave(2)) + _PAIRING * shift.square().mean()
    )


def _device(module: nn.Module) -> torch.device:
    return next(module.parameters()).device


def _of_pairs(module: nn.Module, inputs: Tensor) -> Tensor:
    return module(inputs.flatten(0, 1).to(_device(module), torch.float32)).unflatten(0, (-1, 2))


@torch.no_grad()
def logits_of(module: nn.Module, pool: Pool, watch: Watch) -> Tensor:
    module.eval()
    parts = []
    for inputs in pool.inputs.split(_IMAGES_A_PASS // 2):
        watch()
        parts.append(_of_pairs(module, inputs).cpu())
    return torch.cat(parts)


def _last_layer(module: nn.Module, pool: Pool) -> nn.Module | None:
    """Return the layer whose outputs are the logits, if there is one."""
    ran: list[tuple[nn.Module, Tensor]] = []
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    hooks = [layer.register_forward_hook(lambda layer, _, output: ran.append((layer, output))) for layer in layers]
    with torch.no_grad():
        logits = _of_pairs(module.eval(), pool.inputs[:1])[0]
    for hook in hooks:
        hook.remove()
    if not ran or ran[-1][1].numel() != logits.numel():
        return None
    layer, output = ran[-1]
    return layer if torch.allclose(output.reshape(logits.shape).softmax(1), logits.softmax(1), atol=1e-4) else None


def fit_last_layer(module: nn.Module, pool: Pool, watch: Watch) -> bool:
    """Fit it on the features that it gets, as in DFR (Kirichenko et al. 2023). Return whether there is such a layer."""
    layer = _last_layer(module, pool)
    if layer is None:
        return False
    seen: list[Tensor] = []
    with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        logits_of(module, pool, watch)
    features, labels = torch.cat(seen), pool.labels.to(_device(module))
    weights = list(layer.requires_grad_().parameters())
    optimiser = torch.optim.LBFGS(weights, max_iter=_LAST_LAYER_STEPS, line_search_fn="strong_wolfe")
    before = [each.detach().clone() for each in weights]
    stiffness = _STIFFNESS * features.square().mean()

    def step() -> Tensor:
        optimiser.zero_grad()
        drift = sum((now - then).square().sum() for now, then in zip(weights, before, strict=True))
        loss = _loss(layer(features).reshape(len(labels), 2, -1), labels) + stiffness * drift
        loss.backward()
        return loss

    optimiser.step(step)
    return True


class WholeNetwork:
    """One cycle of AdamW. Its state can be saved after any step, and each step's images depend only on its number."""

    def __init__(self, module: nn.Module, pool: Pool, rate: float, steps: int) -> None:
        self._module = module.requires_grad_()
        self._pool = pool
        self._optimiser = torch.optim.AdamW(
            module.parameters(), weight_decay=_DECAY, fused=_device(module).type != "mps"
        )
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(self._optimiser, rate, total_steps=steps, pct_start=0.15)
        self._parts: list[Any] = [module, self._optimiser, self._schedule]
        shuffler = torch.Generator().manual_seed(0)
        rounds = steps * PAIRS_A_STEP // len(pool.labels) + 1
        order = torch.cat([torch.randperm(len(pool.labels), generator=shuffler) for _ in range(rounds)])
        self._batches = order.split(PAIRS_A_STEP)[:steps]

    def state(self) -> list[Any]:
        return [part.state_dict() for part in self._parts]

    def resume(self, state: list[Any]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)

    def steps(self) -> Iterator[int]:
        """Train, and give the number of steps that are done after each."""
        for batch in self._batches[self._schedule.last_epoch :]:
            self._module.eval()  # dropout would make an image's two versions differ by chance
            for layer in batch_norms(self._module):
                layer.train()
            self._optimiser.zero_grad()
            logits = _of_pairs(self._module, self._pool.inputs[batch])
            _loss(logits, self._pool.labels[batch].to(logits.device)).backward()
            self._optimiser.step()
            self._schedule.step()
            yield self._schedule.last_epoch


def batch_norms(module: nn.Module) -> list[nn.Module]:
    return [layer for layer in module.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
