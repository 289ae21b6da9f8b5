"""A retest: the deciding command of a demonstrated trial, run twice on newer code with no repair."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import CorpusFile
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Copies, Isolation, Tests, TrialReport
from ledger.core.trials import base
from ledger.core.trials.task import Exit
from ledger.core.trials.v2 import paths, records
from ledger.core.trials.v2.outcomes import Outcome, unusable
from ledger.core.trials.v2.results import NAMED_TESTS, Verdict
from ledger.core.trials.v2.trial import clashing


class Retest(base.Trial):
    rules = 2

    def __init__(self, demonstrated: base.Trial, fixed: list[str], newest: Frozen) -> None:
        super().__init__(newest, demonstrated.finding, demonstrated.reproducer, demonstrated.attached)
        self._earlier, self._fixed = demonstrated, set(fixed)

    @cached_property
    def files(self) -> Mapping[str, CorpusFile]:
        return paths.files(self.frozen)

    @property
    def changes(self) -> Mapping[str, base.Change]:
        return {}

    @cached_property
    def copies(self) -> Copies:
        original = records.digest({path: file.sha256 for path, file in self.files.items()})
        return Copies(original=original, sabotaged=None, repaired=None)

    def _moved(self, path: str) -> str:
        """Follow the corpus folder, which may lie elsewhere in the newer copy."""
        then, now = paths.layout(self._earlier.frozen).corpus, paths.layout(self.frozen).corpus
        inside = "" if path == then else paths.below(then, path)
        return path if inside is None else paths.joined(now, inside)

    @cached_property
    def steps(self) -> Sequence[base.Planned]:
        first = self._earlier.deciding
        assert first
        brought = {self._moved(path): file for path, file in first.task.overlay.items()}
        if clash := clashing(brought, self.files, self.frozen):
            raise base.Mismatch(f"Its reproducer would write {clash}, where only a new file or a test may go.")
        task = replace(first.task, cwd=self._moved(first.task.cwd), overlay=brought)
        return [
            base.Planned(first.command, "original", None, replace(task, name=task.name + suffix), round)
            for round, suffix in ((1, ""), (2, "-2"))
        ]

    def patch(self, folder: str = "") -> bytes:
        return b""

    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        result, reason, tests = self._decide(Outcome(exits))
        return TrialReport(
            run=run,
            finding=self.finding.id,
            result=result,
            reason=reason,
            frozen=self.reproducer is None,
            probe=None,
            probes=[],
            steps=records.steps(self.steps, exits),
            isolation=isolation,
            patch_sha256=None,
            tests=tests,
        )

    def _decide(self, now: Outcome) -> Verdict:
        if now.in_setup:
            return Verdict("inconclusive", "setup_failed")
        if reason := next(filter(None, map(unusable, now.exits)), None):
            return Verdict("inconclusive", reason)
        if not self._fixed:
            if now.flaky or now.not_collected:
                return Verdict("inconclusive", "flaky" if now.flaky else "not_collected")
            return Verdict("fixed" if now.clean else "still_fails")
        # Only the tests that the repair made pass speak of this fault. Others may fail for reasons of their own.
        # But a list that is full may have been cut, and then any test may be one of them.
        named = self._fixed | now.failing | now.unstable if len(self._fixed) >= NAMED_TESTS else self._fixed
        tests = Tests(
            fixed=sorted(named & now.passing),
            broken=[],
            still_failing=sorted(named & now.failing)[:NAMED_TESTS],
            unstable=sorted(named & now.unstable)[:NAMED_TESTS],
            still_passing=len(now.passing - named),
        )
        if tests.still_failing:
            return Verdict("still_fails", None, tests)
        if named <= now.passing:
            if now.accounted_for or now.unstable:
                return Verdict("fixed", None, tests)
            return Verdict("inconclusive", "flaky", tests) if now.flaky else Verdict("still_fails", None, tests)
        if tests.unstable or now.not_collected:
            return Verdict("inconclusive", "flaky" if tests.unstable else "not_collected", tests)
        return Verdict("inconclusive", "test_missing" if now.reported else "no_report", tests)

    def gaps(self, report: TrialReport) -> list[Gap]:
        fixed = report.result == "fixed"
        of_finding = {
            "classification": True,
            "consequence": True,
            "fix_complete": fixed,
            "tests_ran": not self._fixed,
            "report_honest": bool(self._fixed),
            "test_untouched": fixed and self._tests_changed(),
            "frozen_command": not report.frozen,
        }
        return records.gaps(report, of_finding)

    def _tests_changed(self) -> bool:
        then, task = self._earlier.frozen, self.steps[0].task
        named = {paths.joined(task.cwd, word.removeprefix("./")) for word in task.argv}
        return any(
            moved not in self.files or self.files[moved].sha256 != file.sha256
            for path, file in self._earlier.files.items()
            if (moved := self._moved(path)) in named or paths.is_test(then.settings, paths.layout(then).corpus, path)
        )

    def recorded_exits(self, receipt: Receipt, report: TrialReport, evidence: base.Evidence) -> list[Exit] | None:
        return records.exits(self, receipt, report, evidence)
