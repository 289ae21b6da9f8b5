"""The error for a run, a case or a study that a reader names and the ledger lacks."""

from ledger.core.format.errors import CheckFailed, LedgerError, UsageError


def not_found(unknown: UsageError, result: str) -> LedgerError:
    """`result` is the verifier's. What was deleted or spoilt must not look like a slip of the keyboard."""
    if result != "failed":
        return unknown
    return CheckFailed(unknown.code, f"{unknown.message} This ledger FAILS verification: see `ledger verify`.")
