"""Write the receipts that an earlier command still owes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ledger.core.format.errors import LedgerError, UsageError
from ledger.recording.attempt import Attempt, Witnesses
from ledger.recording.results import RunResult
from ledger.recording.writer import Writer
from ledger.storage.place import Place
from ledger.storage.spool import Spool

log = logging.getLogger("ledger")


def settle(writer: Writer) -> None:
    """Finish what an earlier command could not: commit pending changes, and write the receipts of ended runs.

    What still cannot be done is only a warning, since the caller may have an answer of its own to keep.
    """
    spools = [spool for spool in Spool.all(writer.place) if spool.read("ended.json")]
    if not spools and not writer.journal.pending(writer.ledger):
        return
    try:
        with writer.journal.locked(), unpublished_receipts(writer.place), writer.recording():
            for spool in spools:
                state = spool.state
                if state and state["ledger"] == writer.ledger and spool.commit and spool.claim():
                    _settle_run(writer, spool)
    except LedgerError as error:
        log.warning("An earlier record is still waiting to be committed. %s", error.message.partition("\n")[0])


def _settle_run(writer: Writer, spool: Spool) -> None:
    try:
        if (result := close_ended(writer, spool.run)) is not None:
            log.warning("Wrote the receipt of run %s, which had ended: %s.", spool.run, result.outcome)
    finally:
        spool.release()


def close_ended(writer: Writer, run: str) -> RunResult | None:
    """Write the receipt of a run that has ended, or warn that it cannot be written yet."""
    try:
        attempt = Attempt.resume(writer, run)
        attempt.witnesses = Witnesses()
        return attempt.conclude()
    except UsageError as error:
        log.warning("Run %s has ended, but its receipt must wait: %s", run, error)
        return None


@contextmanager
def unpublished_receipts(place: Place) -> Iterator[None]:
    """Say which runs are closed in the block although their remote still shows them as open. Hold the lock."""
    spools = [spool for spool in Spool.all(place) if (spool.state or {}).get("remote")]
    yield
    for spool in spools:
        if spool.state is None:
            log.warning("Run %s was begun with --publish. Push its receipt with `ledger publish`.", spool.run)
