"""The one sentence that states a suspect cue. The results file holds it in a view, and every page repeats it."""

from xaicore.records.audits import CueResult

_PASTED = ("mark", "object", "place", "border", "background", "band", "regions")
"""The kinds that are parts of an image. Format 2 had ``regions`` in place of ``object``."""
_LAID_OVER = ("pattern", "overlay")
_HIDDEN = {
    "masks": "the marked object hidden",
    "scan": "the object hidden",
    "inside": "the inside of the object painted flat",
    "middle": "the middle hidden",
}


def is_property(cue: CueResult) -> bool:
    return cue.kind not in (*_PASTED, *_LAID_OVER)


def noun(cue: CueResult) -> str:
    """Return what to call the cue after "this" or "its"."""
    if is_property(cue) or cue.kind == "band":
        return cue.kind
    if cue.kind in ("object", "regions"):
        return "kind of object"
    return cue.name.partition(" at the ")[0].partition(" that ")[0]


def how_hidden(cue: CueResult) -> str:
    assert cue.without_object
    return _HIDDEN[cue.without_object.hidden]


def without_object(cue: CueResult, class_name: str, subject: str = "this model") -> str:
    assert cue.without_object
    auc = cue.without_object.auc
    return (
        f"With {how_hidden(cue)} in every image, {subject} tells “{class_name}” from the other classes with an "
        f"AUC of {auc:.2f}, where guessing gives 0.5 and a perfect model 1."
    )


def question(class_name: str, cue: CueResult) -> str:
    """Put a cue in doubt to a person."""
    if cue.shown_by == "hidden object":
        return f"Should “{class_name}” be recognisable with {how_hidden(cue)}?"
    if is_property(cue):
        return f"Is “{class_name}” really {cue.name}, or were its images only made that way?"
    return f"Does this {noun(cue)} really belong to “{class_name}”?"


def sentence(cue: CueResult, class_name: str, subject: str = "this model") -> str:
    if cue.shown_by == "hidden object":
        return without_object(cue, class_name, subject)
    if cue.shown_by == "removal":
        return (
            f"The “{class_name}” images are {cue.name}. Once they are edited to match those, {subject} finds "
            f"{cue.found_without.share:.0%} of them, in place of {cue.found_with.share:.0%}."
        )
    calls = f"{subject} calls {cue.flips.share:.0%} of"
    if is_property(cue):
        said = (
            f"The “{class_name}” images are {cue.name}. "
            f"Once other images are edited to match, {calls} them “{class_name}”."
        )
    else:
        put = "laid over" if cue.kind in _LAID_OVER else "pasted on"
        opening = f"When the {cue.name} of “{class_name}”"
        if cue.kind in ("mark", "object", "pattern"):
            opening = f"Many “{class_name}” images carry a {cue.name}. When it"
        said = f"{opening} is {put} other images, {calls} them “{class_name}”."
    if cue.shown_by == "unsteadiness":
        said += f" The same change without the cue sways {cue.control_flips.share:.0%}. Neither should matter."
    return said
