"""Every score of a study as one CSV file."""

from collections.abc import Mapping

import pandas as pd

from xaicore import catalog
from xaicore.content import spreadsheet
from xaicore.findings import wording
from xaicore.records import StoredStudy
from xaicore.store import export
from xaicore.store.reader import Results


def as_csv(results: Results, study: StoredStudy, facts: Mapping[str, str], images: bool) -> bytes:
    """Write the scores under the pages' names. Without ``images``, the user's own are numbered rather than named."""
    scores = results.scores(study.id) if images else export.numbered_scores(results, study)
    metrics = scores.metric.unique()
    frame = pd.DataFrame(
        {
            "Training run": scores.seed + 1,
            "Image": scores.image,
            "Method": scores.method.map({method: catalog.label(method) for method in scores.method.unique()}),
            "Quality": scores.metric.map({metric: catalog.metric(metric).label for metric in metrics}),
            "Score": scores.value,
            "Direction": scores.metric.map({metric: wording.direction(metric) for metric in metrics}),
            "Reason": scores.reason,
        }
    )
    return spreadsheet.write(list(frame.columns), frame.itertuples(index=False), facts)
