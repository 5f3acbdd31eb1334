"""Answers with gradients. Questions about equal inputs, as those of several seeds or classes, share a forward pass."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from xaicore.engine.backbone import Backbone
from xaicore.engine.batcher.questions import Gradient, Slope, Span, spans
from xaicore.errors import NotApplicable, brief

_WORDS_FOR_NO_GRADIENT = ("grad", "derivative", "in the graph")


def answer(questions: Sequence[Gradient]) -> None:
    """Answer questions that share a network, a layer and the shape of their images."""
    backbone = questions[0].network.backbone
    layer = questions[0].layer
    groups = _with_equal_inputs(questions)
    lengths = [len(group[0].x) for group in groups]

    def run(batch: slice) -> list[tuple[Gradient, Slope]]:
        return _run_batch(groups, list(spans(lengths, batch)))

    slopes = defaultdict(list)
    try:
        for answered in backbone.in_batches(sum(lengths), run, "batch" if layer else "gradient_batch"):
            for question, slope in answered:
                slopes[question].append(slope)
    except RuntimeError as error:
        if not any(words in str(error) for words in _WORDS_FOR_NO_GRADIENT):
            raise
        where = " at that layer" if layer else ""
        raise NotApplicable(f"The model gives no gradients{where} ({brief(error)}).") from error
    for question, parts in slopes.items():
        question.answer = _joined(parts)


def _with_equal_inputs(questions: Sequence[Gradient]) -> list[list[Gradient]]:
    groups: list[list[Gradient]] = []
    for question in questions:
        for group in groups:
            # A layer is only ever read for the image itself.
            if group[0].image is question.image and (question.layer or torch.equal(group[0].x, question.x)):
                group.append(question)
                break
        else:
            groups.append([question])
    return groups


def _run_batch(groups: Sequence[Sequence[Gradient]], parts: Sequence[Span]) -> list[tuple[Gradient, Slope]]:
    """Make one forward pass, and one backward pass for each question of the largest group."""
    first = groups[parts[0].request][0]
    first.watch()
    backbone = first.network.backbone
    count = parts[-1].in_batch.stop
    pieces = [groups[part.request][0].x[part.in_request].detach() for part in parts]
    inputs = torch.cat(pieces * 2 if backbone.pad and count == 1 else pieces)
    answered = []
    started = time.perf_counter()
    with backbone.working(count), torch.enable_grad():
        features, leaf = _forward(backbone, inputs, first.layer)
        logits = first.network.logits(features)
        forward_seconds = _seconds_since(started, backbone)
        activations = leaf.detach().movedim(first.batch_axis, 0)
        for asking in _turns(groups, parts):
            started = time.perf_counter()
            total = torch.stack([_explained(logits[rows], question).sum() for question, rows in asking]).sum()
            gradients = torch.autograd.grad(total, leaf, retain_graph=True)[0].movedim(first.batch_axis, 0)
            seconds_each = (forward_seconds + _seconds_since(started, backbone)) / count
            for question, rows in asking:
                slope = Slope(
                    seconds=seconds_each * (rows.stop - rows.start),
                    logits=logits.detach()[rows],
                    gradients=gradients[rows],
                    activations=activations[rows] if question.layer else gradients.new_empty(0),
                )
                answered.append((question, slope))
    return answered


def _seconds_since(started: float, backbone: Backbone) -> float:
    """A graphics card works on after a call returns, and these seconds are what the verdict says a method costs."""
    if backbone.device.type != "cpu":
        torch.accelerator.synchronize(backbone.device)
    return time.perf_counter() - started


def _turns(groups: Sequence[Sequence[Gradient]], parts: Sequence[Span]) -> Iterator[list[tuple[Gradient, slice]]]:
    """Take one question from each group at a time, with its rows. Their rows differ, so one backward pass serves."""
    for turn in range(max(len(groups[part.request]) for part in parts)):
        yield [(groups[part.request][turn], part.in_batch) for part in parts if turn < len(groups[part.request])]


def _explained(logits: Tensor, question: Gradient) -> Tensor:
    outputs = logits[:, question.head]
    return outputs.amax(dim=1) if question.target is None else question.target.value(outputs)


def _forward(backbone: Backbone, inputs: Tensor, layer: str | None) -> tuple[Tensor, Tensor]:
    """Return the features, and the tensor at which their gradients will be taken."""
    if not layer:
        inputs.requires_grad_()
        return backbone.run_whole(inputs.clone()), inputs  # a model may work in place
    leaves = []

    def start_graph(module: nn.Module, given: object, output: Tensor) -> Tensor:
        torch.set_grad_enabled(True)
        leaves.append(output.detach().requires_grad_())
        return leaves[0].clone()

    with torch.no_grad():  # nothing below the layer needs a gradient
        features = backbone.run_whole(inputs, [backbone.module.get_submodule(layer).register_forward_hook(start_graph)])
    return features, leaves[0]


def _joined(parts: Sequence[Slope]) -> Slope:
    if len(parts) == 1:
        return parts[0]
    return Slope(
        seconds=sum(part.seconds for part in parts),
        logits=torch.cat([part.logits for part in parts]),
        gradients=torch.cat([part.gradients for part in parts]),
        activations=torch.cat([part.activations for part in parts]),
    )
