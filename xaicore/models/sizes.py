"""Image sizes that a model takes, and sees whole."""

from collections.abc import Callable
from contextlib import suppress

from xaicore.engine.layers import Layout, layout
from xaicore.errors import UserError
from xaicore.models.model import Model
from xaicore.models.opened import WrongSize
from xaicore.sizes import SIDES, Size

Build = Callable[[Size | None], Model]
"""It loads the model for a size, or for its own if none is given."""


def fitted(build: Build, size: Size | None, chosen: bool) -> Model:
    """Return the model at ``size`` or, if its patches would leave pixels over, at the next size that they fill.

    A size that the user has not ``chosen`` gives way to the model's own, if the model does not take it.
    """
    try:
        model = build(size)
    except WrongSize as error:
        if size is None or error.usual in (None, size):
            raise
        model = _after_refusal(build, size, chosen, error)
    patch = _layout(model).drops
    if not patch:
        return model
    filled = _filled_by_patches(build, model.preprocessor.size, patch)
    if filled is None:
        raise UserError(f"{model.name} cuts images into patches of {patch} pixels. Give a multiple with --size.")
    return filled


def _after_refusal(build: Build, size: Size, chosen: bool, refusal: WrongSize) -> Model:
    try:
        usual = build(refusal.usual)
    except UserError:
        raise refusal from None
    patch = _layout(usual).patch
    if patch and any(side % patch for side in size):
        filled = _filled_by_patches(build, size, patch)
        if filled:
            return filled
    if chosen:
        own = usual.preprocessor.size
        raise UserError(
            f"{usual.name} does not take images of {size} pixels. It takes {own}: "
            f"leave out --size, or give --size {own.option}."
        ) from refusal
    return usual


def _layout(model: Model) -> Layout:
    return layout(model.backbone, model.trial_input())


def _filled_by_patches(build: Build, size: Size, patch: int) -> Model | None:
    """Try the larger size first. Weights for a fixed number of patches fit the smaller one only."""
    larger = Size(*(side + -side % patch for side in size))
    smaller = Size(*(side - side % patch for side in size))
    for whole in (larger, smaller):
        if max(whole) <= SIDES[-1]:
            with suppress(UserError):
                return build(whole)
    return None
