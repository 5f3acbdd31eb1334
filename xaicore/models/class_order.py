"""Which of an own model's outputs is which class. That is stated or checked, and never guessed."""

import shlex
from collections import Counter

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import confusion_matrix

from xaicore.errors import UserError
from xaicore.stats.accuracy import Tally, against_chance

_TIE_BREAK = 0.1
"""It is added to the confusion matrix's diagonal, so that among equally good orders the assumed one wins."""
# A class counts as moved if at least so many of its images, and such a share of them, go to one other output.
_LEAST_MOVED_IMAGES = 3
_LEAST_MOVED_SHARE = 0.6


def _spelt_as_in_data(stated: tuple[str, ...], found: tuple[str, ...]) -> tuple[str, ...]:
    """Replace each stated name by the data's class that it matches, ignoring case.

    A name such as "tabby, tabby cat" also matches by its first part, unless another name starts with the same.
    """
    spelling = {name.casefold(): name for name in found}
    first_parts = [name.partition(",")[0].casefold() for name in stated]
    first_part_counts = Counter(first_parts)
    names = []
    for name, first_part in zip(stated, first_parts, strict=True):
        if name.casefold() in spelling:
            names.append(spelling[name.casefold()])
        elif first_part in spelling and first_part_counts[first_part] == 1:
            names.append(spelling[first_part])
        else:
            names.append(name)
    return tuple(names)


def name_outputs(found: tuple[str, ...], stated: tuple[str, ...], outputs: int) -> tuple[str, ...]:
    """Return a name for each output, from those ``stated`` for the model, spelt as they are ``found`` in the data.

    If none are stated, the data's sorted order is proposed, which ``check`` must then confirm.
    """
    if not stated:
        if outputs != len(found):
            raise UserError(
                f"The model has {outputs} outputs, and the data has {len(found)} classes. "
                "Name every output, in order, with --classes."
            )
        return found
    # ImageNet has two cranes, which does no harm unless the data has one.
    times_stated = Counter(name.casefold() for name in stated)
    is_ambiguous = any(times_stated[name.casefold()] > 1 for name in found)
    if is_ambiguous or len(stated) != outputs:
        raise UserError(f"The model has {outputs} outputs. --classes must give as many different names.")
    names = _spelt_as_in_data(stated, found)
    for name in found:
        if name not in names:
            raise UserError(f"The data's class '{name}' is not among the model's. Name its outputs with --classes.")
    return names


def _check_order(confusion: np.ndarray, classes: tuple[str, ...]) -> None:
    """Refuse the assumed order if the order that fits the predictions best clearly moves two classes or more."""
    _, output_of_class = linear_sum_assignment(confusion + _TIE_BREAK * np.eye(len(classes)), maximize=True)
    moved = []
    for label, output in enumerate(output_of_class):
        enough_images = max(_LEAST_MOVED_IMAGES, _LEAST_MOVED_SHARE * confusion[label].sum())
        if output != label and confusion[label, output] >= enough_images:
            moved.append(label)
    if len(moved) < 2:
        return
    true_class = classes[moved[0]]
    predicted_class = classes[output_of_class[moved[0]]]
    order = [classes[label] for label in np.argsort(output_of_class)]
    raise UserError(
        f"The model's class order is not the one assumed: it calls most '{true_class}' images "
        f"'{predicted_class}'. If this is its order, state it: --classes {shlex.join(order)}\n"
        "If it really errs so, add --allow-low-accuracy."
    )


def _check_accuracy(confusion: np.ndarray) -> None:
    """Refuse a model whose balanced accuracy, over the classes that have images, is not clearly above chance."""
    recalls = [Tally(row[label], row.sum()) for label, row in enumerate(confusion) if row.any()]
    accuracy, chance, is_near = against_chance(recalls)
    if is_near:
        raise UserError(
            f"The model gets {accuracy:.0%} of each class right on average, and guessing gets {chance:.0%}. "
            "Likely causes: another class order (--classes), another normalisation (--mean, --std), "
            "another input size (--size), or the wrong checkpoint. If it is meant so, add --allow-low-accuracy."
        )


def check(labels: np.ndarray, predicted: np.ndarray, classes: tuple[str, ...], may_guess: bool = False) -> None:
    """Refuse a model whose predictions point to another class order or, unless it may, are no better than guessing.

    ``labels`` and ``predicted`` hold an index into ``classes`` for each image.
    """
    if len(labels) == 0:
        return
    confusion = confusion_matrix(labels, predicted, labels=np.arange(len(classes)))
    _check_order(confusion, classes)
    if not may_guess:
        _check_accuracy(confusion)
