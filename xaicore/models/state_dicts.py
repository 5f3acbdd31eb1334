"""The names of the tensors in a state dict, and the ways in which training code changes them."""

import re

from torch import Tensor

State = dict[str, Tensor]

_AVERAGED = re.compile(r"(^|[._])(ema|swa|averaged)([._]|$)")


def is_averaged(name: str) -> bool:
    """Say whether a key or a prefix marks weights that were averaged over training, as in ``state_dict_ema``."""
    return _AVERAGED.search(name) is not None


def ends_with(key: str, name: str) -> bool:
    """Say whether the key is that dotted name, with or without a wrapper's prefix."""
    return key == name or key.endswith(f".{name}")


def with_head_renamed(state: State, weight_name: str) -> State:
    """Move the head's only layer to where the architecture has it, or return ``state`` itself if there is no need.

    Tutorials put a dropout before the last layer, or take one away, which turns ``fc.weight`` into ``fc.1.weight``.
    ``weight_name`` is what the architecture calls that layer's weight.
    """
    if any(ends_with(key, weight_name) for key in state):
        return state
    head, _, _ = weight_name.partition(".")
    pattern = re.compile(rf"(?P<start>^|\.){re.escape(head)}(?P<sublayer>\.\w+)?\.(?P<kind>weight|bias)$")
    sublayers = {match["sublayer"] for match in map(pattern.search, state) if match}
    if len(sublayers) != 1:
        return state
    layer = weight_name.removesuffix(".weight")
    return {pattern.sub(rf"\g<start>{layer}.\g<kind>", key): tensor for key, tensor in state.items()}
