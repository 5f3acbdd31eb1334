"""The queries on the audits in a results file."""

import json
from collections.abc import Sequence

import numpy as np

from xaicore.records import Carriers, ClassAudit, CueResult
from xaicore.records.audits import class_audit, cue_result
from xaicore.records.checks import Checks, Examples, Pair
from xaicore.store import check_codec, codec
from xaicore.store.opening import OpenFile


class AuditReader(OpenFile):
    def audited(self) -> dict[str, str]:
        """Return the model group of each audited classifier. The one that was audited last comes first."""
        query = "SELECT classifier, model_group FROM file.audit_groups ORDER BY rowid DESC"
        return dict(self.rows(query))

    def audits(self, classifier: str, pictures_of: Sequence[int] = ()) -> list[ClassAudit]:
        """Return the audits in the order of the classes. Only the classes ``pictures_of`` come with their pictures."""

        def if_wanted(column: str) -> str:
            return f"CASE WHEN label IN (SELECT unnest($2::INT[])) THEN {column} END"

        pictures = ", ".join(if_wanted(column) for column in codec.PICTURES)
        cue_query = f"""SELECT label, figures, images, {pictures} FROM file.audit_cues
            WHERE classifier = $1 ORDER BY label, rowid"""
        audit_query = f"""SELECT label, figures, {if_wanted("heatmap")} FROM file.audited_classes
            WHERE classifier = $1 ORDER BY label, rowid"""
        cues: dict[int, list[CueResult]] = {}
        with self.reading():
            for label, figures, images, *blobs in self.rows(cue_query, classifier, list(pictures_of)):
                cues.setdefault(label, []).append(codec.unpack_cue(figures, images, *blobs))
            return [
                class_audit(json.loads(figures), cues=cues.get(label, []), heatmap=codec.unpack(heatmap))
                for label, figures, heatmap in self.rows(audit_query, classifier, list(pictures_of))
            ]

    def cues_of_class(self, classifier: str, label: int) -> list[CueResult]:
        """Return the figures of one class's cues, the gravest first."""
        query = "SELECT figures FROM file.audit_cues WHERE classifier = ? AND label = ? ORDER BY rowid"
        with self.reading():
            return [cue_result(json.loads(figures)) for (figures,) in self.rows(query, classifier, label)]

    def interventions_held(self, classifier: str) -> list[tuple[int, str]]:
        """Return the class and the id of each cue that can be applied again."""
        return self.rows("SELECT label, id FROM file.interventions WHERE classifier = ? ORDER BY ALL", classifier)

    def intervention(self, classifier: str, label: int, cue: str) -> dict[str, np.ndarray]:
        query = "SELECT arrays FROM file.interventions WHERE (classifier, label, id) = (?, ?, ?)"
        with self.reading():
            [(blob,)] = self.rows(query, classifier, label, cue)
            return codec.unpack_named(blob)

    def parts_listed(self, classifier: str) -> dict[tuple[int, str], set[int]]:
        """Return, by class and cue, the parts of the dataset that have been searched for its carriers."""
        query = "SELECT label, id, list(part) FROM file.carriers WHERE classifier = ? GROUP BY ALL"
        return {(label, cue): set(parts) for label, cue, parts in self.rows(query, classifier)}

    def carriers(self, classifier: str) -> dict[tuple[int, str], Carriers]:
        """Return, by class and cue, the images that carry it, as far as the file lists them."""
        query = """SELECT label, id, list_sort(flatten(list(images))), count(*) = max(parts)
            FROM file.carriers WHERE classifier = ? GROUP BY ALL"""
        return {(label, cue): Carriers(*listed) for label, cue, *listed in self.rows(query, classifier)}

    def checks(self, classifier: str, with_values: bool = False) -> Checks:
        """Return the checks of the data and the mistakes. Slices have their values only if those are asked for."""
        query = "SELECT kind, figures, CASE WHEN ? THEN slice_values END FROM file.checks WHERE classifier = ?"
        with self.reading():
            rows = self.rows(query, with_values, classifier)
            return Checks(**{kind: check_codec.unpack(kind, figures, values) for kind, figures, values in rows})

    def check_basis(self, classifier: str, kind: str) -> str | None:
        """Return the hash of what a stored check was computed from. It is empty in an export without images."""
        rows = self.rows(
            "SELECT coalesce(basis, '') FROM file.checks WHERE (classifier, kind) = (?, ?)", classifier, kind
        )
        return rows[0][0] if rows else None

    def examples(self, classifier: str) -> Examples:
        """Return the pictures of all checks, as far as the file holds them."""
        query = "SELECT captions, pictures FROM file.checks WHERE classifier = ? AND pictures IS NOT NULL"
        examples: Examples = {}
        with self.reading():
            for captions, pictures in self.rows(query, classifier):
                examples |= check_codec.unpack_examples(captions, pictures)
        return examples

    def holds_pairs(self, classifier: str) -> bool:
        return bool(self.rows("SELECT 1 FROM file.checks WHERE classifier = ? AND pairs IS NOT NULL", classifier))

    def pairs(self, classifier: str) -> list[Pair]:
        """Return the copies across splits and across classes, and the groups across splits."""
        query = "SELECT pairs FROM file.checks WHERE classifier = ? AND pairs IS NOT NULL"
        with self.reading():
            return [pair for (pairs,) in self.rows(query, classifier) for pair in check_codec.unpack_pairs(pairs)]
