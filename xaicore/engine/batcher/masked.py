"""Answers for masked copies of images. A copy is made once, whichever questions and networks want it."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from xaicore.engine.backbone import Backbone
from xaicore.engine.batcher.questions import Masked, spans
from xaicore.engine.masks import Shared
from xaicore.engine.network import Network

_Copy = tuple[int, Hashable]
"""The identity of an image's tensor, and the key of a mask."""
_Requests = dict[Masked, list[Hashable]]
"""For each question, the keys of the copies that are made from it."""
_Seconds = dict[Network, float]


@torch.no_grad()
def answer(questions: Sequence[Masked]) -> None:
    """Answer questions that share a backbone, a precision and the shape of their images."""
    started = time.perf_counter()
    spent: _Seconds = defaultdict(float)
    tensors: list[Tensor] = []
    owners: list[tuple[Network, list[_Copy]]] = []
    for network_set, requests in _by_networks(questions).items():
        networks = list(network_set)
        copies = [(id(question.x), key) for question, keys in requests.items() for key in keys]
        tensors += _run_copies(networks, requests, spent)
        owners += [(network, copies) for network in networks]
    arrays = questions[0].network.backbone.fetch(tensors)
    # A GPU works on after the calls return, so the real time is shared out as the calls' times were.
    scale = (time.perf_counter() - started) / sum(spent.values())
    found: dict[Network, dict[_Copy, np.ndarray]] = defaultdict(dict)
    for (network, copies), logits in zip(owners, arrays, strict=True):
        found[network].update(zip(copies, logits, strict=True))
    for question in questions:
        known = found[question.network]
        seconds = scale * spent[question.network] / len(known)
        question.answer = {key: (known[id(question.x), key], seconds) for key in question.wanted}


def _by_networks(questions: Sequence[Masked]) -> dict[frozenset[Network], _Requests]:
    """Group the distinct copies by the set of networks that want them."""
    maker: dict[_Copy, Masked] = {}
    wanted_by: dict[_Copy, set[Network]] = defaultdict(set)
    for question in questions:
        for key in question.wanted:
            maker.setdefault((id(question.x), key), question)
            wanted_by[id(question.x), key].add(question.network)
    groups: dict[frozenset[Network], _Requests] = defaultdict(lambda: defaultdict(list))
    for copy, question in maker.items():
        groups[frozenset(wanted_by[copy])][question].append(copy[1])
    return groups


def _run_copies(networks: Sequence[Network], requests: _Requests, spent: _Seconds) -> list[Tensor]:
    """Return each network's logits for all those copies. Nothing here waits for the device."""
    backbone = networks[0].base
    questions = list(requests)
    x = questions[0].x
    own_values = lru_cache(1)(backbone.own_values)  # one for each question would be too many of a large image
    writers = [_copy_writer(question, keys, backbone, own_values) for question, keys in requests.items()]
    lengths = [len(keys) for keys in requests.values()]
    memory = x.new_empty(0)  # all batches use this one piece, which stays in the processor's cache

    def run(batch: slice) -> list[Tensor]:
        parts = list(spans(lengths, batch))
        questions[parts[0].request].watch()
        inputs = memory.resize_(batch.stop - batch.start, *x.shape).detach()
        written_at = None

        def filled() -> Tensor:
            nonlocal written_at
            if written_at != inputs._version:  # it is new, or a model has changed its input
                for part in parts:
                    writers[part.request](part.in_request, inputs[part.in_batch])
                written_at = inputs._version
            return inputs

        return _run_batch(networks, filled, spent)

    batches = backbone.in_batches(sum(lengths), run)
    return [torch.cat(of_network) for of_network in zip(*batches, strict=True)]


def _on_device(shared: Shared, backbone: Backbone) -> Tensor:
    if backbone.device not in shared.sent:
        shared.sent[backbone.device] = backbone.send(shared.values)
    return shared.sent[backbone.device]


def _copy_writer(
    question: Masked, keys: list[Hashable], backbone: Backbone, own_values: Callable[[Tensor], Tensor]
) -> Callable[[slice, Tensor], None]:
    """Return a function that writes some of those copies into a tensor. Their rows go to the device now, at once."""
    masks = question.masks
    x = question.x
    rows = backbone.send(masks.rows[[question.wanted[key] for key in keys]])
    basis = _on_device(masks.basis, backbone) if masks.basis else x.new_empty(0)

    def write(part: slice, out: Tensor) -> None:
        keep = masks.kept(rows[part], basis, x.shape[1:])[:, None].to(x.dtype)
        if masks.fill is None:
            hidden = x.new_zeros(len(x), 1, 1)
        elif isinstance(masks.fill, Shared):
            hidden = _on_device(masks.fill, backbone).to(x)
        else:
            hidden = masks.fill(x, keep)
        torch.lerp(backbone.own_values(hidden), own_values(x), keep, out=out)

    return write


def _run_batch(networks: Sequence[Network], filled: Callable[[], Tensor], spent: _Seconds) -> list[Tensor]:
    """Run one batch under each network. A randomised copy goes on from the original's activations."""
    original = networks[0].base
    last = len(original.stages)
    starts = {network: network.start if network.original else last for network in networks}
    stops = set(starts.values()) - {0}
    since = time.perf_counter()
    activations = original.run(filled(), 0, stops, networks[0].half) if stops else {}
    logits = {}
    for network in sorted(networks, key=starts.__getitem__, reverse=True):  # the first is charged the shared pass
        start = starts[network]
        values = activations[start].clone() if start else filled()  # the next stage may work in place
        if start < last:
            values = network.backbone.run(values, start, {last}, network.half)[last]
        logits[network] = network.logits(values)
        now = time.perf_counter()
        spent[network] += now - since
        since = now
    return [logits[network] for network in networks]
