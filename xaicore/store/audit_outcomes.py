"""The outcomes and findings of audits, as the file's views show them."""

from collections import Counter

import duckdb

from xaicore.records.concerns import concerns, finding_rows, outcome_of_model
from xaicore.store.reader import Results
from xaicore.store.schema import put


def forget(connection: duckdb.DuckDBPyConnection, classifier: str) -> None:
    """Delete a model's outcome. Do so in the transaction that changes its audit, or a kill may leave a stale one."""
    for table in ("audit_outcomes", "audit_findings"):
        connection.execute(f"DELETE FROM file.{table} WHERE classifier = ?", [classifier])


def model_names(results: Results) -> dict[str, str]:
    """Name each audited model. Of several with one name and dataset, each later one gets a version number."""
    audited = results.audited()
    seen: Counter[tuple[str, str]] = Counter()
    names = {}
    for key, classifier in results.classifiers().items():
        if key in audited:
            seen[classifier.dataset, classifier.model] += 1
            version = seen[classifier.dataset, classifier.model]
            names[key] = classifier.model if version == 1 else f"{classifier.model}, version {version}"
    return names


def fill_in(results: Results) -> None:
    """Work out the outcome and the findings of each audited model that has none, or has them under another name."""
    known = dict(results.rows("SELECT classifier, model FROM file.audit_outcomes"))
    classifiers = results.classifiers()
    for key, name in model_names(results).items():
        if known.get(key) == name:
            continue
        classes = classifiers[key].classes
        audited = results.audits(key)
        checks = results.checks(key, with_values=True)
        findings = [{"classifier": key, **row} for row in finding_rows(classes, concerns(classes, audited, checks))]
        forget(results.connection, key)
        put(results.connection, "audit_findings", findings)
        outcome = {"classifier": key, "model": name, "outcome": outcome_of_model(classes, audited, checks)}
        put(results.connection, "audit_outcomes", [outcome])  # last, since this marks the model as done
