"""Holding back SIGINT, SIGTERM and SIGHUP while a run is recorded, so that each ends in a receipt."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ledger.format.receipt import Failure


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        message = f"The recorder got {signal.Signals(number).name}, and ended the run."
        self.failure = Failure(code="run.interrupted", message=message, party="operator")


class Interrupts:
    """A signal raises `Interrupted` inside `allowed()`, and waits elsewhere.

    With `redeliver`, the program's own handler gets it afterwards, as a library owes its caller.
    """

    def __init__(self, *, redeliver: bool) -> None:
        self._redeliver = redeliver
        self._received: int | None = None
        self._allowed = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> "Interrupts":
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if self._redeliver and self._received:
            signal.raise_signal(self._received)

    def _handle(self, number: int, _frame: object) -> None:
        self._received = number
        if self._allowed:
            self._allowed = False  # a second signal must not break the clean-up
            raise Interrupted(number)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._allowed = True
        try:
            if self._received:
                raise Interrupted(self._received)
            yield
        finally:
            self._allowed = False
