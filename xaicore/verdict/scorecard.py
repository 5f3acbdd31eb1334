"""The paper's scorecard in sentences."""

from collections.abc import Iterator

from xaicore import catalog
from xaicore.catalog import label
from xaicore.stats.ranking import ALPHA, Ranking
from xaicore.stats.scores import LEAST_IMAGES, RESAMPLES, needed_share
from xaicore.verdict.analysis import Analysis, Weights
from xaicore.words import Statement, joined, methods, plural, they

CLEAR = "Clear winner"
TOO_CLOSE = "Too close to call"
TOO_FEW = "Too few images"
MISSING = "Scores are missing"
ALONE = "No other method"

_SKILLS = {
    "robustness": "staying the same when the image barely changes",
    "faithfulness": "pointing to what moves the answer",
    "localization": "landing on the object",
    "complexity": "picking out a small part",
    "randomization": "reflecting what the model has learned",
    "axiomatic": "accounting for the whole answer",
}
_CONTROLS = {"random": "random noise", "edges": "tracing the image's outlines"}


def certainty(ranking: Ranking) -> str:
    """Say in a few words how sure the first place is."""
    if len(ranking.overall) == 1:
        return ALONE
    if ranking.images < LEAST_IMAGES:
        return TOO_FEW
    if ranking.missing:
        return MISSING
    return CLEAR if ranking.winner else TOO_CLOSE


def weighting(weights: Weights) -> str:
    """State the weights in a sentence, which is empty if all count alike."""
    if len(set(weights.values())) <= 1:
        return ""
    listed = ", ".join(f"{catalog.metric(metric).label} {weight:g}" for metric, weight in weights.items())
    return f"The qualities are weighted: {listed}."


def _how_often_first(ranking: Ranking, method: str) -> str:
    return f"{int(ranking.first[method] * 100 + 1e-9)}%"  # rounded down, so that 100% means every resample


def _first_place(analysis: Analysis, ranking: Ranking) -> tuple[str, str]:
    """Return the headline, and the sentence that gives its grounds."""
    leader = label(ranking.leader)
    leads = f"{leader} leads" if len(ranking.leaders) == 1 else f"{methods(ranking.leaders)} share the lead"
    how_sure = certainty(ranking)
    if how_sure == ALONE:
        return f"Only {leader} was scored.", "There is nothing to rank it against."
    if how_sure == TOO_FEW:
        grounds = (
            f"{leads} so far, but some qualities were measured on only {plural(ranking.images, 'image')}, "
            f"and a winner needs {LEAST_IMAGES}."
        )
        return "Too few images to name a winner.", grounds
    if how_sure == MISSING:
        qualities = joined(f"“{catalog.metric(metric).question.lower()}”" for metric in ranking.missing)
        grounds = f"{leads}, leaving out {qualities}, where not every method has a score."
        return "Scores are missing, so no winner is named.", grounds

    images = max(analysis.compared[metric].images for metric in ranking.weights)
    share = _how_often_first(ranking, ranking.leader)
    first = f"first in {share} of {RESAMPLES:,} random redraws of the {images:,} images tested"
    if how_sure == CLEAR:
        grounds = f"It has the best overall rank of {len(ranking.overall)} methods, and stays {first}."
        return f"{leader} ranks first.", grounds

    rivals = methods(ranking.rivals, "or") if ranking.rivals else "the next"
    grounds = (
        f"{leads}, but these images cannot tell {leader} from {rivals}: it comes {first}, "
        f"and a winner needs {needed_share(ranking.images, ALPHA):.1%}."
    )
    most_often = max(ranking.first, key=ranking.first.__getitem__)
    if most_often != ranking.leader:
        grounds += f" {label(most_often)} comes first most often, in {_how_often_first(ranking, most_often)}."
    return "Too close to call.", grounds


def _strengths(analysis: Analysis, ranking: Ranking) -> Iterator[str]:
    leader = ranking.leader
    ranks = {metric: analysis.mean_rank(leader, metric) for metric in ranking.weights}
    worst = max(ranks, key=ranks.__getitem__)
    better = [metric for metric in ranks if ranks[metric] < ranks[worst]]
    if not better:
        return

    def skill(metric: str) -> str:
        place = f"rank {ranks[metric]:.2g} of {len(ranking.overall)}"
        if metric == "localization" and analysis.study.classifier.region == "otsu":
            place += "; bright areas stand in for the object"
        return f"{_SKILLS[metric]} ({place})"

    # First place among methods that all score like a control is no strength.
    earned = [metric for metric in better if not analysis.not_above(leader, metric)]
    if earned:
        best = min(earned, key=ranks.__getitem__)
        yield f"{label(leader)} is good at {skill(best)}, and weakest at {skill(worst)}."
    else:
        yield f"{label(leader)} is weakest at {skill(worst)}."


def _against_verdict(analysis: Analysis, ranking: Ranking) -> Iterator[str]:
    recommendation = analysis.recommendation
    if recommendation is None:
        return
    ranks = ranking.overall
    to_use = [name for name in recommendation.to_use if name in ranks]
    if not to_use:
        return
    leader = label(ranking.leader)
    lowest = max(to_use, key=ranks.__getitem__)
    overrated = [name for name in recommendation.to_avoid if name in ranks and ranks[name] < ranks[lowest]]
    if ranking.leader in recommendation.having("behind", "useless"):
        yield f"This disagrees with the verdict, in which {leader} is clearly behind {label(to_use[0])}."
    elif overrated:
        yield (
            f"This disagrees with the verdict: {they(overrated, 'ranks', 'rank')} above {label(lowest)} here, "
            "yet should be avoided."
        )
    elif ranking.leader in to_use:
        yield f"The verdict agrees that {leader} can be used."


def _uninformative(analysis: Analysis, ranking: Ranking) -> Iterator[str]:
    labels = [catalog.metric(metric).label for metric in ranking.weights if analysis.compared[metric].tells_nothing]
    if labels and ranking.images >= LEAST_IMAGES:
        verb = "tell" if len(labels) > 1 else "tells"
        yield f"{joined(labels)} {verb} nothing here: no method clearly beats both controls."


def _unfaithful(analysis: Analysis, ranking: Ranking) -> dict[str, str]:
    """Return, for each method that does not clearly beat both controls at faithfulness, the first that it does not."""
    faithfulness = analysis.compared.get("faithfulness")
    if faithfulness is None or faithfulness.images < LEAST_IMAGES:
        return {}
    unbeaten = {name: faithfulness.not_above(name) for name in ranking.overall}
    return {name: controls[0] for name, controls in unbeaten.items() if controls}


def _against_controls(unfaithful: dict[str, str]) -> Iterator[str]:
    clauses = []
    for control, description in _CONTROLS.items():
        names = [name for name, unbeaten in unfaithful.items() if unbeaten == control]
        if names:
            clauses.append(f"{they(names, 'does', 'do')} no better than {description}")
    if clauses:
        yield f"At {_SKILLS['faithfulness']}, {', and '.join(clauses)}, as far as these images show."


def _basis(ranking: Ranking) -> Iterator[str]:
    if len(ranking.weights) < len(catalog.RANKED):
        counted = joined(catalog.metric(metric).label for metric in ranking.weights)
        yield f"This rests on {len(ranking.weights)} of the six qualities: {counted}."
    weighted = weighting(ranking.weights)
    if weighted:
        yield weighted


def tell(analysis: Analysis, weights: Weights | None = None) -> Statement:
    ranking = analysis.decide(weights)
    if ranking is None:
        if analysis.weights() and not any(analysis.weights(weights).values()):
            return Statement("Nothing counts yet.", ["Give at least one quality a weight above 0."])
        return Statement("No ranking yet.", ["None of the six qualities that count has a score for every method."])

    headline, grounds = _first_place(analysis, ranking)
    unfaithful = _unfaithful(analysis, ranking)
    if ranking.winner and unfaithful.get(ranking.winner) == "random":
        headline = f"{label(ranking.winner)} ranks first, but is no better than random at finding what matters."
    sentences = [
        grounds,
        *_against_verdict(analysis, ranking),
        *_strengths(analysis, ranking),
        *_uninformative(analysis, ranking),
        *_against_controls(unfaithful),
        *_basis(ranking),
    ]
    return Statement(headline, sentences)
