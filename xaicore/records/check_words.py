"""The sentences that state what the checks found. Each makes sense without a picture, a name or a slice's value."""

from collections.abc import Sequence

from xaicore.records import cue_words
from xaicore.records.audits import CueResult
from xaicore.records.checks import Giveaway, Leaks, Mistakes, Slice
from xaicore.stats.accuracy import AgainstChance, pooled
from xaicore.words import joined, paragraph, percent, plural

_SLICES_NAMED = 3


def leak(leaks: Leaks) -> str:
    parts = []
    if leaks.exact:
        parts.append(plural(leaks.exact, "exact copy", "exact copies"))
    if leaks.near:
        parts.append(f"{plural(leaks.near, 'near copy', 'near copies')} (resized, saved again, flipped or cropped)")
    if leaks.grouped:
        columns = joined((f"“{column}”" for column in leaks.group_columns), "or")
        parts.append(f"{plural(leaks.grouped, 'image')} whose {columns} also occurs in training")
    share = percent(leaks.leaked / leaks.test_images, digits=0 if 100 * leaks.leaked >= leaks.test_images else 2)
    counts = f"Of the {leaks.test_images:,} test images, {leaks.leaked:,} ({share}) leak from the training images"
    effect = "No test image is left to measure the model on."
    if leaks.on_unseen.images and leaks.on_leaked.images:
        effect = (
            f"The model gets {percent(leaks.on_leaked.share)} of those right, "
            f"and {percent(leaks.on_unseen.share)} of the others."
        )
    elif leaks.on_unseen.images:
        effect = ""
    return paragraph(f"{counts}: {joined(parts)}.", effect)


def giveaway(found: Giveaway, classes: Sequence[str]) -> str:
    also = f"They also differ in {joined(found.also)}." if found.also else ""
    own, others = percent(found.own.share), percent(found.others.share)
    if found.label is None:
        opening = f"The test images differ from the training images in {found.trait}"
        return paragraph(f"{opening}: {own} of them {found.rule}, against {others} of the training images.", also)
    opening = f"The images' {found.trait} alone gives “{classes[found.label]}” away"
    counts = f"{own} of that class's {found.split} images {found.rule}, against {others} of the other classes'"
    return paragraph(f"{opening}: {counts}.", also)


def source_is_used(cue: CueResult, class_name: str) -> str:
    return f"The model uses this, since it leans on the {cue_words.noun(cue)} of the “{class_name}” images."


def near_chance(measured: AgainstChance) -> str:
    return (
        f"The model gets {percent(measured.accuracy)} of each class right on average, which is not clearly better "
        f"than the {percent(measured.chance)} that guessing gets."
    )


def recall(mistakes: Mistakes, label: int, classes: Sequence[str]) -> str:
    """Return words that follow "the model gets"."""
    found = mistakes.recalls[label]
    low, high = found.interval
    figures = [f"{found.hits:,} of {found.images:,}", f"on new images likely {low * 100:.0f} to {high:.0%}"]
    if label in mistakes.on_leaked:
        figures.append(f"{percent(pooled([found, mistakes.on_leaked[label]]).share)} with the leaked images")
    return f"{percent(found.share)} of the “{classes[label]}” images right ({'; '.join(figures)})"


def weak_class(mistakes: Mistakes, label: int, classes: Sequence[str]) -> str:
    other, share = mistakes.taken_for(label)[0]
    asked = ""
    if mistakes.min_recall is not None and mistakes.recalls[label].share < mistakes.min_recall:
        asked = f"At least {100 * mistakes.min_recall:g}% was asked for."
    return paragraph(
        f"The model gets only {recall(mistakes, label, classes)}.",
        asked,
        f"It calls {percent(share)} of them “{classes[other]}”.",
    )


def worse_slices(of_one_column: Sequence[Slice]) -> str:
    """The slices come with the least accurate first."""
    worse = [each for each in of_one_column if each.is_worse]
    sentences = []
    for each in worse[:_SLICES_NAMED]:
        where = f"Where “{each.column}” is “{each.value}”" if each.value else f"For one value of “{each.column}”"
        sentences.append(
            f"{where}, the model gets {percent(each.accuracy.share)} of {plural(each.accuracy.images, 'image')} "
            f"right, against {percent(each.others.share)} of the others."
        )
    if len(worse) > _SLICES_NAMED:
        sentences.append(f"It is clearly worse for {plural(len(worse) - _SLICES_NAMED, 'more value')} too.")
    return paragraph(*sentences)
