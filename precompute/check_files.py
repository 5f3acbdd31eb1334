"""The files that ``xaibench check`` and ``audit`` write. Their names are checked before the work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from xaicore.errors import UserError

if TYPE_CHECKING:
    from precompute.outcome import AuditOutcome

USUAL_REPORT = Path("report.html")


@dataclass(frozen=True, kw_only=True)
class Files:
    report: Path | None = None
    json: Path | None = None
    leaks: Path | None = None
    cue_images: Path | None = None
    images: bool = True
    """Without them, the report and the JSON file hold only what may leave without the images."""

    def check_names(self, inputs: Sequence[object]) -> None:
        """``inputs`` are the datasets, of which a labels file is a CSV file too."""
        taken = {Path(name).expanduser().resolve() for name in inputs if isinstance(name, str)}
        for option, file, endings in (
            ("--out", self.report, (".html", ".htm")),
            ("--json", self.json, (".json",)),
            ("--leaks", self.leaks, (".csv",)),
            ("--cue-images", self.cue_images, (".csv",)),
        ):
            if file is None:
                continue
            if file.suffix.lower() not in endings or file.is_dir():
                raise UserError(f"Give {option} the name of a file that ends in {endings[0]}, not {file.name}.")
            if file.resolve() in taken:
                raise UserError(f"{option} would overwrite {file}. Give it another name.")
            taken.add(file.resolve())

    def write(self, results: Path, outcome: "AuditOutcome") -> None:
        """Write them even if nothing is known, or an earlier run's pass would stay in their place."""
        from precompute.console import say
        from precompute.share import write_whole

        contents = self._contents(results, outcome)
        for file, content in contents.items():
            write_whole(file, content)
            say(f"Wrote {file}")
        for listing in (self.leaks, self.cue_images):
            if listing and listing not in contents:
                say(f"{listing} was not written, since the search for what it lists has not finished.")

    def _contents(self, results: Path, outcome: "AuditOutcome") -> dict[Path, bytes]:
        from xaicore.content import spreadsheet
        from xaicore.findings import audit, checks
        from xaicore.sending import audit_json, report
        from xaicore.store.reader import Results
        from xaicore.verdict.audits import model_groups

        if not outcome.classifiers:
            unchecked = {
                self.report: report.of_unchecked(outcome.models),
                self.json: audit_json.of_unchecked(outcome.models),
            }
            return {file: content for file, content in unchecked.items() if file}
        with Results(results.expanduser()) as opened:
            groups = model_groups(opened, outcome.classifiers, self.images)
            every = [each for group in groups for each in group]
            studies = [study for study in opened.studies() if study.classifier.id in outcome.classifiers]
            makers = {
                self.report: lambda: report.render(opened, studies, {}, images=self.images).encode(errors="replace"),
                self.json: lambda: audit_json.render(opened, groups, outcome.outcome),
                self.leaks: lambda: spreadsheet.render(checks.pairs(opened, every)),
                self.cue_images: lambda: spreadsheet.render(audit.images_with_cues(every)),
            }
            if not all(each.checks.leaks for each in every):  # an empty list would read as "no leaks"
                del makers[self.leaks]
            return {file: make() for file, make in makers.items() if file}


def usual_report() -> Path:
    """Return the report's name where the user gives none. It replaces only an earlier report."""
    if USUAL_REPORT.is_file() and b"Written by XAI Bench" not in USUAL_REPORT.read_bytes():
        raise UserError(f"{USUAL_REPORT} exists, and is not one of our reports. Name the report with --out.")
    return USUAL_REPORT
