"""Taking arguments in the forms in which people give them."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypedDict

from ledger.core.format.errors import UsageError

StrPath = str | os.PathLike[str]


# Called now and then with how much is done, and of how much.
Progress = Callable[[int, int], None]


class Trust(TypedDict, total=False):
    """What a reader brings: hashes that must be present, and files of keys and certificates that they trust."""

    pins: Iterable[str]
    signers: Iterable[StrPath]
    reviewers: Iterable[StrPath]
    timestamp_roots: StrPath | None


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def several(values: Iterable[StrPath]) -> list[str]:
    """Take one text or path as a list of one, and never as its letters."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]


def several_paths(values: Iterable[StrPath]) -> list[Path]:
    return [Path(value) for value in several(values)]


def raw_answer(answer: object) -> bytes:
    if isinstance(answer, str):
        return answer.encode("utf-8", "surrogatepass")
    if isinstance(answer, bytes | bytearray):
        return bytes(answer)
    raise TypeError(f"Give the raw answer as bytes or text, not as {type(answer).__name__}.")


def finding_id(text: str) -> str:
    """Take `F2`, `f2` or `2`."""
    return f"F{text.upper().removeprefix('F')}"


def check_timeout(seconds: float, code: str) -> None:
    if not 0 < seconds <= 10_000_000:
        raise UsageError(code, f"--timeout {seconds:g}: give a number of seconds above 0.")


def check_context(lines: int) -> None:
    if lines < 0:
        raise UsageError("usage", "--context takes a number of lines, which cannot be negative.")
