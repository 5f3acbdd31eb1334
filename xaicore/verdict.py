"""A study's result in plain sentences, and whether it holds when the study is looked at another way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from xaicore import catalog, stats
from xaicore.catalog import label
from xaicore.records import StoredStudy
from xaicore.stats import Comparison, Cube, Standing
from xaicore.store.reader import Results

Weights = Mapping[str, float]

WEAK_ACCURACY = 0.8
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


@dataclass(frozen=True, eq=False)
class Analysis:
    study: StoredStudy
    cube: Cube
    compared: dict[str, Comparison]
    costs: pd.DataFrame
    accuracy: float
    left_out: list[str]
    """Methods that have no score at all."""

    def weights(self, given: Weights | None = None) -> dict[str, float]:
        counted = stats.equal_weights(self.cube, self.study.recipe.get("metrics", ()))
        return {metric: (given or {}).get(metric, 1.0) for metric in counted}

    def decide(self, weights: Weights | None = None) -> Standing | None:
        return stats.decide(self.compared, self.weights(weights))

    @property
    def ranked(self) -> list[str]:
        return catalog.in_order({name for each in self.compared.values() for name in each.ranks})

    @property
    def methods(self) -> list[str]:
        """With the controls."""
        return catalog.in_order({name for each in self.compared.values() for name in each.means})

    def not_above(self, method: str, metric: str) -> list[str]:
        """The controls that the method is not clearly better than."""
        each = self.compared.get(metric)
        if each is None or method not in each.ranks:
            return []
        return [name for name in catalog.CONTROLS if name in each.means and not each.beats(method, name)]


@dataclass(frozen=True)
class Verdict:
    headline: str
    sentences: list[str]


def analyse(results: Results, study: StoredStudy, only: Sequence[str] | None = None) -> Analysis:
    cube = results.cube(study)
    compared = stats.compare(cube, only) if cube.images else {}
    scored = {
        name for name, values in zip(cube.methods, cube.values.swapaxes(0, 1), strict=True) if pd.notna(values).any()
    }
    left_out = [name for name in cube.methods if name not in scored and (only is None or name in only)]
    heads = results.heads(study.classifier.id)[: study.seeds]
    accuracy = sum(head.accuracy for head in heads) / max(1, len(heads))
    return Analysis(study, cube, compared, results.costs(study.id), accuracy, left_out)


def joined(names: Iterable[str], word: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def outcome(standing: Standing) -> str:
    """How sure the first place is."""
    if len(standing.overall) == 1:
        return ALONE
    if standing.images < stats.LEAST_IMAGES:
        return TOO_FEW
    return MISSING if standing.missing else CLEAR if standing.winner else TOO_CLOSE


def weighting(weights: Weights) -> str:
    """A sentence, unless all count alike."""
    listed = ", ".join(f"{catalog.METRICS[metric].label} {weight:g}" for metric, weight in weights.items())
    return f"The qualities are weighted: {listed}." if len(set(weights.values())) > 1 else ""


def _share(standing: Standing, method: str) -> str:
    return f"{int(standing.first[method] * 100 + 1e-9)}%"  # rounded down, so that 100% means every one


def _certainty(analysis: Analysis, standing: Standing) -> tuple[str, str]:
    leader, kind = label(standing.leader), outcome(standing)
    level = [label(name) for name in standing.leaders]
    leads = f"{leader} leads" if len(level) == 1 else f"{joined(level)} share the lead"
    if kind == ALONE:
        return f"Only {leader} was scored.", "There is nothing to rank it against."
    if kind == TOO_FEW:
        return "Too few images to name a winner.", (
            f"{leads} so far, but some qualities were measured on only {plural(standing.images, 'image')}, "
            f"and a verdict needs {stats.LEAST_IMAGES}."
        )
    if kind == MISSING:
        qualities = joined(f"“{catalog.METRICS[metric].question.lower()}”" for metric in standing.missing)
        return (
            "Scores are missing, so no winner is named.",
            f"{leads}, leaving out {qualities}, where not every method has a score.",
        )
    images = max(analysis.compared[metric].images for metric in standing.weights)
    stays = (
        f"first in {_share(standing, standing.leader)} of {stats.RESAMPLES:,} random "
        f"redraws of the {images:,} images tested"
    )
    if kind == CLEAR:
        return f"Use {leader}.", f"It has the best overall rank of {len(standing.overall)} methods, and stays {stays}."
    rivals = joined([label(name) for name in standing.rivals] or ["the next"], "or")
    oftenest = max(standing.first, key=standing.first.__getitem__)
    instead = f" {label(oftenest)} comes first most often, in {_share(standing, oftenest)}."
    return (
        "Too close to call.",
        f"{leads}, but these images cannot tell {leader} from {rivals}: it comes {stays}, "
        f"and a winner needs {stats.needed_share(standing.images):.1%}." + instead * (oftenest != standing.leader),
    )


def _strengths(analysis: Analysis, standing: Standing) -> list[str]:
    leader, count = standing.leader, len(standing.overall)
    ranks = {metric: analysis.compared[metric].ranks[leader][0].mean() for metric in standing.weights}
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


def _cost(analysis: Analysis, standing: Standing) -> list[str]:
    """The leader's, and that of a cheaper method which may be as good."""
    costs, leader = analysis.costs, standing.leader
    if leader not in costs.index:
        return []

    def of(method: str) -> str:
        seconds, calls = costs.loc[method, ["seconds", "calls"]]
        took = "under 0.1" if seconds < 0.1 else f"about {seconds:.1f}"
        return f"{took} seconds and {plural(round(calls), 'run')} of the model"

    rivals = standing.rivals if outcome(standing) == TOO_CLOSE else []
    sound = [m for m in rivals if m in costs.index and not analysis.not_above(m, "faithfulness")]
    cheapest = min([leader, *sound], key=costs.seconds.__getitem__)
    one = "On a graphics card, one" if analysis.study.on_gpu else "One"
    told = f"{one} heatmap by {label(leader)} took {of(leader)}."
    return [told if cheapest == leader else f"{told} If time matters, take {label(cheapest)}: {of(cheapest)}."]


def _against_controls(analysis: Analysis, standing: Standing) -> tuple[bool, list[str]]:
    """Whether the leader is no better than noise at faithfulness, and what to say of it and the others."""
    each = analysis.compared.get("faithfulness")
    if each is None or each.images < stats.LEAST_IMAGES:
        return False, []
    unbeaten = {name: analysis.not_above(name, "faithfulness") for name in standing.overall}
    clauses = []
    for control, what in (("random", "random noise"), ("edges", "tracing the image's outlines")):
        if weak := [name for name, controls in unbeaten.items() if controls[:1] == [control]]:
            clauses.append(f"{joined(map(label, weak))} {'do' if len(weak) > 1 else 'does'} no better than {what}")
    told = f"At {_SKILLS['faithfulness']}, {', and '.join(clauses)}, as far as these images show."
    return "random" in unbeaten[standing.leader], [told] if clauses else []


def tell(analysis: Analysis, weights: Weights | None = None) -> Verdict:
    standing = analysis.decide(weights)
    if standing is None:
        if analysis.weights() and not any(analysis.weights(weights).values()):
            return Verdict("Nothing counts yet.", ["Give at least one quality a weight above 0."])
        return Verdict("No ranking yet.", ["None of the six qualities that count has a score for every method."])
    headline, certainty = _certainty(analysis, standing)
    useless, controls = _against_controls(analysis, standing)
    if useless and standing.winner:
        headline = f"{label(standing.winner)} ranks first, but is no better than random at finding what matters."
    sentences = [certainty, *_strengths(analysis, standing), *_cost(analysis, standing), *controls]
    if len(standing.weights) < len(catalog.RANKED):
        counted = joined(catalog.METRICS[metric].label for metric in standing.weights)
        sentences.append(f"This rests on {len(standing.weights)} of the six qualities: {counted}.")
    if weighted := weighting(standing.weights):
        sentences.append(weighted)
    if analysis.left_out:
        sentences.append(f"{joined(map(label, analysis.left_out))} gave no score on this model, and got no rank.")
    if analysis.accuracy < WEAK_ACCURACY:
        sentences.append(
            f"The classifier itself is weak: it gets {analysis.accuracy:.0%} of test images right, "
            "so these ranks may not hold for a better one."
        )
    return Verdict(headline, sentences)


def neighbours(study: StoredStudy, studies: Sequence[StoredStudy]) -> list[StoredStudy]:
    """Those that differ from it in the model or in the images, but not in both. Other models come first."""
    mine = study.classifier
    near = [s for s in studies if (s.classifier.dataset == mine.dataset) != (s.classifier.model == mine.model)]
    return sorted(near, key=lambda other: other.classifier.model == mine.model)


def variations(
    analysis: Analysis, weights: Weights | None, others: Sequence[Analysis]
) -> list[tuple[str, str, Standing]]:
    """(kind of change, the change, the standing under it). ``others`` are its ``neighbours``."""
    counted = analysis.weights(weights)
    found: list[tuple[str, str, Standing | None]] = []
    for seed in analysis.cube.seeds if len(analysis.cube.seeds) > 1 else ():
        found.append(
            (
                "The luck of training",
                f"Training run {seed + 1} alone",
                stats.decide(analysis.compared, counted, seed),
            )
        )
    for other in others:
        theirs, preset = other.study.classifier, f" ({other.study.name})" * (other.study.name != analysis.study.name)
        if theirs.model != analysis.study.classifier.model:
            found.append(("Another model", catalog.model_label(theirs.model) + preset, other.decide(weights)))
        else:
            found.append(("Other images", catalog.dataset_label(theirs.dataset) + preset, other.decide(weights)))
    scales = {"faithfulness_regions": "Large regions only", "faithfulness_pixels": "Single pixels only"}
    if counted.get("faithfulness") and scales.keys() <= analysis.compared.keys():
        for scale, words in scales.items():
            swapped = analysis.compared | {"faithfulness": analysis.compared[scale]}
            found.append(("What is hidden to test “Faithful”", words, stats.decide(swapped, counted)))
    for metric in (metric for metric, weight in counted.items() if weight):
        without = stats.decide(analysis.compared, counted | {metric: 0})
        found.append(("One quality left out", f"Without “{catalog.METRICS[metric].label}”", without))
    return [(kind, change, standing) for kind, change, standing in found if standing]
