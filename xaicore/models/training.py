"""Training a linear head on a frozen backbone's features."""

import numpy as np
import torch
from torch.nn import functional

from xaicore.catalog import Options
from xaicore.identity.seeds import generator
from xaicore.progress import Progress
from xaicore.records import Head


def _validation_split(labels: np.ndarray, classes: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark that share of each class, rounded to the nearest image, and down from a half."""
    held = np.zeros(len(labels), bool)
    for label in range(classes):
        members = rng.permutation(np.flatnonzero(labels == label))
        held[members[: int(len(members) * share + 0.5 - 1e-9)]] = True
    return held


def train(
    views: list[np.ndarray], labels: np.ndarray, *, classes: int, seed: int, settings: Options, progress: Progress
) -> Head:
    """Train with Adam and early stopping. Each view is N×F, and the first is of the unchanged images."""
    rng = generator("head", seed)
    held = _validation_split(labels, classes, settings["validation"], rng)
    x = torch.from_numpy(np.concatenate([view[~held] for view in views]))
    y = torch.from_numpy(np.tile(labels[~held], len(views)))
    # With too few images to hold any out, the training loss decides when to stop.
    validation_x = torch.from_numpy(views[0][held]) if held.any() else x
    validation_y = torch.from_numpy(labels[held]) if held.any() else y

    features = x.shape[1]
    bound = features**-0.5
    weight = torch.tensor(rng.uniform(-bound, bound, (classes, features)), dtype=torch.float32, requires_grad=True)
    bias = torch.tensor(rng.uniform(-bound, bound, classes), dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], settings["rate"], fused=True)

    def snapshot() -> Head:
        return Head(seed, weight.detach().numpy().copy(), bias.detach().numpy().copy(), train_images=int((~held).sum()))

    best = snapshot()
    best_loss = np.inf
    best_epoch = -1
    for epoch in range(settings["epochs"]):
        progress(f"Training the head of seed {seed}", epoch, settings["epochs"])
        for batch in torch.from_numpy(rng.permutation(len(x))).split(settings["batch"]):
            optimiser.zero_grad()
            functional.cross_entropy(functional.linear(x[batch], weight, bias), y[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            loss = float(functional.cross_entropy(functional.linear(validation_x, weight, bias), validation_y))
        if loss < best_loss:
            best, best_loss, best_epoch = snapshot(), loss, epoch
        elif epoch - best_epoch >= settings["patience"]:
            break
    return best
