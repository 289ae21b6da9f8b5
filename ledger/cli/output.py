"""Printing. Results go to stdout; warnings, progress and errors go to stderr."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from ledger.core.format.errors import LedgerError
from ledger.render.text import for_logs, inert, json_for_logs

if TYPE_CHECKING:
    from ledger.core.verifier.checks import Progress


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
    from ledger.core.format import strictjson

    text = strictjson.dumps(value.to_json() if hasattr(value, "to_json") else value).decode()
    raw(json_for_logs(text).encode())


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
    def emit(self, record: logging.LogRecord) -> None:
        note(f"note: {record.getMessage()}")


@contextmanager
def progress(what: str = "Checking records") -> "Iterator[Progress | None]":
    """Yield a callback that shows a counter on a terminal, once the work has taken half a second."""
    due = began = time.monotonic() + 0.5

    def show(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 0.1
            print(f"\r{what}: {min(done, total):,} of {total:,}", end="", file=sys.stderr, flush=True)

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if due != began:
            print("\r" + " " * (len(what) + 30) + "\r", end="", file=sys.stderr, flush=True)
