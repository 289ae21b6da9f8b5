"""What a sandbox is asked to do, and what it answers. These are not records: they pass between floors in memory."""

from collections.abc import Mapping
from dataclasses import dataclass

from ledger.core.format.trial import Ended


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False


@dataclass(frozen=True)
class Task:
    """One command, run at the top of a fresh copy of the corpus with `overlay` written over it."""

    name: str
    argv: list[str]
    timeout: float
    overlay: Mapping[str, File]


@dataclass(frozen=True)
class Exit:
    """How a task ended. `output` is its stdout and stderr, or their beginning if `cut`."""

    ended: Ended
    code: int | None = None
    output: bytes = b""
    cut: bool = False


def exited(code: int, output: bytes = b"", cut: bool = False) -> Exit:
    """Read an exit status. Shells and sandboxes report death by signal N as 128 + N, and Python as -N."""
    if code < 0:
        code = 128 - code
    return Exit("signal" if 128 < code <= 192 else "exit", code, output, cut)
