"""From a region to a quote: its text in the frozen file, widened until it occurs once."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Final, Literal

from ledger.core.decoders.v2.sarif.values import at, number, text
from ledger.core.rules.v1.text import is_blank

QUOTE_CHARACTERS: Final = 4096
REACH: Final = 2048  # characters that widening may add on either side

Unit = Literal["utf-8", "utf-16-le", "utf-32-le"]

_WIDTH: Final = {"utf-8": 1, "utf-16-le": 2, "utf-32-le": 4}
_POSITIONS: Final = (
    "startLine",
    "startColumn",
    "endLine",
    "endColumn",
    "charOffset",
    "charLength",
    "byteOffset",
    "byteLength",
)
_NO_SPACE: Final = str.maketrans("", "", " \t\r\n")
_HIDDEN: Final = re.compile(r"redacted|requires login|\*\*\*", re.ASCII | re.IGNORECASE)
# Lines above and below. Below comes first, so that the quote starts on the line that the scanner named.
_STEPS: Final = (*((0, below) for below in (0, 1, 2, 4, 8)), *((1 << power, 1 << power) for power in range(12)))


class Unplaced(Exception):
    """The argument says why, as a sentence."""


def is_whole_file(region: Any) -> bool:
    return not number(region, "startLine") and all(number(region, key) is None for key in ("charOffset", "byteOffset"))


def _characters(within: str, count: int, unit: Unit) -> int:
    """Return how many whole characters the first `count` units of a text hold."""
    head = within[:count]
    return len(head if head.isascii() else head.encode(unit)[: count * _WIDTH[unit]].decode(unit, "ignore"))


class Text:
    """A corpus file. A byte order mark is no part of its text, but byte offsets count it."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._text = data.decode("utf-8-sig", "replace")
        self._starts = [0, *(found.end() for found in re.finditer("\n", self._text))]

    def quote(self, region: Any, unit: Unit) -> tuple[str, list[int]]:
        """Return the quote, and where in it the region starts and ends."""
        if any(type(at(region, key)) not in (int, type(None)) for key in _POSITIONS):
            raise Unplaced("The scanner's region has a position that is not an integer.")
        snippet = text(region, "snippet", "text")
        if snippet and not _HIDDEN.search(snippet) and snippet.lstrip("\ufeff").translate(_NO_SPACE) not in self._dense:
            raise Unplaced("The scanner's snippet is not in the frozen file, so it read other code.")
        start, end = self._span(region, unit)
        end = min(end, start + QUOTE_CHARACTERS)
        for since, to in self._widened(start, end):
            quote = self._text[since:to]
            if not is_blank(quote) and self._text.find(quote) == since and self._text.find(quote, since + 1) < 0:
                return quote, [start - since, end - since]
        raise Unplaced("The file has no text there that occurs just once, so nothing can be quoted.")

    @cached_property
    def _dense(self) -> str:
        return self._text.translate(_NO_SPACE)

    def _span(self, region: Any, unit: Unit) -> tuple[int, int]:
        if first := number(region, "startLine"):
            last = number(region, "endLine") or first
            if not first <= last <= len(self._starts) + 1 or first > len(self._starts):
                raise Unplaced(f"The scanner's region is not in the frozen file, of {len(self._starts):,} lines.")
            start = self._offset(first, number(region, "startColumn") or 1, unit)
            return start, max(start, self._offset(last, number(region, "endColumn"), unit))
        if (offset := number(region, "charOffset")) is not None:
            ends = offset, offset + (number(region, "charLength") or 0)
            size = len(self._text.encode(unit)) // _WIDTH[unit]
            start, end = (_characters(self._text, count, unit) for count in ends)
        elif (offset := number(region, "byteOffset")) is not None:
            ends, size = (offset, offset + (number(region, "byteLength") or 0)), len(self._data)
            start, end = (len(self._data[:count].decode("utf-8-sig", "ignore")) for count in ends)
        else:  # the file as a whole
            return 0, 0
        if ends[1] > size:
            raise Unplaced("The scanner's region ends after the frozen file does.")
        return start, end

    def _offset(self, line: int, column: int | None, unit: Unit) -> int:
        """No column, or one past the end of its line, stands for that end."""
        if line > len(self._starts):
            return len(self._text)
        start, end = self._starts[line - 1], self._line_end(line - 1)
        return start + _characters(self._text[start:end], column - 1, unit) if column else end

    def _line_end(self, index: int) -> int:
        if index + 1 >= len(self._starts):
            return len(self._text)
        feed = self._starts[index + 1] - 1
        return feed - self._text.endswith("\r", 0, feed)

    def _widened(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        yield start, end
        first, last = (bisect_right(self._starts, offset) - 1 for offset in (start, max(start, end - 1)))
        for above, below in _STEPS:
            since, to = self._starts[max(first - above, 0)], max(end, self._line_end(last + below))
            yield max(since, start - REACH), min(to, end + REACH)
