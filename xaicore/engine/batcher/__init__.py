"""The one way by which a question reaches a network.

All questions that are waiting are answered together. Masks are expanded on the device, batches are filled across
methods, classes and images, and the device is waited for once, when every batch has been handed to it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from xaicore.engine.batcher import gradients, masked
from xaicore.engine.batcher.questions import Gradient, Masked, Question, Slope
from xaicore.engine.batcher.whole import layer_output, whole_images
from xaicore.errors import Stopped

__all__ = ["Gradient", "Masked", "Question", "Slope", "answer", "layer_output", "whole_images"]


def answer(questions: Sequence[Question]) -> None:
    """Set each question's ``answer``, which is the error if the model fails on it."""
    groups: dict[tuple, list[Any]] = defaultdict(list)
    for question in questions:
        network = question.network
        kind_of_image = (question.x.shape[-3:], question.x.dtype)
        if isinstance(question, Gradient):
            groups[gradients.answer, network.backbone, network.heads, question.layer, kind_of_image].append(question)
        else:
            groups[masked.answer, network.base, network.half, kind_of_image].append(question)
    for (answer_group, *_), group in groups.items():
        try:
            answer_group(group)
        except Stopped:
            raise
        except Exception as error:  # someone's own model may fail on one image, which must not spoil the others
            for question in group:
                question.answer = error
                if len(group) > 1:
                    answer([question])
