"""The result table."""

from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple

from ledger.core.format.trial import Command, Copy, Reason, Result, Tests
from ledger.core.trials.v2.outcomes import Outcome, unusable

NAMED_TESTS: Final = 1000

# The deciding command comes first.
Outcomes = Mapping[tuple[Command, Copy], Outcome]


class Verdict(NamedTuple):
    result: Result
    reason: Reason | None = None
    tests: Tests | None = None


def decide(seen: Outcomes, *, report: bool, code_edits: bool, test_edits: bool) -> Verdict:
    """`report` says that the prior names one. The other two say which kinds of file the repair changes."""
    commands = list(dict.fromkeys(command for command, _ in seen))
    if not commands:
        return Verdict("inconclusive", "no_command")
    if (commands[0], "repaired") not in seen:
        return Verdict("inconclusive", "no_repair")
    pairs = {command: (seen[command, "original"], seen[command, "repaired"]) for command in commands}
    before, after = pairs[commands[0]]
    if reason := broken_set_up(pairs, report):
        return Verdict("inconclusive", reason)

    fixed = before.failing & after.passing
    lost = {command: worsened(old, new) for command, (old, new) in pairs.items()}
    # An old test that the repair updates fails without that update. The control runs with it, and may vouch for it.
    updated = lost[commands[0]] & pairs["control"][1].passing if test_edits and "control" in pairs else set()
    broken = (lost.pop(commands[0]) - (updated & after.failing)).union(*lost.values())
    tests = named(fixed, broken, before, after) if any(old.reported for old, _ in pairs.values()) else None

    def verdict(result: Result, reason: Reason | None = None) -> Verdict:
        return Verdict(result, reason, tests)

    if before.flaky or after.flaky:
        return verdict("inconclusive", "flaky")
    if broken or any((old.passed and not new.passed) or new.in_setup for old, new in pairs.values()):
        return verdict("breaks")
    if any(old.reported and not new.reported for old, new in pairs.values()):
        return verdict("inconclusive", "no_report")
    mended = bool(fixed) and after.accounted_for if before.reported else after.clean and not before.passed
    if mended:
        # Without edits to the code, both copies hold the same files.
        return verdict("demonstrated") if code_edits else verdict("inconclusive", "flaky")
    if before.not_collected and (before.reported or after.not_collected):
        return verdict("inconclusive", "not_collected")
    if before.failing or not before.passed:
        return verdict("not_fixed")
    return verdict("no_effect" if noticed(seen[commands[0], "sabotaged"], before.passing) else "blind")


def worsened(old: Outcome, new: Outcome) -> set[str]:
    """Return the tests that no longer pass, and those that fail only now."""
    # Where the first list is missing or lacks a module's tests, they may have failed all along.
    whole = old.reported and "uncollected" not in old.tests.values()
    fail_now = new.failing - old.failing - old.unstable if whole else set()
    return (old.passing - new.passing - new.unstable) | fail_now


def broken_set_up(pairs: Mapping[Command, tuple[Outcome, Outcome]], report: bool) -> Reason | None:
    if any(old.in_setup for old, _ in pairs.values()):
        return "setup_failed"
    # Sabotage may well crash or hang a command, so that copy is not looked at.
    for end in (end for pair in pairs.values() for outcome in pair for end in outcome.exits):
        if reason := unusable(end):
            return reason
    if "control" in pairs and control_fails(pairs["control"][0]):
        return "control_failed"
    # A reproducer may be a plain script. The frozen command was promised to write the report.
    frozen = pairs["verification"][0] if report else None
    if frozen and all(end.tests is None for end in frozen.exits):
        return "not_collected" if frozen.not_collected else "no_report"
    return None


def control_fails(control: Outcome) -> bool:
    """A control with a report may have tests that fail already, so long as others pass."""
    if control.reported:
        return not control.passing or control.not_collected or not control.accounted_for
    return not control.passed


def noticed(sabotaged: Outcome, tests: set[str]) -> bool:
    """Tell whether sabotage fails one of these tests or, where there are none, the command."""
    return bool(tests - sabotaged.passing) if tests else not sabotaged.passed


def named(fixed: set[str], broken: set[str], before: Outcome, after: Outcome) -> Tests:
    def first(names: Iterable[str]) -> list[str]:
        return sorted(names)[:NAMED_TESTS]

    return Tests(
        fixed=first(fixed),
        broken=first(broken),
        still_failing=first(before.failing & after.failing),
        unstable=first(before.unstable | after.unstable),
        still_passing=len(before.passing & after.passing),
    )
