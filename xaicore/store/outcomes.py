"""The ranks and verdicts that the file's views show. They are worked out by the code that the pages use."""

import math

import duckdb

from xaicore import catalog
from xaicore.stats import ranking
from xaicore.stats.recommendation import recommend
from xaicore.store.reader import Results
from xaicore.store.schema import put


def forget(connection: duckdb.DuckDBPyConnection, study: str) -> None:
    """In the transaction that changes the study's cells, so that no kill leaves an outcome that is out of date."""
    for table in ("mean_ranks", "statuses"):
        connection.execute(f"DELETE FROM file.{table} WHERE study = ?", [study])


def fill_in(results: Results) -> None:
    """For each study that has none."""
    known = results.rows("SELECT study FROM file.mean_ranks UNION SELECT study FROM file.statuses")
    for study in (study for study in results.studies(scored=True) if (study.id,) not in known):
        scores = results.score_array(study)
        ranks = [
            (study.id, method, metric, float(places[0].mean()))
            for metric, each in ranking.compare(scores.select(catalog.RANKED), resamples=0).items()
            for method, places in each.ranks.items()
        ]
        put(results.connection, "mean_ranks", 0, ranks)
        if found := recommend(scores):
            numbers = {method: (found.scores[method], *found.interval(method)) for method in found.statuses}
            rows = [
                (study.id, method, *(None if math.isnan(number) else number for number in numbers[method]), status)
                for method, status in found.statuses.items()
            ]
            put(results.connection, "statuses", 0, rows)
