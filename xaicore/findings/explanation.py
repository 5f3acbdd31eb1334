"""One image's live explanation: its sentence, its maps and regions, and how far each map can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from xaicore import catalog, drawing
from xaicore.content import Block, Columns, Entry, Figure, Figures, Finding, FromImages, Legend, Table, Text
from xaicore.engine.explanation import Explanation
from xaicore.findings import entries
from xaicore.findings.heatmaps import USUAL_STYLE, MapStyle, method_figure
from xaicore.live.side_by_side import RegionCheck, Request, SideBySide, with_control
from xaicore.records import Score
from xaicore.stats.recommendation import Recommendation
from xaicore.verdict import advice
from xaicore.words import area, methods, paragraph, plural, they

TOP_CLASSES = 5

_MAPS_BEFORE_REGIONS = 2
"""The regions follow the two maps that the page always has, so that all four are on the first screen."""
_NOISE = 0.14
"""Two standard errors of chance, for the mean of two correlations over 100 sets each."""
_LARGELY_AGREE = 0.6
_PARTLY_AGREE = 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class Explained:
    """Its methods read the maps as they are at that moment, since those may still be sharpening."""

    name: str
    whole: SideBySide
    current: SideBySide
    """The image with the reader's box covered. Without a box, this is ``whole``."""
    requests: Sequence[Request]
    notes: Sequence[str] = ()
    """What was done to the image as it was read."""
    verdict: Recommendation | None = None
    style: MapStyle = USUAL_STYLE
    _colours: WeakKeyDictionary[Explanation, np.ndarray] = field(default_factory=WeakKeyDictionary, init=False)

    def colours(self, explanation: Explanation) -> np.ndarray:
        """Colour a map once, however many files show it."""
        if explanation not in self._colours:
            self._colours[explanation] = self.style.colours(explanation.map)
        return self._colours[explanation]

    def heatmap(self, explanation: Explanation) -> np.ndarray:
        return drawing.over(self.colours(explanation), self.current.picture)

    def finding(self) -> Finding:
        """Put every part together, for a file that stands alone."""
        source = f"{self.name}, under {catalog.model_label(self.current.model.name)}."
        notes = [self._untested(), self.which_to_believe(), source, *self.notes]
        pictures = FromImages(None, lambda: [Figures([*self._photos(), *self.maps_and_regions()], "fifths")])
        return Finding(
            headline=self.sentence(),
            evidence=[pictures, Legend()],
            details=[*self.tables(), *(Text(note, "note") for note in notes if note)],
        )

    def which_to_believe(self) -> str:
        if self.verdict is None:
            return ""
        return which_to_believe(self.verdict, [request.method for request in self.requests])

    def sentence(self) -> str:
        current = self.current
        opening = "The" if current.covered is None else "With the box covered, the"
        predicted = current.model.classes[current.predicted]
        answer = f"{opening} model says {predicted} ({current.probabilities[current.predicted]:.1%} sure)."
        finished = [request for request in self.requests if request in current.finished]
        return paragraph(answer, *map(self.sentence_of, finished))

    def sentence_of(self, request: Request) -> str:
        """Say what one finished method found. A method that gives only a map has at most a note."""
        check = self.current.region_checks.get(request)
        note = self.current.explanations[request].note
        if check is None:
            return note or ""
        return paragraph(self._sufficient(request, check), self._necessary(request, check), note)

    def _sufficient(self, request: Request, check: RegionCheck) -> str:
        current = self.current
        name = current.model.classes[request.target]
        probability = current.probabilities[request.target]
        region = f"{area(check.sufficient_area)} of this image"
        if current.explanations[request].by_logit:
            return f"{region} holds half of the evidence for {name}, of which the model is {probability:.1%} sure."
        image = "the whole image" if current.covered is None else "the image as it is covered"
        return (
            f"{region} is enough for the model to say {name}. "
            f"It is then {check.probability_alone:.1%} sure, against {probability:.1%} for {image}."
        )

    def _necessary(self, request: Request, check: RegionCheck) -> str:
        if check.necessary_area is None or check.predicted_without is None:
            return ""
        model = self.current.model
        if self.current.explanations[request].by_logit:
            effect = "takes half of it away"
        elif model.multi_label:
            effect = "takes that label below one half"
        else:
            effect = f"changes its answer to {model.classes[check.predicted_without]}"
        return f"Hiding {area(check.necessary_area)} {effect}."

    def _photos(self) -> list[Figure]:
        current = self.current
        if current.covered is None:
            return [Figure(pixels=current.picture, title="The image", lines=["Exactly what the model saw."])]
        outlined = drawing.outlined(current.picture, current.covered)
        return [
            Figure(pixels=self.whole.picture, title="The image", lines=["Before the box was covered."]),
            Figure(pixels=outlined, title="What the model saw", lines=["The outlined box was covered."]),
        ]

    def maps_and_regions(self) -> list[Figure]:
        maps = [self._map(request) for request in self.requests]
        regions = [figure for request in self.requests for figure in self._regions(request)]
        return maps[:_MAPS_BEFORE_REGIONS] + regions + maps[_MAPS_BEFORE_REGIONS:]

    def _map(self, request: Request) -> Figure:
        current = self.current
        explanation = current.explanations.get(request)
        heatmap = None
        effort = "Waiting…"
        if explanation:
            heatmap = self.heatmap(explanation)
            state = "After" if request in current.finished else "Unfinished:"
            effort = f"{state} {plural(explanation.model_calls, 'run')} of the model."
        line = current.refusals.get(request) or f"Why {current.model.classes[request.target]}? {effort}"
        return method_figure(request.method, heatmap, [line])

    def _regions(self, request: Request) -> list[Figure]:
        gives_regions = "mask" in catalog.method(request.method).settings.model_fields
        if not gives_regions:
            return []
        explanation = self.current.explanations.get(request)
        sufficient = explanation.mask if explanation else None
        necessary = explanation.necessary if explanation else None
        what = "half of the evidence" if explanation and explanation.by_logit else "the answer"
        return [
            self._region(request, sufficient, title="Enough on its own", claim=f"Alone, it keeps {what}."),
            self._region(request, necessary, title="Needed", claim=f"Hidden, it takes {what} away."),
        ]

    def _region(self, request: Request, mask: np.ndarray | None, title: str, claim: str) -> Figure:
        finished = request in self.current.finished
        if mask is None:
            return Figure(pixels=None, title=title, lines=["There is no such region." if finished else "Waiting…"])
        line = claim if finished else "Unfinished: it may still shrink."
        return Figure(pixels=drawing.spotlight(self.current.picture, mask), title=title, lines=[line])

    def tables(self) -> list[Block]:
        """Return the model's answers, and as far as they are known, each map's faithfulness and their agreement."""
        checks = [[table] if table.rows else [] for table in (self._faithfulness(), self._agreement())]
        return [Columns([[self._answers()], []], gap="medium"), Columns(checks, gap="medium")]

    def _answers(self) -> Table:
        whole = self.whole
        current = self.current
        columns = {"Sure": whole} if current is whole else {"Whole": whole, "Covered": current}
        likeliest = np.argsort(-current.probabilities)[:TOP_CLASSES].tolist()
        labels = list(dict.fromkeys([current.predicted, whole.predicted, *likeliest]))[:TOP_CLASSES]
        rows = []
        for label in labels:
            probabilities = [float(image.probabilities[label]) for image in columns.values()]
            shares = [entries.share(probability, digits=1, shade=probability) for probability in probabilities]
            rows.append([Entry(whole.model.classes[label]), *shares])
        return Table(name="answers", header=entries.headings("The model says", *columns), rows=rows)

    def _faithfulness(self) -> Table:
        scores = self.current.faithfulness
        scored = [request for request in with_control(self.requests) if request in scores]
        return Table(
            name="faithfulness",
            header=[Entry("Method"), Entry("Faithful", "higher is better")],
            rows=[[entries.method(request.method), _faithfulness_entry(scores[request])] for request in scored],
            caption=(
                "How well each map foretells what hiding parts of this image does: 1 is perfectly, "
                "and near or below 0 is what noise gets."
            ),
        )

    def _agreement(self) -> Table:
        rows = [
            [Entry(methods([first.method, second.method])), _agreement_entry(correlation)]
            for (first, second), correlation in self.current.agreement(self.requests).items()
        ]
        return Table(
            name="agreement",
            header=entries.headings("Methods", "Agreement"),
            rows=rows,
            caption="Whether two maps put the image's parts in the same order: 1 is fully, 0 or less not at all.",
        )

    def _untested(self) -> str:
        current = self.current
        mapped = [request for request in self.requests if request in current.explanations]
        untested = [request.method for request in mapped if request not in current.faithfulness]
        return f"{they(untested, 'was', 'were')} not tested against noise on this image." if untested else ""


def which_to_believe(verdict: Recommendation, shown: Sequence[str]) -> str:
    """Say which map of one image to believe, where those methods are shown side by side."""
    advised = advice.advice(verdict)
    worse = [name for name in shown if advised.get(name) in ("Avoid", "Behind")]
    sentence = f"Believe {methods(verdict.to_use, 'or')}: that is the verdict of the tests on this model."
    if worse:
        sentence += f" {they(worse, 'was', 'were')} behind."
    return sentence


def _faithfulness_entry(score: Score) -> Entry:
    is_noise = score.value is None or score.value < _NOISE
    judgement = score.reason or ("no better than noise here" if is_noise else "better than noise")
    return entries.number(score.value, note=judgement, more={"In words": judgement})


def _agreement_entry(correlation: float) -> Entry:
    if correlation > _LARGELY_AGREE:
        judgement = "largely agree"
    elif correlation > _PARTLY_AGREE:
        judgement = "partly agree"
    else:
        judgement = "do not agree"
    return entries.number(correlation, note=judgement, more={"In words": judgement})
