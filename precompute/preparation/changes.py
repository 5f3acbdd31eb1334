"""Why a run starts a new study, where it could have been expected to go on with one."""

import re
from collections.abc import Iterator, Sequence

from xaicore.config import Settings
from xaicore.engine.user_code import SOURCE
from xaicore.models import identity
from xaicore.records import StoredStudy
from xaicore.words import joined


def differing(first: Settings, second: Settings) -> list[str]:
    """Return the methods and metrics for which both have settings, and not the same."""
    return [owner for owner in first if owner in second and first[owner] != second[owner]]


def _differences(old: StoredStudy, new: StoredStudy) -> Iterator[str]:
    before = old.classifier
    now = new.classifier
    for owner in differing(new.settings, old.settings):
        edited = old.settings[owner].get(SOURCE) != new.settings[owner].get(SOURCE)
        yield f"the file that defines {owner}" if edited else f"the settings of {owner}"
    if identity.code_part(before.weights) != identity.code_part(now.weights):
        yield f"the file that defines {now.model} (any edit counts, since it may change what the model does)"
    if identity.weights_part(before.weights) != identity.weights_part(now.weights):
        yield "the weights"
    if before.id != now.id and (before.namesake or before.id) == (now.namesake or now.id):
        yield "the model's answers"
    if before.preprocessor.framing != now.preprocessor.framing:
        yield "the size, scaling, crop or bands of the images"
    if any(old.recipe.get(key) != new.recipe.get(key) for key in ("classes", "mean", "std")):
        yield "the classes or the normalisation"


def _without_number(study: StoredStudy) -> str:
    return re.sub(r"-\d+$", "", study.address)


def why_new(study: StoredStudy, known: Sequence[StoredStudy]) -> str:
    """Say what has changed, if the study had to take a number after its name."""
    earlier = [each for each in known if _without_number(each) == _without_number(study)]
    if not earlier:
        return ""
    changed = list(_differences(earlier[-1], study)) or ["the images, or their names, classes or masks"]
    return f"This is a new study, beside {earlier[-1].name}. What has changed: {joined(changed)}."
