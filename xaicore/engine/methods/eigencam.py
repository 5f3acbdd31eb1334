"""Eigen-CAM (Muhammad and Yeasin 2020): the activations' first principal component. It is the same for every class."""

import torch
from torch import Tensor

from xaicore.catalog.methods import LayerSettings
from xaicore.engine.methods.cam import enlarged, layer_terms
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution


def _first_component(samples: Tensor) -> Tensor:
    """Return each of the N×F samples' score on their first principal component.

    scikit-learn's PCA does the same, but takes up to half as long again, and warns if all samples are alike.
    """
    centred = samples - samples.mean(dim=0)
    left_vectors, singular_values, _ = torch.linalg.svd(centred, full_matrices=False)
    return left_vectors[:, 0] * singular_values[0]


def explain(output: TargetOutput, settings: LayerSettings, seed: int) -> Attribution:
    activations = layer_terms(output, settings.layer).activations
    cells = activations.flatten(1).T  # cells×channels
    component = _first_component(cells)
    # Its sign is arbitrary, so it is turned to rise with the strength of the cells' activations.
    if component @ cells.norm(dim=1) < 0:
        component = -component
    return enlarged(component.view(activations.shape[1:]).relu(), output)
