"""Methods and metrics that do to a model what their authors did not mean for anyone else."""

import torch
from captum.attr import LRP
from torch import nn

from tests import switches


def trains(model, x, target):
    model.train()
    model(torch.stack([5 * x, x + 3]))
    return x.sum(dim=0)


def leaves_a_hook(model, x, target):
    convolution = next(module for module in model.modules() if isinstance(module, nn.Conv2d))
    convolution.register_forward_hook(lambda module, given, output: output.flip(-1) * 2)
    return x.sum(dim=0)


def changes_weights(model, x, target):
    for weights in model.parameters():
        weights.data.mul_(-2)
    return x.sum(dim=0)


def changes_torch(model, x, target):
    """Only the gradients change, which no answer shows."""
    nn.Softplus.forward = lambda self, values: values + (nn.functional.softplus(values, self.beta) - values).detach()
    nn.modules.module.register_module_forward_hook(lambda module, given, output: output * 2)
    torch.set_default_dtype(torch.float64)
    return x.sum(dim=0)


def metric_that_trains(model, x, target, heatmap):
    return float(trains(model, x, target).mean())


def flips_a_flag(model, x, target):
    switches.BEHAVIOUR = "always blue"
    return x.sum(dim=0)


def lrp(model, x, target):
    return LRP(model).attribute(x[None], target=target)[0]


def own_classes(model, x, target):
    """Fails on any layer of ours, and on weights that are not laid out as torch makes them."""
    assert not [type(module) for module in model.modules() if type(module).__module__.startswith("xaicore")]
    assert all(weights.is_contiguous() for weights in model.parameters())
    x = x[None].requires_grad_()
    return torch.autograd.grad(model(x)[0, target], x)[0][0].abs()
