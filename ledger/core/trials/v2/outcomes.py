"""What one command showed on one copy, over all the times that it ran there."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Final

from ledger.core.format.trial import Reason
from ledger.core.trials.task import Exit
from ledger.core.trials.v2 import junit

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


def unusable(end: Exit) -> Reason | None:
    """Say why a command neither passed nor failed, if so."""
    if end.ended != "exit":
        return end.ended
    if end.code is None or end.code in (126, 127):
        return "not_started"
    return "signal" if end.code < 0 or 128 < end.code <= 192 else None


class Outcome:
    """A test has a status here only if every run gave it the same one. A name that some runs lack is left out."""

    def __init__(self, exits: Sequence[Exit]) -> None:
        self.exits = exits
        self.passed = all(end.passed and not end.in_setup for end in exits)
        self.in_setup = any(end.in_setup for end in exits)
        self.reported = all(end.tests is not None for end in exits)
        first, *rest = (junit.statuses(end.tests or b"") for end in exits)
        everywhere = {name for name in first if all(name in other for other in rest)}
        self.unstable = {name for name in everywhere if any(other[name] != first[name] for other in rest)}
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


_MARKS: Final = b"|".join(map(re.escape, NOT_COLLECTED))
