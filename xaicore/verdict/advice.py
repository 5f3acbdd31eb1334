"""The verdict in sentences: which methods to use and to avoid, and why."""

from collections.abc import Iterator, Sequence

import numpy as np

from xaicore import catalog
from xaicore.catalog import label, setting_words
from xaicore.stats.recommendation import NEAR, Recommendation
from xaicore.stats.scores import LEAST_IMAGES
from xaicore.stats.variants import choosing, families
from xaicore.verdict.analysis import Analysis
from xaicore.words import Statement, joined, methods, plural, they

_ADVICE = {"recommended": "Use", "level": "Use", "behind": "Behind", "useless": "Avoid", "unknown": "Not known"}
_NAMED_IN_HEADLINE = 3
"""A headline is read at a glance. The sentences below it name all the methods."""
_CHEAPER = 0.8
"""Another method is worth a mention if it takes under this share of the best one's time."""
_INSTANT_SECONDS = 0.1


def advice(recommendation: Recommendation) -> dict[str, str]:
    """Return a word or two for each method, best first."""
    to_use = recommendation.to_use
    to_avoid = recommendation.to_avoid
    words = {}
    for name, status in recommendation.statuses.items():
        if name in to_avoid:
            words[name] = "Avoid"
        elif status == "level" and name not in to_use:  # a variant that was not chosen
            words[name] = "Level"
        else:
            words[name] = _ADVICE[status]
    return words


def _shortlist(names: Sequence[str], word: str) -> str:
    others = len(names) - _NAMED_IN_HEADLINE
    if others <= 1:
        return methods(names, word)
    return joined([*map(label, names[:_NAMED_IN_HEADLINE]), f"{others} others"], word)


def headline(recommendation: Recommendation | None) -> str:
    if recommendation is None:
        return "No verdict yet."
    if recommendation.confirmed < LEAST_IMAGES:
        return "Too few images for a verdict."
    if set(recommendation.statuses) == set(recommendation.to_avoid):
        return "No method tested here can be trusted on this model."
    use = "No method can be recommended yet."
    if recommendation.to_use:
        use = f"Use {_shortlist(recommendation.to_use, 'or')}."
    if not recommendation.to_avoid:
        return use
    best_known_first = sorted(recommendation.to_avoid, key=lambda name: catalog.method(name).role == "optional")
    return f"{use} Avoid {_shortlist(best_known_first, 'and')}."


def _too_few(recommendation: Recommendation) -> str:
    sentence = (
        f"It needs {LEAST_IMAGES} pictures on which the model confirms a known cause, and has "
        f"{recommendation.confirmed} from {plural(recommendation.tried, 'image')}. "
        "Try more with --pictures, or add images to the dataset."
    )
    if recommendation.chosen:
        sentence += f" The first {choosing(recommendation.methods)} only choose among the settings."
    return sentence


def _grounds(recommendation: Recommendation) -> str:
    confirmed = recommendation.confirmed
    if confirmed < LEAST_IMAGES:
        return _too_few(recommendation)
    if not recommendation.to_use:
        return f"On {confirmed} pictures, no method near the top clearly beats maps that ignore the model."

    best, *level = recommendation.to_use
    first = f"{label(best)} scores {recommendation.scores[best]:.2f}"
    scores = joined([first, *(f"{label(name)} {recommendation.scores[name]:.2f}" for name in level)])
    composites = min(map(recommendation.pictures, recommendation.to_use))
    if level:
        return f"{scores}, where noise scores 0 and 1 is perfect. On {composites} pictures they cannot be told apart."

    sentence = f"{scores} on {composites} pictures, where noise scores 0 and 1 is perfect."
    beaten = recommendation.having("behind", "useless")
    if beaten and recommendation.having("recommended"):
        sentence += f" It is clearly ahead of {plural(len(beaten), 'other method')}."
    return sentence


def _whether_settings_matter(recommendation: Recommendation, chosen: str, others: Sequence[str]) -> str:
    better = [name for name in others if recommendation.beats(name, chosen)]
    if better:
        return f"The choice did not hold: {setting_words(better[0])} is clearly better."
    worse = [setting_words(name) for name in others if recommendation.beats(chosen, name)]
    if worse:
        return f"The settings matter: it is clearly better than {joined(worse)}."
    return "The settings make no clear difference."


def _settings(recommendation: Recommendation) -> Iterator[str]:
    if recommendation.confirmed < LEAST_IMAGES:
        return
    scores = recommendation.scores
    for family, variants in families(recommendation.statuses).items():
        chosen = recommendation.chosen[family]
        others = [name for name in variants if name != chosen and np.isfinite(scores[name])]
        if not others:
            continue
        lowest = f"{min(scores[name] for name in others):.2f}"
        highest = f"{max(scores[name] for name in others):.2f}"
        span = lowest if lowest == highest else f"{lowest} to {highest}"
        yield (
            f"Of {len(variants)} settings of {label(family)}, {setting_words(chosen)} did best on the first "
            f"{choosing(variants)} images. On those after, it scores {scores[chosen]:.2f} against {span}. "
            + _whether_settings_matter(recommendation, chosen, others)
        )


def _beaten(recommendation: Recommendation) -> Iterator[str]:
    to_avoid = recommendation.to_avoid
    behind = [name for name in recommendation.having("behind") if name not in to_avoid]
    if behind:
        yield f"{they(behind, 'is', 'are')} clearly behind, when compared picture by picture."
    far_behind = [name for name in recommendation.having("behind") if name in to_avoid]
    if far_behind:
        best = label(recommendation.to_use[0])
        yield f"{they(far_behind, 'clearly scores', 'clearly score')} less than half as well as {best}."
    useless = recommendation.having("useless")
    if useless:
        yield (
            f"{they(useless, 'does', 'do')} not find a known cause, nor predict hiding clearly better than maps "
            "that ignore the model."
        )


def _unjudged(recommendation: Recommendation) -> Iterator[str]:
    tests_taken = {name: np.isfinite(recommendation.tests(name)).sum() for name in recommendation.statuses}
    one_test_only = [name for name, taken in tests_taken.items() if taken == 1]
    if one_test_only and recommendation.confirmed:
        yield f"{methods(one_test_only)} gave scores on only one of the two tests."
    unknown = [name for name in recommendation.having("unknown") if tests_taken[name] == len(catalog.TESTS)]
    if unknown and recommendation.confirmed >= LEAST_IMAGES:
        yield f"{methods(unknown)} cannot be judged on these pictures. More may settle it (--pictures)."


def _cost_of_one_map(analysis: Analysis, method: str) -> str:
    seconds = analysis.costs.seconds[method]
    time = f"under {_INSTANT_SECONDS}" if seconds < _INSTANT_SECONDS else f"about {seconds:.1f}"
    return f"{time} seconds and {plural(round(analysis.costs.calls[method]), 'run')} of the model"


def _cost(analysis: Analysis, recommendation: Recommendation) -> Iterator[str]:
    seconds = analysis.costs.seconds
    if not recommendation.to_use or recommendation.to_use[0] not in seconds:
        return
    best = recommendation.to_use[0]
    opening = "On a graphics card, one" if analysis.study.on_gpu else "One"
    sentence = f"{opening} heatmap by {label(best)} took {_cost_of_one_map(analysis, best)}."

    near = [name for name in recommendation.near(best) if name in seconds and name not in recommendation.to_avoid]
    cheapest = min([best, *near], key=seconds.__getitem__)
    if seconds[cheapest] < _CHEAPER * seconds[best]:
        sentence += (
            f" If time matters, {label(cheapest)} surely scores within {NEAR} of it, "
            f"and took {_cost_of_one_map(analysis, cheapest)}."
        )
    yield sentence


def _doubts(recommendation: Recommendation) -> Iterator[str]:
    pairs = list(recommendation.disagreements())
    if pairs:
        about_advice = [pair for pair in pairs if set(pair) & set(recommendation.to_use)]
        finder, predictor = (about_advice or pairs)[0]
        yield (
            f"The two tests disagree: {label(finder)} is clearly better than {label(predictor)} at finding a known "
            "cause, and clearly worse at predicting what hiding does."
        )
    confirmed = recommendation.confirmed
    if LEAST_IMAGES <= confirmed < recommendation.tried / 2:
        yield f"The model confirmed the pasted pieces on only {confirmed} of {recommendation.tried} images."


def _caveats(analysis: Analysis) -> Iterator[str]:
    if analysis.left_out:
        yield f"{methods(analysis.left_out)} gave no score on this model."
    if analysis.outdated:
        names = joined(catalog.entry(name).label for name in analysis.outdated)
        opening = "On the scorecard, scores" if analysis.verdict_is_current else "Scores"
        yield (
            f"{opening} of {names} are outdated: "
            "an earlier version computed them, and today's may differ. Repeating the run computes them again."
        )
    if analysis.is_weak:
        yield (
            f"The classifier itself is weak: it gets {analysis.accuracy.of_test_images}, "
            "so what is found here may not hold for a better one."
        )


def tell(analysis: Analysis) -> Statement:
    recommendation = analysis.recommendation
    if recommendation is None:
        sentences = ["A verdict rests on two tests with known answers, and they have not both been run for this study."]
    else:
        sentences = [
            _grounds(recommendation),
            *_settings(recommendation),
            *_beaten(recommendation),
            *_unjudged(recommendation),
            *_cost(analysis, recommendation),
            *_doubts(recommendation),
        ]
    return Statement(headline(recommendation), [*sentences, *_caveats(analysis)])
