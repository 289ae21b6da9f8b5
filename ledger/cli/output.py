"""Printing. Results go to stdout; warnings, progress and errors go to stderr."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from ledger import LedgerError
from ledger.render.text import for_logs, inert

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress

    from ledger import Progress


def raw(data: bytes) -> None:
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as under `head`. The exit status must still be the command's own.
        reader_left()
    except OSError as error:
        reader_left()  # so that reporting this does not fail in turn
        message = f"Standard output cannot be written: {error.strerror}. Whatever was recorded stays recorded."
        raise LedgerError("disk.error", message) from None


def reader_left() -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 3


def _encoded(lines: Iterable[str], stream: TextIO) -> bytes:
    return "".join(f"{for_logs(inert(line))}\n" for line in lines).encode(
        stream.encoding or "utf-8", "backslashreplace"
    )


def say(lines: Iterable[str]) -> None:
    raw(_encoded(lines, sys.stdout))


def note(text: str) -> None:
    sys.stderr.write(_encoded([text], sys.stderr).decode(sys.stderr.encoding or "utf-8"))
    sys.stderr.flush()


def document(value: Any) -> None:
    from ledger.render.text import json_document

    raw(json_document(value).encode())


def result(value: Any, as_json: bool, lines: Iterable[str]) -> None:
    """Print `value` as JSON, or else `lines`."""
    if as_json:
        document(value)
    else:
        say(lines)


def error(failure: LedgerError, as_json: bool) -> int:
    note(f"error: {failure.message} [{failure.code}]")
    if as_json:
        with suppress(LedgerError):
            document({"error": {"code": failure.code, "message": failure.message}})
    return failure.exit_code


class Warnings(logging.Handler):
    """Progress is shown on a terminal, and elsewhere once the command has taken long enough for a log to need it."""

    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + (1 if sys.stderr.isatty() else 20)
        logging.getLogger("ledger.progress").setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            note(f"note: {record.getMessage()}")
        elif time.monotonic() > self._due:
            note(f"{record.getMessage()} ...")


@contextmanager
def progress(what: str = "Checking records", *, after: float = 0.5) -> "Iterator[Progress | None]":
    """Yield a callback that draws a bar on a terminal, once the work has taken `after` seconds."""
    bar = _Bar(what, after)
    try:
        yield bar.show if sys.stderr.isatty() else None
    finally:
        bar.clear()


class _Bar:
    """It draws only when called, and starts no thread: the verifier forks."""

    def __init__(self, what: str, after: float) -> None:
        self._what = what
        self._due = time.monotonic() + after
        self._drawn: RichProgress | None = None

    def show(self, done: int, total: int) -> None:
        if done >= total:  # what follows may print, or draw a bar of its own
            self.clear()
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + 0.1
            self._drawn = self._drawn or self._start(total)
            self._drawn.update(self._drawn.task_ids[0], completed=done, total=total, refresh=True)

    def _start(self, total: int) -> "RichProgress":
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            self._what,
            progress.BarColumn(),
            progress.MofNCompleteColumn(separator=" of "),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self._what, total=total)
        bar.start()
        return bar

    def clear(self) -> None:
        if self._drawn:
            self._drawn.stop()
            self._drawn = None
