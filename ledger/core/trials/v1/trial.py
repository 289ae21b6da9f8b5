"""Version 1 of the trial rules, behind the interface that all versions share."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from ledger.core.format.prior import CorpusFile
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Copies, Isolation, TrialReport
from ledger.core.trials import base, recompute
from ledger.core.trials.task import Exit
from ledger.core.trials.v1 import patches, planning, results


class Trial(base.Trial):
    rules = planning.RULES

    @cached_property
    def _case(self) -> planning.Case:
        return planning.Case(self.frozen, self.finding, self.reproducer, self.attached)

    @property
    def files(self) -> Mapping[str, CorpusFile]:
        return self.frozen.files

    @property
    def changes(self) -> Mapping[str, base.Change]:
        versions = self._case.versions
        if "repaired" not in versions:
            return {}
        return {self._case.path: base.Change(versions["original"], versions["repaired"])}

    @property
    def copies(self) -> Copies:
        return self._case.copies

    @cached_property
    def steps(self) -> Sequence[base.Planned]:
        return [base.Planned(step.command, step.on, step.condition, step.task) for step in self._case.steps]

    def patch(self, folder: str = "") -> bytes:
        above = f"{folder}/" if folder else ""
        return b"".join(patches.unified(above + path, *change) for path, change in self.changes.items())

    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        return results.report(self._case, run, exits, isolation)

    def gaps(self, report: TrialReport) -> list[Gap]:
        return results.gaps(self._case, report)

    def recorded_exits(self, receipt: Receipt, report: TrialReport, evidence: base.Evidence) -> list[Exit] | None:
        if report.isolation.sandbox == "trueforge":
            return recompute.relayed_exits(self, receipt, evidence)
        # Only whether there was output matters to the report.
        return [Exit(step.ended, step.exit_code, b"." if step.output else b"") for step in report.steps]
