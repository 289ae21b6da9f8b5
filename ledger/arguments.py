"""Taking arguments in the forms in which people give them."""

import os
from collections.abc import Iterable

StrPath = str | os.PathLike[str]


def several(values: Iterable[StrPath]) -> list[str]:
    """Take one text or path as a list of one, and never as its letters."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]


def raw_answer(answer: object) -> bytes:
    if isinstance(answer, str):
        return answer.encode("utf-8", "surrogatepass")
    if isinstance(answer, bytes | bytearray):
        return bytes(answer)
    raise TypeError(f"Give the raw answer as bytes or text, not as {type(answer).__name__}.")


def finding_id(text: str) -> str:
    """Take `F2`, `f2` or `2`."""
    return f"F{text.upper().removeprefix('F')}"
