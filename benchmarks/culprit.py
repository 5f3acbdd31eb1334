"""The share of mistakes that "Find the culprit" repairs, for each class with LIME runs in the shipped file."""

import numpy as np

from xaicore.explorer.collection import Collection
from xaicore.explorer.masker import SuperpixelMasker
from xaicore.store.reader import SHIPPED, Results


def main() -> None:
    with Results(SHIPPED) as results:
        for key, label, segmenter in results.lime_classes():
            classifier = results.classifiers()[key]
            shown = Collection(results, classifier, label, segmenter)
            runs = shown.runs()
            wrong = [s for s in shown.samples if s.pixels is not None and runs[s.name].predicted != label]
            found = [SuperpixelMasker(shown.model(), s.pixels, runs[s.name].segments).culprit(label) for s in wrong]
            sizes = [len(hidden) for hidden in found if hidden is not None]
            print(
                f"{classifier.dataset}, {classifier.model}, {classifier.classes[label]}, {segmenter}: "
                f"{len(sizes)} of {len(wrong)} mistakes repaired, by a median of {np.median(sizes):g} superpixels"
            )


if __name__ == "__main__":
    main()
