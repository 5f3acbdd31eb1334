"""Adding audits to a results file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xaicore.records import Classifier
from xaicore.records.audits import ClassAudit, CueResult, figures
from xaicore.records.checks import Examples, Pair
from xaicore.store import audit_outcomes, check_codec, codec
from xaicore.store.schema import put
from xaicore.store.workfile import WorkFile


class AuditWriter(WorkFile):
    def add_audit(self, classifier: Classifier, audit: ClassAudit) -> None:
        """Store the audit of one class, in place of all that an earlier one left."""
        place = {"classifier": classifier.id, "label": audit.label}
        row = {**place, "figures": json.dumps(figures(audit)), "heatmap": codec.pack(audit.heatmap)}
        cues = [{**place, "class": classifier.classes[audit.label], **codec.pack_cue(cue)} for cue in audit.cues]
        held = [
            {**place, "id": cue.id, "arrays": codec.pack_named(cue.intervention)}
            for cue in audit.cues
            if cue.intervention
        ]
        with self.change() as connection:
            for table in ("audited_classes", "audit_cues", "interventions", "carriers"):
                connection.execute(f"DELETE FROM file.{table} WHERE (classifier, label) = ($classifier, $label)", place)
            put(connection, "audited_classes", [row])
            put(connection, "audit_cues", cues)
            put(connection, "interventions", held)
            audit_outcomes.forget(connection, classifier.id)

    def group_audits(self, classifiers: Sequence[str], group: str) -> None:
        """Record that these models are compared with each other, and were audited last."""
        rows = [{"classifier": classifier, "model_group": group} for classifier in classifiers]
        with self.change() as connection:
            put(connection, "audit_groups", rows, keys=["classifier"])

    def accept_cue(self, classifier: str, label: int, cue: CueResult) -> None:
        """Record that a cue in doubt belongs to its class. Its images are then no longer listed."""
        place = "(classifier, label) = ($classifier, $label)"
        values = {"classifier": classifier, "label": label}
        accepted = json.dumps(figures(replace(cue, is_accepted=True)))
        with self.change() as connection:
            connection.execute(
                f"UPDATE file.audit_cues SET figures = $figures WHERE {place} AND cue = $name",
                values | {"figures": accepted, "name": cue.name},
            )
            for table in ("interventions", "carriers"):
                connection.execute(f"DELETE FROM file.{table} WHERE {place} AND id = $id", values | {"id": cue.id})
            audit_outcomes.forget(connection, classifier)

    def add_carriers(self, classifier: str, found: Mapping[tuple[int, str], list[str]], part: int, parts: int) -> None:
        """Store, by class and cue, the images that carry it in one of so many parts of the dataset."""
        classes = self.read.classifiers()[classifier].classes
        labels = {label for label, _ in found}
        names = {(label, cue.id): cue.name for label in labels for cue in self.read.cues_of_class(classifier, label)}
        rows = [
            {"classifier": classifier, "label": label, "id": cue, "class": classes[label], "cue": names[label, cue]}
            | {"part": part, "parts": parts, "images": images}
            for (label, cue), images in found.items()
        ]
        with self.change() as connection:
            put(connection, "carriers", rows, keys=["classifier", "label", "id", "part"])

    def add_check(
        self,
        classifier: str,
        kind: str,
        record: Any,
        *,
        basis: str = "",
        examples: Examples | None = None,
        pairs: Sequence[Pair] = (),
    ) -> None:
        """Store the field ``kind`` of a model's ``Checks``, with a hash of what it was computed from."""
        row = {"classifier": classifier, "kind": kind, "basis": basis}
        row |= check_codec.pack(kind, record, examples or {}, pairs)
        with self.change() as connection:
            put(connection, "checks", [row], keys=["classifier", "kind"])
            audit_outcomes.forget(connection, classifier)

    def drop_check(self, classifier: str, kind: str) -> None:
        with self.change() as connection:
            connection.execute("DELETE FROM file.checks WHERE (classifier, kind) = (?, ?)", [classifier, kind])
            audit_outcomes.forget(connection, classifier)
