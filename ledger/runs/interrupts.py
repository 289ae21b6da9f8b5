"""Holding back SIGINT, SIGTERM and SIGHUP while a run is recorded, so that each ends in a receipt."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar

from ledger.core.format.receipt import Failure


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        message = f"The recorder got {signal.Signals(number).name}, and ended the run."
        self.failure = Failure(code="run.interrupted", message=message, party="operator")


class Interrupts:
    """A signal raises `Interrupted` inside `allowed()`, and waits elsewhere.

    With `redeliver`, the program's own handler gets it afterwards, as a library owes its caller.
    """

    _active: ClassVar["Interrupts | None"] = None  # handlers belong to the process, so there is one at a time

    def __init__(self, *, redeliver: bool) -> None:
        self._redeliver = redeliver
        self._received: int | None = None
        self._allowed = False
        self._previous: dict[int, Any] = {}
        self._outer: Interrupts | None = None

    def __enter__(self) -> "Interrupts":
        if threading.current_thread() is threading.main_thread():
            self._outer, Interrupts._active = Interrupts._active, self
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        if Interrupts._active is self:
            Interrupts._active = self._outer
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if self._redeliver and self._received:
            signal.raise_signal(self._received)

    @property
    def received(self) -> bool:
        return self._received is not None

    def _handle(self, number: int, _frame: object) -> None:
        self._received = number
        if self._allowed:
            self._allowed = False  # a second signal must not break the clean-up
            raise Interrupted(number)

    @contextmanager
    def allowed(self, *, earlier: bool = True) -> Iterator[None]:
        """With `earlier`, a signal that has been waiting counts too."""
        self._allowed = True
        try:
            if earlier and self._received:
                raise Interrupted(self._received)
            yield
        finally:
            self._allowed = False

    @classmethod
    def waiting(cls, *, earlier: bool) -> AbstractContextManager[None]:
        """Let a signal end a wait for the network, if signals are being held back."""
        main = threading.current_thread() is threading.main_thread()
        return cls._active.allowed(earlier=earlier) if cls._active and main else nullcontext()
