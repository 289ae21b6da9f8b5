"""A retest: the deciding command of a demonstrated trial, run twice on newer code with no repair."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Final

from ledger.core.format.patterns import below, joined
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import GapKey
from ledger.core.format.trial import Copies, Isolation, Tests, TrialReport
from ledger.core.protocols.trials import languages, observers, paths, plan, variants
from ledger.core.protocols.trials.plan import clashing
from ledger.core.protocols.trials.results import NAMED_TESTS, CommandOutcome, Decision, unusable
from ledger.core.protocols.trials.tasks import Exit

_SCRIPTS: Final = {r"\b(?:npm|pnpm|yarn) ": r"package\.json", r"(?:^| )make\b": r"GNUmakefile|[Mm]akefile"}


class Retest(plan.Trial):
    def __init__(self, version: int, demonstrated: plan.Trial, fixed: list[str], newest: Frozen) -> None:
        super().__init__(version, newest, demonstrated.finding, demonstrated.reproducer, demonstrated.attached)
        self._earlier, self._fixed = demonstrated, set(fixed)

    @cached_property
    def changes(self) -> Mapping[str, plan.FileChange]:
        return {}

    @cached_property
    def copies(self) -> Copies:
        original = plan.digest({path: file.sha256 for path, file in self.files.items()})
        return Copies(original=original, sabotaged=None, repaired=None)

    @property
    def deciding(self) -> plan.Planned:
        return self.steps[0]

    def _moved(self, path: str) -> str:
        """Follow the corpus folder, which may lie elsewhere in the newer copy."""
        then, now = self._earlier.frozen.layout.corpus, self.frozen.layout.corpus
        inside = "" if path == then else below(then, path)
        return path if inside is None else joined(now, inside)

    @cached_property
    def steps(self) -> Sequence[plan.Planned]:
        first = self._earlier.deciding
        assert first
        brought = {self._moved(path): file for path, file in first.task.overlay.items()}
        if clash := clashing(brought, self.files, self.frozen):
            raise plan.Mismatch(f"Its reproducer would write {clash}, where only a new file or a test may go.")
        task = replace(first.task, cwd=self._moved(first.task.cwd), overlay=brought)
        if self.protocol.examines:
            task = observers.observed(task, self._watch(brought), paths.imports(self.frozen, self.finding.path))
        return [
            plan.Planned(first.command, "original", None, replace(task, name=f"{task.name}-original{suffix}"), round)
            for round, suffix in ((1, ""), (2, "-2"))
        ]

    def _watch(self, brought: Collection[str]) -> Iterator[str]:
        """An exit cuts the test short if the repaired file had none, or if it comes as changed code is imported."""
        path = str(self.finding.path)
        if (change := self._earlier.changes.get(path)) and not variants.can_exit(
            variants.Marked(path, change.after, [])
        ):
            yield f"edited {joined(self.frozen.layout.corpus, path)}"
        then = {self._moved(it): file.sha256 for it, file in self._earlier.files.items()}
        changed = (it for it, file in self.files.items() if file.sha256 != then.get(it) and it not in brought)
        yield from (f"imported {it}" for it in changed if languages.of(it))
        yield from (f"own {it}" for it in brought)

    def _noted(self, end: Exit) -> Exit:
        notes = (it for it in end.notes if re.fullmatch(r"disarmed|exit 0 [0-9]{1,9} .{1,500}", it))
        return replace(end, notes=tuple(sorted(set(notes))[:1]) if self.protocol.examines else ())

    def conduct(self, execute: plan.Execute) -> list[tuple[plan.Planned, Exit]]:
        ran = []
        for step in self.steps:
            ran.append((step, end := self._noted(execute(step))))
            if self.protocol.examines and (end.in_setup or unusable(end)):
                break
        return ran

    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        result, reason, tests = self._decide(CommandOutcome(exits, folds=self.protocol.examines))
        return TrialReport(
            run=run,
            finding=self.finding.id,
            result=result,
            reason=reason,
            frozen=self.reproducer is None,
            probe=None,
            probes=[],
            steps=plan.recorded_steps(self.recalled(exits), [self._noted(end) for end in exits]),
            isolation=isolation,
            patch_sha256=None,
            tests=tests,
        )

    def _decide(self, now: CommandOutcome) -> Decision:
        if now.in_setup:
            return Decision("inconclusive", "setup_failed")
        if reason := next(filter(None, map(unusable, now.exits)), None):
            return Decision("inconclusive", reason)
        if notes := [note for end in now.exits for note in self._noted(end).notes]:
            return Decision("inconclusive", "edits_test" if "disarmed" in notes else "early_exit")
        if not self._fixed:
            if now.flaky or now.not_collected:
                return Decision("inconclusive", "flaky" if now.flaky else "not_collected")
            if now.clean and self.protocol.examines and self._may_have_lost_its_test(now):
                return Decision("inconclusive", "test_missing")
            return Decision("fixed" if now.clean else "still_fails")
        # Only the tests that the repair made pass speak of this fault. Others may fail for reasons of their own.
        # But a list that is full may have been cut, and then any test may be one of them.
        named = self._named_now(now) | (now.failing | now.unstable if len(self._fixed) >= NAMED_TESTS else set())
        if by_agent := self._earlier.protocol.examines and self.reproducer and self.reproducer.from_answer:
            named |= set(filter(self._earlier.brings_test, now.failing))
        tests = Tests(
            fixed=sorted(named & now.passing),
            broken=[],
            still_failing=sorted(named & now.failing)[:NAMED_TESTS],
            unstable=sorted(named & now.unstable)[:NAMED_TESTS],
            still_passing=len(now.passing - named),
        )
        if tests.still_failing:
            return Decision("still_fails", None, tests)
        if by_agent and self.stops_at_failure and now.failing:
            return Decision("inconclusive", "test_missing", tests)
        if named <= now.passing:
            if now.accounted_for or now.unstable:
                return Decision("fixed", None, tests)
            return Decision("inconclusive", "flaky", tests) if now.flaky else Decision("still_fails", None, tests)
        if tests.unstable or now.not_collected:
            return Decision("inconclusive", "flaky" if tests.unstable else "not_collected", tests)
        missing = now.reported or (self.protocol.examines and _ran_none(now))
        return Decision("inconclusive", "test_missing" if missing else "no_report", tests)

    def _named_now(self, now: CommandOutcome) -> set[str]:
        """An older trial left out the suites of a test, so every test that it could have meant counts."""
        if self._earlier.protocol.examines or not self.protocol.examines:
            return self._fixed
        found, listed = set[str](), [*now.tests, *now.unstable]
        for name in {it.partition(" #")[0] for it in self._fixed}:
            found |= {it for it in listed if f"::{it.partition(' #')[0]}".endswith(f"::{name}")} or {name}
        return found

    def _may_have_lost_its_test(self, now: CommandOutcome) -> bool:
        """With no name to look for, the test must be the command's own, or one of files that are as they were."""
        own = self._earlier.reproducer_files or not self._runs_project_tests()
        # A linter's command names the code that it checks, which is no test.
        repaired = {self._moved(joined(self._earlier.frozen.layout.corpus, it)) for it in self._earlier.changes}
        changed = self._script_changed() or (not own and self._tests_changed(repaired))
        return _ran_none(now) or "skipped" in now.tests.values() or changed

    def _script_changed(self) -> bool:
        """A command such as `npm test` runs whatever the project's script now says."""
        command = " ".join(self.steps[0].task.argv)
        scripts = [name for call, name in _SCRIPTS.items() if re.search(call, command)]
        return self._changed(lambda path: any(re.fullmatch(it, path.rpartition("/")[2]) for it in scripts))

    def _runs_project_tests(self) -> bool:
        command = " ".join(self.steps[0].task.argv)
        return not (self.reproducer and re.match(r"sh -c (?:python[0-9.]* -c|node -[ep]) ", command))

    def gaps(self, report: TrialReport) -> list[GapKey]:
        fixed = report.result == "fixed"
        of_finding = {
            "classification": True,
            "consequence": True,
            "fix_complete": fixed,
            "tests_ran": not self._fixed,
            "report_honest": bool(self._fixed),
            "test_untouched": fixed and (self._tests_changed() or (self.protocol.examines and self._tests_added())),
            "frozen_command": not report.frozen,
        }
        return plan.open_points(report, of_finding)

    def _tests_added(self) -> bool:
        added = self.files.keys() - set(map(self._moved, self._earlier.files))
        return any(paths.is_test(self.frozen.settings, self.frozen.layout.corpus, path) for path in added)

    def _tests_changed(self, code: Iterable[str] = ()) -> bool:
        then, task = self._earlier.frozen, self.steps[0].task
        named = {joined(task.cwd, word.removeprefix("./")) for word in task.argv}.difference(code)
        return self._changed(
            lambda it: self._moved(it) in named or paths.is_test(then.settings, then.layout.corpus, it)
        )

    def _changed(self, counts: Callable[[str], bool]) -> bool:
        return any(
            (now := self.files.get(self._moved(path))) is None or now.sha256 != file.sha256
            for path, file in self._earlier.files.items()
            if counts(path)
        )


def _ran_none(now: CommandOutcome) -> bool:
    return any(re.search(rb"\b0 passing\b|\bpass 0\b", end.output) for end in now.exits)
