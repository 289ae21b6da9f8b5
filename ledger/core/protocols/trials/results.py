"""What a trial's exits mean: each command's outcome on each copy, and the table of results."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Final, Literal, NamedTuple

from ledger.core.format.trial import Command, Copy, Ended, ProbeAnswer, ProbeVerdict, Reason, Result, Tests
from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.tasks import Exit
from ledger.core.protocols.versions import TrialProtocol

# What runners, interpreters and build tools print when they could not get as far as a test.
NOT_COLLECTED: Final = (
    b"No module named ",
    b"ImportError while ",
    b" during collection",
    b"Failed to import test module",
    b"no tests ran",
    b"Ran 0 tests",
    b"file or directory not found",
    b"can't open file ",
    b"Cannot find module ",
    b"Cannot find package ",
    b"Could not find '",
    b"Could not read package.json",
    b"Missing script: ",
    b"No tests found",
    b"No test files found",
    b"No rule to make target ",
    b"no makefile found",
    b"] Error 127",
    b": cannot open ",
)
_FAILING: Final = ("failed", "error", "uncollected")


_MARKS: Final = b"|".join(map(re.escape, NOT_COLLECTED))


NAMED_TESTS: Final = 1000


def unusable(end: Exit) -> Reason | None:
    """Say why a command neither passed nor failed, if so."""
    if end.ended != "exit":
        return end.ended
    if end.code is None or end.code in (126, 127):
        return "not_started"
    return "signal" if end.code < 0 or 128 < end.code <= 192 else None


class CommandOutcome:
    """A test has a status here only if every run gave it the same one. A name that some runs lack is left out."""

    def __init__(self, exits: Sequence[Exit], *, folds: bool = False) -> None:
        """With `folds`, the tests whose names vary from run to run are known by what their names have in common."""
        self.exits = exits
        self.passed = all(end.passed and not end.in_setup for end in exits)
        self.in_setup = any(end.in_setup for end in exits)
        self.reported = all(end.tests is not None for end in exits)
        runs = [junit.statuses(end.tests or b"") for end in exits]
        first, *rest = _folded(runs) if folds else runs
        everywhere = {name for name in first if all(name in other for other in rest)}
        self.unstable = {name for name in everywhere if any(other[name] != first[name] for other in rest)}
        self.unstable |= {name for name in everywhere if folds and first[name] == "flaky"}
        self.tests = {name: first[name] for name in everywhere - self.unstable}

    @cached_property
    def passing(self) -> set[str]:
        return {name for name, status in self.tests.items() if status == "passed"}

    @cached_property
    def failing(self) -> set[str]:
        return {name for name, status in self.tests.items() if status in _FAILING}

    @property
    def clean(self) -> bool:
        """The command passed, and its report, if there is one, does not say otherwise."""
        return self.passed and not self.failing and not self.not_collected

    @property
    def accounted_for(self) -> bool:
        """A non-zero exit is harmless only where a test that fails accounts for it."""
        return self.passed or bool(self.failing)

    @property
    def flaky(self) -> bool:
        endings = {(end.passed, end.in_setup, end.tests is None) for end in self.exits}
        return len(endings) > 1 or bool(self.unstable)

    @property
    def not_collected(self) -> bool:
        statuses = set(self.tests.values())
        if "uncollected" in statuses or (self.reported and not self.unstable and not statuses & {"passed", "failed"}):
            return True
        if self.passing or (self.passed and not self.failing):
            return False
        return any(re.search(_MARKS, end.output) for end in self.exits)


def _folded(runs: list[dict[str, str]]) -> Iterator[dict[str, str]]:
    for run in runs:
        found: dict[str, str] = {}
        for name, status in run.items():
            if not all(name in other for other in runs):
                name = re.sub(r"\[.*\]|[\w.:/-]*[0-9][\w.:/-]*$|[0-9a-f]*[0-9][0-9a-f-]*", "*", name)
            found[name] = min(status, found.get(name, status), key=_goodness)
        yield found


def _goodness(status: str) -> int:
    return junit.WORST_FIRST.index(status) if status in junit.WORST_FIRST else 0


# The deciding command comes first.
Outcomes = Mapping[tuple[Command, Copy], CommandOutcome]


class Decision(NamedTuple):
    result: Result
    reason: Reason | None = None
    tests: Tests | None = None


def decide(seen: Outcomes, protocol: TrialProtocol, *, report: bool, code_edits: bool, test_edits: bool) -> Decision:
    """`report` says that the prior names one. The other two say which kinds of file the repair changes."""
    commands = list(dict.fromkeys(command for command, _ in seen))
    if not commands:
        return Decision("inconclusive", "no_command")
    if (commands[0], "repaired") not in seen:
        return Decision("inconclusive", "no_repair")
    pairs = {command: (seen[command, "original"], seen[command, "repaired"]) for command in commands}
    before, after = pairs[commands[0]]
    if reason := broken_set_up(pairs, protocol, report):
        return Decision("inconclusive", reason)

    fixed = before.failing & after.passing
    lost = {command: worsened(old, new) for command, (old, new) in pairs.items()}
    # An old test that the repair updates fails without that update. The control runs with it, and may vouch for it.
    updated = lost[commands[0]] & pairs["control"][1].passing if test_edits and "control" in pairs else set()
    broken = (lost.pop(commands[0]) - (updated & after.failing)).union(*lost.values())
    tests = named(fixed, broken, before, after) if any(old.reported for old, _ in pairs.values()) else None

    def verdict(result: Result, reason: Reason | None = None) -> Decision:
        return Decision(result, reason, tests)

    if before.flaky or after.flaky:
        return verdict("inconclusive", "flaky")
    if broken or any((old.passed and not new.passed) or new.in_setup for old, new in pairs.values()):
        return verdict("breaks")
    if any(old.reported and not new.reported for old, new in pairs.values()):
        return verdict("inconclusive", "no_report")
    mended = bool(fixed) and after.accounted_for if before.reported else after.clean and not before.passed
    if mended:
        if "control" in pairs and control_fails(pairs["control"][0]):
            return verdict("inconclusive", "control_failed")
        # Without edits to the code, both copies hold the same files.
        return verdict("demonstrated") if code_edits else verdict("inconclusive", "flaky")
    if before.not_collected and (before.reported or after.not_collected):
        return verdict("inconclusive", "not_collected")
    if before.failing or not before.passed:
        return verdict("not_fixed")
    return verdict("no_effect" if noticed(seen[commands[0], "sabotaged"], before.passing) else "blind")


def worsened(old: CommandOutcome, new: CommandOutcome) -> set[str]:
    """Return the tests that no longer pass, and those that fail only now."""
    # Where the first list is missing or lacks a module's tests, they may have failed all along.
    whole = old.reported and "uncollected" not in old.tests.values()
    fail_now = new.failing - old.failing - old.unstable if whole else set()
    return (old.passing - new.passing - new.unstable) | fail_now


def broken_set_up(
    pairs: Mapping[Command, tuple[CommandOutcome, CommandOutcome]], protocol: TrialProtocol, report: bool
) -> Reason | None:
    if any(old.in_setup for old, _ in pairs.values()):
        return "setup_failed"
    # Sabotage may well crash or hang a command, so that copy is not looked at.
    ordered = pairs.values() if protocol.set_up_first else zip(*pairs.values(), strict=True)
    for end in (end for group in ordered for outcome in group for end in outcome.exits):
        if reason := unusable(end):
            return reason
    if protocol.set_up_first and "control" in pairs and control_fails(pairs["control"][0]):
        return "control_failed"
    # A reproducer may be a plain script. The frozen command was promised to write the report.
    frozen = pairs["verification"][0] if report else None
    if frozen and all(end.tests is None for end in frozen.exits):
        return "not_collected" if frozen.not_collected else "no_report"
    return None


def control_fails(control: CommandOutcome) -> bool:
    """A control with a report may have tests that fail already, so long as others pass."""
    if control.reported:
        return not control.passing or control.not_collected or not control.accounted_for
    return not control.passed


def noticed(sabotaged: CommandOutcome, tests: set[str]) -> bool:
    """Tell whether sabotage fails one of these tests or, where there are none, the command."""
    return bool(tests - sabotaged.passing) if tests else not sabotaged.passed


def named(fixed: set[str], broken: set[str], before: CommandOutcome, after: CommandOutcome) -> Tests:
    def first(names: Iterable[str]) -> list[str]:
        return sorted(names)[:NAMED_TESTS]

    return Tests(
        fixed=first(fixed),
        broken=first(broken),
        still_failing=first(before.failing & after.failing),
        unstable=first(before.unstable | after.unstable),
        still_passing=len(before.passing & after.passing),
    )


def probe_answer(ended: Ended, code: int | None) -> Literal["yes", "no", "inconclusive"]:
    if ended != "exit" or code not in (0, 10):
        return "inconclusive"
    return "yes" if code else "no"


def probe_verdict(is_new: bool, probes: Sequence[ProbeAnswer]) -> ProbeVerdict | None:
    """A probe can only speak against a classification."""
    answers = {probe.answer for probe in probes}
    if is_new:
        return "possibly_known" if "yes" in answers else None
    return "contradicted" if "no" in answers else None
