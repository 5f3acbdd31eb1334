"""Finding a model's weights within a checkpoint, and loading them if they fit exactly."""

from collections.abc import Iterator
from typing import NamedTuple

from torch import nn

from xaicore.errors import UserError, some
from xaicore.models.checkpoint_files import Checkpoint, read
from xaicore.models.state_dicts import State, ends_with, is_averaged, with_head_renamed

__all__ = ["load_into", "places", "read"]

_USUAL_LOCATIONS = ("state_dict", "model_state_dict", "model")
_COMPILED_PREFIX = "_orig_mod."
"""``torch.compile`` puts this into the names of a model's tensors."""
_MOST_KEYS_LISTED = 3


class _Candidate(NamedTuple):
    """A set of tensors in a checkpoint that may be the model's."""

    location: str
    """The key of its state dict, and the prefix that a wrapper gave its names."""
    tensors: State
    """Its tensors, without that prefix."""
    others: State
    """The tensors of the same state dict that belong to no candidate."""
    places: dict[str, tuple[str, str]]
    """Where each of its tensors lies in the file: the key of the state dict, and its own key in that."""


def _last_weight(wanted: State) -> str:
    weights = [key for key in wanted if key.endswith(".weight")]
    return weights[-1] if weights else ""


def _prefixes(state: State, wanted: State) -> list[str]:
    """Return the prefixes under which the state has the model's first tensor and last weight, averaged ones first."""
    first = next(iter(wanted), "")
    last = _last_weight(wanted)
    with_first = [key.removesuffix(first) for key in state if ends_with(key, first)]
    with_both = [prefix for prefix in with_first if prefix + last in state]
    if with_both:
        return sorted(with_both, key=is_averaged, reverse=True)
    # The nearest match then serves to tell the user what is wrong.
    return [with_first[0] if with_first else ""]


def _plainly_named(saved: State, wanted: State) -> State:
    """Undo what training code does to the names, but for a wrapper's prefix. The order stays."""
    renamed = with_head_renamed(saved, _last_weight(wanted))
    return {key.replace(_COMPILED_PREFIX, ""): tensor for key, tensor in renamed.items()}


def _candidates(states: dict[str, State], wanted: State) -> Iterator[_Candidate]:
    for state_key, saved in states.items():
        state = _plainly_named(saved, wanted)
        prefixes = _prefixes(state, wanted)
        others = {key: tensor for key, tensor in state.items() if not key.startswith(tuple(prefixes))}
        for prefix in prefixes:
            tensors = {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}
            renamed = zip(state, saved, strict=True)
            places = {new.removeprefix(prefix): (state_key, old) for new, old in renamed if new.startswith(prefix)}
            location = f"{state_key}.{prefix}".strip(".")
            yield _Candidate(location=location, tensors=tensors, others=others, places=places)


def _top_module(key: str) -> str:
    return key.partition(".")[0]


def _unexpected_keys(candidate: _Candidate, wanted: State) -> list[str]:
    """Return the saved tensors that would change the answer, but have no place in the model.

    A vector or a number outside the model's modules, such as a loss's class weights or a counter, is not among them.
    """
    modules = {_top_module(key) for key in wanted}
    unexpected = []
    for key, tensor in candidate.tensors.items():
        if key not in wanted and (tensor.ndim > 1 or _top_module(key) in modules):
            unexpected.append(key)
    return unexpected + [key for key, tensor in candidate.others.items() if tensor.ndim > 1]


def _mismatch(candidate: _Candidate, wanted: State) -> str:
    """Say how the candidate differs from the model's own state dict. The text is empty if it fits."""
    saved = candidate.tensors
    missing = [key for key in wanted if key not in saved and not key.endswith("num_batches_tracked")]
    misshapen = [key for key in wanted if key in saved and saved[key].shape != wanted[key].shape]
    problems = {
        "It lacks": missing,
        "The model has no place for": _unexpected_keys(candidate, wanted),
        "The shape differs of": misshapen,
    }
    return " ".join(f"{problem} {some(keys, _MOST_KEYS_LISTED)}." for problem, keys in problems.items() if keys)


def _choose_location(locations: list[str]) -> str:
    """Prefer averaged weights, and then those under a usual key. Refuse to guess between any others."""
    for location in locations:
        if is_averaged(location):
            return location
    for location in _USUAL_LOCATIONS:
        if location in locations:
            return location
    if len(locations) > 1:
        raise UserError(
            f"The checkpoint holds several such models: {some(locations)}. Save the one you mean by itself."
        )
    return locations[0]


def places(states: dict[str, State], wanted: State) -> Iterator[tuple[str, str, str]]:
    """Give the name of each of the model's weights, with the key of a state dict that holds it and its key there.

    Averaged weights count as the model's too. Another network in the file, such as a teacher, does not.
    """
    fitting = [candidate for candidate in _candidates(states, wanted) if not _mismatch(candidate, wanted)]
    has_a_usual_one = any(candidate.location in _USUAL_LOCATIONS for candidate in fitting)
    for candidate in fitting:
        if not has_a_usual_one or candidate.location in _USUAL_LOCATIONS or is_averaged(candidate.location):
            yield from ((name, *place) for name, place in candidate.places.items() if name in wanted)


def load_into(model: nn.Module, checkpoint: Checkpoint, name: str) -> tuple[str, ...]:
    """Load the checkpoint's weights into the model, and return notes on what had to be chosen."""
    wanted = model.state_dict()
    fitting: dict[str, State] = {}
    mismatches = []
    for candidate in _candidates(checkpoint.states, wanted):
        mismatch = _mismatch(candidate, wanted)
        if mismatch:
            mismatches.append(mismatch)
        else:
            fitting[candidate.location] = candidate.tensors
    if not fitting:
        raise UserError(
            f"The checkpoint does not fit {name}. Name the architecture it was trained as, give the --size, or build "
            f"the model in a function and give --model package.module:function. {mismatches[0]}"
        )
    location = _choose_location(list(fitting))
    saved = fitting[location]
    model.load_state_dict({key: saved.get(key, own) for key, own in wanted.items()})

    notes = []
    if len(fitting) > 1:
        notes.append(f"Of the weights in its checkpoint, those under '{location}' are used.")
    head_was_renamed = any(
        with_head_renamed(state, _last_weight(wanted)) is not state for state in checkpoint.states.values()
    )
    if head_was_renamed:
        notes.append("Its last layer is taken alone. If a sigmoid followed it, for several labels, give --multi-label.")
    return tuple(notes)
