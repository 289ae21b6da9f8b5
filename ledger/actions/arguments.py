"""Taking arguments in the forms in which people give them."""

import os
from collections.abc import Iterable

StrPath = str | os.PathLike[str]


def several(values: Iterable[StrPath]) -> list[str]:
    """Take one text or path as a list of one, and never as its letters."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]
