"""The ranks and verdicts that the file's views show. They are worked out by the code that the pages use."""

import duckdb

from xaicore import catalog
from xaicore.stats import ranking
from xaicore.stats.recommendation import recommend
from xaicore.stats.scores import ScoreArray
from xaicore.store import audit_outcomes
from xaicore.store.codec import null_if_nan
from xaicore.store.reader import Results
from xaicore.store.schema import Row, put


def forget(connection: duckdb.DuckDBPyConnection, study: str) -> None:
    """Delete a study's outcomes. Do so in the transaction that changes its cells, or a kill may leave stale ones."""
    for table in ("mean_ranks", "statuses"):
        connection.execute(f"DELETE FROM file.{table} WHERE study = ?", [study])


def fill_in(results: Results) -> None:
    """Work out the ranks and the verdict of each study that has neither, and the outcome of each audit."""
    audit_outcomes.fill_in(results)
    query = "SELECT study FROM file.mean_ranks UNION SELECT study FROM file.statuses"
    known = {study for (study,) in results.rows(query)}
    for study in results.studies(scored=True):
        if study.id in known:
            continue
        scores = results.score_array(study)
        put(results.connection, "mean_ranks", _mean_ranks(study.id, scores))
        put(results.connection, "statuses", _statuses(study.id, scores))


def _mean_ranks(study: str, scores: ScoreArray) -> list[Row]:
    comparisons = ranking.compare(scores.select(catalog.RANKED), resamples=0)
    rows = []
    for metric, comparison in comparisons.items():
        for method, ranks in comparison.ranks.items():
            rows.append({"study": study, "method": method, "metric": metric, "mean_rank": float(ranks[0].mean())})
    return rows


def _statuses(study: str, scores: ScoreArray) -> list[Row]:
    verdict = recommend(scores)
    if verdict is None:
        return []
    rows = []
    for method, status in verdict.statuses.items():
        low, high = verdict.interval(method)
        rows.append(
            {
                "study": study,
                "method": method,
                "score": null_if_nan(verdict.scores[method]),
                "low": null_if_nan(low),
                "high": null_if_nan(high),
                "status": status,
            }
        )
    return rows
