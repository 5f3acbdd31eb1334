"""The verdict: which methods to use and to avoid, and whether that holds when the tests are varied."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xaicore import catalog, config
from xaicore.catalog import label, setting_words
from xaicore.records import StoredStudy
from xaicore.stats.recommendation import NEAR, Recommendation, recommend
from xaicore.stats.scores import LEAST_IMAGES
from xaicore.stats.variants import choosing, families
from xaicore.verdict.analysis import WEAK_ACCURACY, Analysis, Statement, difference
from xaicore.verdict.words import joined, methods, plural, they

_NAMED = 3
_ADVICE = {"recommended": "Use", "level": "Use", "behind": "Behind", "useless": "Avoid", "unknown": "Not known"}


def advice(found: Recommendation) -> dict[str, str]:
    """A word or two for each method, best first."""
    spare = [name for name in found.having("level") if name not in found.to_use]  # settings that were not chosen
    told = {name: _ADVICE[status] for name, status in found.statuses.items()}
    return told | dict.fromkeys(found.to_avoid, "Avoid") | dict.fromkeys(spare, "Level")


def _few(names: Sequence[str], word: str) -> str:
    """A headline is read at a glance. The sentences below it name them all."""
    if len(names) <= _NAMED + 1:
        return methods(names, word)
    return joined([*map(label, names[:_NAMED]), f"{len(names) - _NAMED} others"], word)


def headline(found: Recommendation | None) -> str:
    if found is None:
        return "No verdict yet."
    if found.confirmed < LEAST_IMAGES:
        return "Too few images for a verdict."
    if set(found.statuses) == set(found.to_avoid):
        return "No method tested here can be trusted on this model."
    use = f"Use {_few(found.to_use, 'or')}." if found.to_use else "No method can be recommended yet."
    best_known = sorted(found.to_avoid, key=lambda name: catalog.method(name).role == "optional")
    return f"{use} Avoid {_few(best_known, 'and')}." if best_known else use


def _grounds(found: Recommendation) -> str:
    if found.confirmed < LEAST_IMAGES:
        return (
            f"It needs {LEAST_IMAGES} pictures on which the model confirms a known cause, and has {found.confirmed} "
            f"from {plural(found.tried, 'image')}. Try more with --pictures, or add images to the dataset."
            + f" The first {choosing(found.methods)} only choose among the settings."
            * bool(found.chosen)
        )
    if not found.to_use:
        return f"On {found.confirmed} pictures, no method near the top clearly beats maps that ignore the model."
    scores = joined(
        f"{label(name)} {'scores ' * (not at)}{found.scores[name]:.2f}" for at, name in enumerate(found.to_use)
    )
    pictures = min(map(found.pictures, found.to_use))
    if len(found.to_use) > 1:
        return f"{scores}, where noise scores 0 and 1 is perfect. On {pictures} pictures they cannot be told apart."
    rivals = len(found.having("behind", "useless"))
    ahead = f" It is clearly ahead of {plural(rivals, 'other method')}." * bool(found.having("recommended") and rivals)
    return f"{scores} on {pictures} pictures, where noise scores 0 and 1 is perfect.{ahead}"


def _settings(found: Recommendation) -> Iterator[str]:
    for family, members in families(found.statuses).items() if found.confirmed >= LEAST_IMAGES else ():
        chosen = found.chosen[family]
        others = {name: score for name in members if name != chosen and np.isfinite(score := found.scores[name])}
        if not others:
            continue
        if better := [name for name in others if found.beats(name, chosen)]:
            outcome = f"The choice did not hold: {setting_words(better[0])} is clearly better."
        elif worse := [setting_words(name) for name in others if found.beats(chosen, name)]:
            outcome = f"The settings matter: it is clearly better than {joined(worse)}."
        else:
            outcome = "The settings make no clear difference."
        span = " to ".join(dict.fromkeys(f"{end(others.values()):.2f}" for end in (min, max)))
        yield (
            f"Of {len(members)} settings of {label(family)}, {setting_words(chosen)} did best on the first "
            f"{choosing(members)} images. On those after, it scores {found.scores[chosen]:.2f} against {span}. "
            + outcome
        )


def _others(found: Recommendation) -> Iterator[str]:
    if behind := [name for name in found.having("behind") if name not in found.to_avoid]:
        yield f"{they(behind, 'is', 'are')} clearly behind, when compared picture by picture."
    if far := [name for name in found.having("behind") if name in found.to_avoid]:
        yield f"{they(far, 'clearly scores', 'clearly score')} less than half as well as {label(found.to_use[0])}."
    if useless := found.having("useless"):
        yield (
            f"{they(useless, 'does', 'do')} not find a known cause, nor predict hiding clearly better than maps "
            "that ignore the model."
        )
    unknown = [name for name in found.having("unknown") if np.isfinite(found.tests(name)).all()]
    if halved := [name for name in found.statuses if np.isfinite(found.tests(name)).sum() == 1 and found.confirmed]:
        yield f"{methods(halved)} gave scores on only one of the two tests."
    if unknown and found.confirmed >= LEAST_IMAGES:
        yield f"{methods(unknown)} cannot be judged on these pictures. More may settle it (--pictures)."


def _cost(analysis: Analysis, found: Recommendation) -> Iterator[str]:
    costs = analysis.costs
    if not found.to_use or (best := found.to_use[0]) not in costs.index:
        return

    def of(method: str) -> str:
        seconds, calls = costs.loc[method, ["seconds", "calls"]]
        took = "under 0.1" if seconds < 0.1 else f"about {seconds:.1f}"
        return f"{took} seconds and {plural(round(calls), 'run')} of the model"

    told = f"{'On a graphics card, one' if analysis.study.on_gpu else 'One'} heatmap by {label(best)} took {of(best)}."
    near = [name for name in found.near(best) if name in costs.index and name not in found.to_avoid]
    cheapest = min([best, *near], key=costs.seconds.__getitem__)
    if cheapest != best and costs.seconds[cheapest] < 0.8 * costs.seconds[best]:
        told += f" If time matters, {label(cheapest)} surely scores within {NEAR} of it, and took {of(cheapest)}."
    yield told


def _doubts(found: Recommendation) -> Iterator[str]:
    if pair := min(found.disagreements(), key=lambda pair: not set(pair) & set(found.to_use), default=None):
        yield (
            f"The two tests disagree: {label(pair[0])} is clearly better than {label(pair[1])} at finding a known "
            "cause, and clearly worse at predicting what hiding does."
        )
    if found.confirmed >= LEAST_IMAGES and found.confirmed < found.tried / 2:
        yield f"The model confirmed the pasted pieces on only {found.confirmed} of {found.tried} images."


def caveats(analysis: Analysis) -> list[str]:
    """Those that hold for the verdict and the scorecard alike."""
    told = []
    if analysis.left_out:
        told.append(f"{methods(analysis.left_out)} gave no score on this model.")
    if analysis.outdated:
        names = joined(catalog.entry(name).label for name in analysis.outdated)
        told.append(
            f"{'On the scorecard, scores' if analysis.verdict_is_current else 'Scores'} of {names} are outdated: "
            "an earlier version computed them, and today's may differ. Repeating the run computes them again."
        )
    if analysis.accuracy < WEAK_ACCURACY:
        told.append(
            f"The classifier itself is weak: it gets {analysis.accuracy:.0%} of test images right, "
            "so what is found here may not hold for a better one."
        )
    return told


def tell(analysis: Analysis) -> Statement:
    if (found := analysis.recommendation) is None:
        told = ["A verdict rests on two tests with known answers, and they have not both been run for this study."]
    else:
        told = [_grounds(found), *_settings(found), *_others(found), *_cost(analysis, found), *_doubts(found)]
    return Statement(headline(found), told + caveats(analysis))


def commands(study: StoredStudy, results: str = "results.duckdb") -> list[str]:
    """Those that add the two tests to a study, from the folder that holds its files."""
    recipe = study.recipe
    ending = ["--metrics", *catalog.TESTS, *(["--results", results] * (results != "results.duckdb"))]
    if any(isinstance(value, dict) for value in recipe.values()):  # settings can only be given in a file
        written = shlex.join(["xaibench", "study", study.address, *ending[1 + len(catalog.TESTS) :]])
        pictures = str(config.PRESETS["standard"].pictures)
        return [
            f"{written} > study.toml",
            shlex.join(["xaibench", "run", "study.toml", "--pictures", pictures, *ending]),
        ]
    usual = {"preset": recipe.get("preset") == "standard"}
    usual["methods"] = recipe.get("preset") != "paper" and set(recipe.get("methods", ())) <= {*catalog.DEFAULT_METHODS}
    given = {key: value for key, value in recipe.items() if not usual.get(key)}
    keys = ("data", "preset", "masks", "layer", "methods", "precision")
    return [
        shlex.join(
            ["xaibench", "run", *_options(given, keys[:1]), *model_options(study), *_options(given, keys[1:]), *ending]
        )
    ]


def _options(recipe: Mapping[str, Any], keys: Sequence[str]) -> list[str]:
    given = {
        key: value if isinstance(value, list) else [value]
        for key in keys
        if (value := recipe.get(key)) not in (None, [])
    }
    return [word for key, values in given.items() for word in (f"--{key}", *map(str, values))]


def model_options(study: StoredStudy) -> list[str]:
    """The words of a command that name a study's model."""
    return _options(study.recipe, ("model", "checkpoint", "size", "classes", "mean", "std", "resize", "crop"))


def variations(analysis: Analysis, others: Sequence[Analysis]) -> list[tuple[str, str, Recommendation]]:
    """(kind of change, the change, the outcome under it). ``others`` are the study's ``neighbours``."""
    scores = analysis.scores
    found = [
        ("One test alone", f"Only “{catalog.metric(test).label}”", recommend(scores, tests=(test, test)))
        for test in catalog.TESTS
    ]
    for part, words in zip(
        catalog.metric("removal").parts, ("With a flat colour", "From the pixels nearby"), strict=True
    ):
        found.append(("How hidden pixels are filled", words, recommend(scores, tests=("cause", part))))
    hosts = sorted((image for image in scores.images if image in analysis.areas), key=analysis.areas.__getitem__)
    for words, half in (("Smaller pieces", hosts[: len(hosts) // 2]), ("Larger pieces", hosts[len(hosts) // 2 :])):
        if half:
            span = f"{analysis.areas[half[0]] * 100:.0f} to {analysis.areas[half[-1]]:.0%} of the image"
            found.append(("The size of the pieces", f"{words}: {span}", recommend(scores, among=half)))
    found += [(*difference(analysis.study, other.study), other.recommendation) for other in others]
    return [(kind, change, varied) for kind, change, varied in found if varied and varied.confirmed]
