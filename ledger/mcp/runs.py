"""The runs that one client has open."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ledger import Ledger, LedgerError, Run, UsageError

log = logging.getLogger("ledger")


class ClientGone(Exception):
    """Ends a run's block, and so becomes the failure in its receipt."""


class OpenRuns:
    """`options` are the operator's for every run. Tools are called from several threads, and take turns here."""

    def __init__(self, ledger: Ledger, options: dict[str, Any]) -> None:
        self._ledger, self._options = ledger, options
        self._open: dict[str, tuple[Run, ExitStack]] = {}
        self._lock = threading.Lock()

    def begin(self, subject: str, model: str | None, *, challenge: bool = False) -> Run:
        """`subject` is a prior, or the case to challenge."""
        with self._lock:
            block = ExitStack()
            options: dict[str, Any] = {"model": model, **self._options}
            run = block.enter_context(
                (self._ledger.run_challenge if challenge else self._ledger.run)(subject, **options)
            )
            self._open[run.id] = run, block
            return run

    @contextmanager
    def using(self, id: str) -> Iterator[Run]:
        with self._lock:
            if id not in self._open:
                others = f"Open here: {', '.join(self._open)}." if self._open else "Call `begin` first."
                raise UsageError("run.unknown", f'"{id[:80]}" is not an open run of this connection. {others}')
            run, block = self._open[id]
            try:
                yield run
            finally:
                if run.ended:
                    del self._open[id]
                    block.close()

    def close(self) -> int:
        """Record every open run as failed, and return an exit status. No tool gets its turn after this."""
        self._lock.acquire()
        status = 0
        for run, block in self._open.values():
            block.__exit__(ClientGone, ClientGone("The MCP client went away before it finished the run."), None)
            try:
                log.warning("Closed run %s as %s, because the client went away.", run.id, run.result.outcome)
            except LedgerError:
                log.warning("The receipt of run %s could not be committed. `ledger recover` commits it.", run.id)
                status = 3
        return status
