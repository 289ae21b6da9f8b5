"""Find a finding's file, and its quote in that file."""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import accumulate
from typing import Final

from ledger.core.protocols.rules.text import decomposed

NORMALISED_PATH: Final = 1024
_BLOCK: Final = 1 << 16


class Paths:
    def __init__(self, files: Collection[str]) -> None:
        self._files = files

    def resolve(self, path: str) -> str | None:
        """Return the one presented file that a path means, if there is one."""
        if path in self._files:
            return path
        slashed = path.replace("\\", "/").removeprefix("./")
        for spelling in (path.removeprefix("./"), slashed):
            if spelling in self._files:
                return spelling
        if slashed.isascii() or len(slashed) > NORMALISED_PATH:
            return None
        return self._by_form.get(decomposed(slashed))

    @cached_property
    def _by_form(self) -> dict[str, str | None]:
        forms: dict[str, str | None] = {}
        for path in self._files:
            if not path.isascii():
                form = decomposed(path)
                forms[form] = None if form in forms else path
        return forms


class QuotedFile:
    """A corpus file's frozen bytes."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self._found: dict[tuple[bytes, int], list[int]] = {}

    def find(self, quote: bytes, most: int = 2) -> list[int]:
        """Return the first offsets at which the quote occurs, overlapping ones too."""
        if (quote, most) not in self._found:
            found = self._found[quote, most] = []
            at = -1
            while len(found) < most and (at := self.data.find(quote, at + 1)) >= 0:
                found.append(at)
        return self._found[quote, most]

    def line(self, offset: int) -> int:
        block = offset // _BLOCK
        return (self._lines[block - 1] if block else 0) + self.data.count(b"\n", block * _BLOCK, offset) + 1

    @cached_property
    def _lines(self) -> list[int]:
        return list(accumulate(self.data.count(b"\n", at, at + _BLOCK) for at in range(0, len(self.data), _BLOCK)))


# The copy that a run hands out is known by its name, so a record need not say where on a machine it lay.
HANDED_OUT: Final = re.compile(r"/ledger-[0-9]{8}-[0-9]{6}-[0-9a-f]{10}-[0-9a-f]{8}/corpus/")
