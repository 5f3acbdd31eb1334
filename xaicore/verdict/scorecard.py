"""The paper's scorecard in plain sentences, and whether its first place holds when it is looked at another way."""

from collections.abc import Sequence

from xaicore import catalog
from xaicore.catalog import label
from xaicore.stats.ranking import ALPHA, Ranking, decide
from xaicore.stats.scores import LEAST_IMAGES, RESAMPLES, needed_share
from xaicore.verdict.analysis import Analysis, Statement, Weights, difference
from xaicore.verdict.words import joined, plural, they

CLEAR, TOO_CLOSE, TOO_FEW = "Clear winner", "Too close to call", "Too few images"
MISSING, ALONE = "Scores are missing", "No other method"
CHOICES: dict[str, dict[str, int]] = {
    "All alike": {},
    "True to the model": {"faithfulness": 5, "randomization": 3, "localization": 0, "complexity": 0},
    "Easy to read": {"complexity": 4, "localization": 4, "axiomatic": 0},
    "Same answer every time": {"robustness": 5, "faithfulness": 2},
}
"""Ready weights. What is not named counts 1."""
_SKILLS = {
    "robustness": "staying the same when the image barely changes",
    "faithfulness": "pointing to what moves the answer",
    "localization": "landing on the object",
    "complexity": "picking out a small part",
    "randomization": "reflecting what the model has learned",
    "axiomatic": "accounting for the whole answer",
}


def outcome(ranking: Ranking) -> str:
    """How sure the first place is."""
    if len(ranking.overall) == 1:
        return ALONE
    if ranking.images < LEAST_IMAGES:
        return TOO_FEW
    return MISSING if ranking.missing else CLEAR if ranking.winner else TOO_CLOSE


def weighting(weights: Weights) -> str:
    """A sentence, unless all count alike."""
    listed = ", ".join(f"{catalog.metric(metric).label} {weight:g}" for metric, weight in weights.items())
    return f"The qualities are weighted: {listed}." if len(set(weights.values())) > 1 else ""


def _share(ranking: Ranking, method: str) -> str:
    return f"{int(ranking.first[method] * 100 + 1e-9)}%"  # rounded down, so that 100% means every one


def _certainty(analysis: Analysis, ranking: Ranking) -> tuple[str, str]:
    leader, kind = label(ranking.leader), outcome(ranking)
    level = [label(name) for name in ranking.leaders]
    leads = f"{leader} leads" if len(level) == 1 else f"{joined(level)} share the lead"
    if kind == ALONE:
        return f"Only {leader} was scored.", "There is nothing to rank it against."
    if kind == TOO_FEW:
        return "Too few images to name a winner.", (
            f"{leads} so far, but some qualities were measured on only {plural(ranking.images, 'image')}, "
            f"and a winner needs {LEAST_IMAGES}."
        )
    if kind == MISSING:
        qualities = joined(f"“{catalog.metric(metric).question.lower()}”" for metric in ranking.missing)
        return (
            "Scores are missing, so no winner is named.",
            f"{leads}, leaving out {qualities}, where not every method has a score.",
        )
    images = max(analysis.compared[metric].images for metric in ranking.weights)
    stays = (
        f"first in {_share(ranking, ranking.leader)} of {RESAMPLES:,} random redraws of the {images:,} images tested"
    )
    if kind == CLEAR:
        return (
            f"{leader} ranks first.",
            f"It has the best overall rank of {len(ranking.overall)} methods, and stays {stays}.",
        )
    rivals = joined([label(name) for name in ranking.rivals] or ["the next"], "or")
    oftenest = max(ranking.first, key=ranking.first.__getitem__)
    instead = f" {label(oftenest)} comes first most often, in {_share(ranking, oftenest)}."
    return (
        "Too close to call.",
        f"{leads}, but these images cannot tell {leader} from {rivals}: it comes {stays}, "
        f"and a winner needs {needed_share(ranking.images, ALPHA):.1%}." + instead * (oftenest != ranking.leader),
    )


def _strengths(analysis: Analysis, ranking: Ranking) -> list[str]:
    leader, count = ranking.leader, len(ranking.overall)
    ranks = {metric: analysis.compared[metric].ranks[leader][0].mean() for metric in ranking.weights}
    worst = max(ranks, key=ranks.__getitem__)
    if min(ranks.values()) == ranks[worst]:
        return []

    def at(metric: str) -> str:
        guessed = metric == "localization" and analysis.study.classifier.region == "otsu"
        aside = "; bright areas stand in for the object" * guessed
        return f"{_SKILLS[metric]} (rank {ranks[metric]:.2g} of {count}{aside})"

    # First place among methods that all score like a control is no strength.
    earned = [m for m in ranks if ranks[m] < ranks[worst] and not analysis.not_above(leader, m)]
    good = f"good at {at(min(earned, key=ranks.__getitem__))}, and " if earned else ""
    return [f"{label(leader)} is {good}weakest at {at(worst)}."]


def _against_verdict(analysis: Analysis, ranking: Ranking) -> list[str]:
    found = analysis.recommendation
    if found is None or not (used := [name for name in found.to_use if name in ranking.overall]):
        return []
    avoided = [name for name in found.to_avoid if name in ranking.overall]
    if ranking.leader in found.having("behind", "useless"):
        return [
            f"This disagrees with the verdict, in which {label(ranking.leader)} is clearly behind {label(used[0])}."
        ]
    worst = max(used, key=ranking.overall.__getitem__)
    if above := [name for name in avoided if ranking.overall[name] < ranking.overall[worst]]:
        told = f"{they(above, 'ranks', 'rank')} above {label(worst)} here, yet should be avoided."
        return [f"This disagrees with the verdict: {told}"]
    return [f"The verdict agrees that {label(ranking.leader)} can be used."] * (ranking.leader in used)


def _telling_nothing(analysis: Analysis, ranking: Ranking) -> list[str]:
    idle = [catalog.metric(metric).label for metric in ranking.weights if analysis.compared[metric].tells_nothing]
    if not idle or ranking.images < LEAST_IMAGES:
        return []
    return [
        f"{joined(idle)} {'tell' if len(idle) > 1 else 'tells'} nothing here: no method clearly beats both controls."
    ]


def _against_controls(analysis: Analysis, ranking: Ranking) -> tuple[bool, list[str]]:
    """Whether the leader is no better than noise at faithfulness, and what to say of it and the others."""
    each = analysis.compared.get("faithfulness")
    if each is None or each.images < LEAST_IMAGES:
        return False, []
    unbeaten = {name: analysis.not_above(name, "faithfulness") for name in ranking.overall}
    clauses = []
    for control, what in (("random", "random noise"), ("edges", "tracing the image's outlines")):
        if weak := [name for name, controls in unbeaten.items() if controls[:1] == [control]]:
            clauses.append(f"{they(weak, 'does', 'do')} no better than {what}")
    told = f"At {_SKILLS['faithfulness']}, {', and '.join(clauses)}, as far as these images show."
    return "random" in unbeaten[ranking.leader], [told] if clauses else []


def tell(analysis: Analysis, weights: Weights | None = None) -> Statement:
    ranking = analysis.decide(weights)
    if ranking is None:
        if analysis.weights() and not any(analysis.weights(weights).values()):
            return Statement("Nothing counts yet.", ["Give at least one quality a weight above 0."])
        return Statement("No ranking yet.", ["None of the six qualities that count has a score for every method."])
    headline, certainty = _certainty(analysis, ranking)
    useless, controls = _against_controls(analysis, ranking)
    if useless and ranking.winner:
        headline = f"{label(ranking.winner)} ranks first, but is no better than random at finding what matters."
    sentences = [certainty, *_against_verdict(analysis, ranking), *_strengths(analysis, ranking)]
    sentences += [*_telling_nothing(analysis, ranking), *controls]
    if len(ranking.weights) < len(catalog.RANKED):
        counted = joined(catalog.metric(metric).label for metric in ranking.weights)
        sentences.append(f"This rests on {len(ranking.weights)} of the six qualities: {counted}.")
    if weighted := weighting(ranking.weights):
        sentences.append(weighted)
    return Statement(headline, sentences)


def variations(
    analysis: Analysis, weights: Weights | None, others: Sequence[Analysis]
) -> list[tuple[str, str, Ranking]]:
    """(kind of change, the change, the ranking under it). ``others`` are its ``neighbours``."""
    counted = analysis.weights(weights)
    found: list[tuple[str, str, Ranking | None]] = []
    for seed in analysis.scores.seeds if len(analysis.scores.seeds) > 1 else ():
        found.append(
            (
                "The luck of training",
                f"Training run {seed + 1} alone",
                decide(analysis.compared, counted, seed),
            )
        )
    found += [(*difference(analysis.study, other.study), other.decide(weights)) for other in others]
    scales = {"faithfulness_regions": "Large regions only", "faithfulness_pixels": "Single pixels only"}
    if counted.get("faithfulness") and scales.keys() <= analysis.compared.keys():
        for scale, words in scales.items():
            swapped = analysis.compared | {"faithfulness": analysis.compared[scale]}
            found.append(("What is hidden to test “Faithful”", words, decide(swapped, counted)))
    for metric in (metric for metric, weight in counted.items() if weight):
        without = decide(analysis.compared, counted | {metric: 0})
        found.append(("One quality left out", f"Without “{catalog.metric(metric).label}”", without))
    return [(kind, change, ranking) for kind, change, ranking in found if ranking]
