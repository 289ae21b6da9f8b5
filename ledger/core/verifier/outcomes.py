"""Each run has one receipt, and no receipt that was not recomputed passes in silence."""

from collections.abc import Iterator

from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Closing, Run
from ledger.core.verifier.problems import Found, unchecked

_EXCUSES = ("evidence.sealed", "evidence.withdrawn", "evidence.not_retained", "record.unknown_format")


def check_closed(audit: Audit) -> Iterator[Found]:
    runs = audit.counted_runs()
    for run in runs:
        closings = run.closings
        if not closings:
            message = "This run has no receipt. If its recorder has died, `ledger recover` closes it."
            yield unchecked(run.start, "run.open", message)
        elif len(closings) > 1:
            outcomes = ", ".join(closing.outcome for closing in closings)
            yield unchecked(run.start, "run.conflict", f"This run has several receipts ({outcomes}).")
    if not any(run.kind == "judgment" for run in runs):
        yield unchecked(None, "ledger.no_runs", "The ledger holds no run, so there is nothing to verify.")


def check_accounted(audit: Audit) -> Iterator[Found]:
    """Only its own reason excuses a receipt. Any other problem might be one that the reader allows."""
    if any(problem.state == "failed" for problem in audit.problems.all()):
        return
    for run in audit.counted_runs():
        for closing in run.closings:
            if not (closing.recomputed or _excused(audit, run, closing)):
                yield unchecked(closing.entry, "run.unchecked", "This receipt was not recomputed.")


def _excused(audit: Audit, run: Run, closing: Closing) -> bool:
    # The prior, and the receipt that a trial tries. A bundle need not hold all that a start names.
    named = [audit.entries[id] for id in run.start.names if id in audit.entries]
    inputs = (closing.entry, run.start, *named)
    return any(problem.code in _EXCUSES for entry in inputs for problem in audit.problems.of(entry))
