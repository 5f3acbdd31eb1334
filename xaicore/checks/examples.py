"""The pictures that show what a check found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xaicore import drawing
from xaicore.checks import sources
from xaicore.checks.mistakes import Answered
from xaicore.data.dataset import Dataset
from xaicore.data.smoothing import smoothed
from xaicore.data.source import Item
from xaicore.data.splitting import in_turn
from xaicore.data.survey import pinned
from xaicore.records import Classifier
from xaicore.records.checks import WORST_MISTAKES, Example, Examples, Mistake, Mistakes, Relation
from xaicore.records.concerns import level_of_recall

SHOWN = 4
_LONGEST_SIDE = 192
_MOST_CLASSES = 8
"""So many of the weakest classes get pictures."""


@dataclass(frozen=True, eq=False)
class Illustrator:
    dataset: Dataset
    classifier: Classifier

    def _file(self, item: Item) -> np.ndarray:
        """Draw the whole image in its own proportions, which the model's framing would hide."""
        preprocessor = self.classifier.preprocessor
        raster = pinned(item, self.dataset.facts[item.name]).load()
        return drawing.picture(preprocessor.framing.whole(raster, _LONGEST_SIDE), preprocessor.display)

    def of_leaks(self, leaked: Sequence[tuple[Item, Item, Relation]]) -> list[Example]:
        """Show two pairs, of different relations where there are several."""
        by_relation: dict[Relation, list[tuple[Item, Item, Relation]]] = {}
        for pair in leaked:
            by_relation.setdefault(pair[2], []).append(pair)
        examples = []
        for test, training, relation in in_turn(by_relation.values())[: SHOWN // 2]:
            examples.append(Example(self._file(test), "A test image", [test.label]))
            examples.append(Example(self._file(training), "In training", [relation.capitalize()]))
        return examples

    def of_source(self, found: sources.Found) -> list[Example]:
        examples = []
        for items, split in ((found.own, "A test image"), (found.others, "In training")):
            for item in items[: SHOWN // 2]:
                trait = sources.DESCRIPTIONS[found.giveaway.trait](self.dataset.facts[item.name])
                title = split if found.giveaway.label is None else item.label
                examples.append(Example(self._file(item), title, [trait.replace("files", "file") or "Not a JPEG file"]))
        return examples

    def of_mistakes(
        self, answered: Answered, found: Mistakes, wrong: Mapping[int, Mistake], maps: Mapping[int, np.ndarray | None]
    ) -> Examples:
        """``wrong`` has every mistake by its position, the surest first, and ``maps`` those of the worst."""
        weak = [label for label, recall in found.recalls.items() if level_of_recall(recall, found.min_recall)]
        chosen = {
            f"class {label}": [position for position, mistake in wrong.items() if mistake.label == label]
            for label in sorted(weak, key=lambda label: found.recalls[label].share)[:_MOST_CLASSES]
        }
        for part in reversed(found.slices):  # so the least accurate of a column stays
            if part.is_worse:
                inside = set(answered.positions_of(part))
                chosen[f"column {part.column}"] = [position for position in wrong if position in inside]
        examples = {
            key: [self._mistake(position, wrong[position]) for position in positions[:SHOWN]]
            for key, positions in chosen.items()
        }
        examples[WORST_MISTAKES] = [
            example
            for position, values in maps.items()
            for example in self._explained(position, wrong[position], values)
        ]
        return examples

    def _mistake(self, position: int, mistake: Mistake) -> Example:
        item = self.dataset.test[position]
        answer = f"Model: {self.classifier.classes[mistake.predicted]} ({mistake.probability:.0%} sure)"
        return Example(self._file(item), item.label, [answer])

    def _explained(self, position: int, mistake: Mistake, values: np.ndarray | None) -> list[Example]:
        """Show what the model saw, and then its heatmap. Where the method failed, the image stands for that."""
        item = self.dataset.test[position]
        preprocessor = self.classifier.preprocessor
        seen = drawing.picture(preprocessor.frame(item.load()), preprocessor.display)
        heatmap = seen if values is None else drawing.heatmap(smoothed(values), seen)
        _, title, lines = self._mistake(position, mistake)
        if values is None:
            lines.append("Its heatmap failed.")
        return [
            Example(drawing.thumbnail(seen, _LONGEST_SIDE), title, [item.name]),
            Example(drawing.thumbnail(heatmap, _LONGEST_SIDE), title, lines),
        ]
