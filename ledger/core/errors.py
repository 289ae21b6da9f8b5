"""Errors meant for people. Each has a stable code, and a message that says what to do next."""

from collections.abc import Iterable


class LedgerError(Exception):
    """Base of every error that the ledger raises on purpose."""

    exit_code = 3

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class UsageError(LedgerError):
    """A wrong call: an unknown prior, a bad flag, a bad draft. Nothing was written."""

    exit_code = 2


class RecordingError(LedgerError):
    """The machine, git or a remote got in the way. What was in flight is kept for the next command."""


class CheckFailed(LedgerError):
    """What was asked for rests on records that fail verification."""

    exit_code = 1


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ` Did you mean "x"?`, or nothing if no choice is close."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:200], by_lower, n=1)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""
