"""From a SARIF result's address and region to a quote: its text in a frozen file, widened until it occurs once.

A log may have any shape. A value of the wrong type counts as absent.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Final, Literal

from ledger.core.format import masks
from ledger.core.format.patterns import below
from ledger.core.format.prior import CorpusFile, Frozen
from ledger.core.protocols.rules.quotes import HANDED_OUT, Paths
from ledger.core.protocols.rules.text import is_blank

Json = dict[str, Any]


_BASES: Final = 16
_FOLDERS: Final = 64
_CHARACTERS: Final = 4096
# In a kept trace, the folder that holds the copy is masked.
_COPY: Final = re.compile(f"{HANDED_OUT.pattern}|<scratch>/corpus/")
_ESCAPES: Final = re.compile("(?:%[0-9A-Fa-f]{2})+")
_ABSOLUTE: Final = re.compile(r"[/\\]|<scratch>/|[A-Za-z][A-Za-z0-9+.-]*:[/\\]")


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


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value


def text(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return found if type(found) is str and not is_blank(found) else ""


def number(value: Any, *keys: str) -> int | None:
    """SARIF writes -1 for an index or offset that is unknown."""
    found = at(value, *keys)
    return found if type(found) is int and found >= 0 else None


def items(value: Any, *keys: str) -> list[Any]:
    found = at(value, *keys)
    return found if type(found) is list else []


def nth(values: list[Any], index: int | None) -> Any:
    return values[index] if index is not None and index < len(values) else None


def cut(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "\u2026"


def address(run: Json, location: Any) -> str:
    """Join an artifact's address to its bases. One that is not defined stands for the folder that was scanned."""
    if not text(location, "uri"):
        location = at(nth(items(run, "artifacts"), number(location, "index")), "location")
    uri = text(location, "uri")[:_CHARACTERS]
    for _ in range(_BASES):
        location = at(run, "originalUriBaseIds", text(location, "uriBaseId"))
        if not uri or _ABSOLUTE.match(uri) or not (base := text(location, "uri")):
            break
        uri = f"{base[:_CHARACTERS].removesuffix('/')}/{uri}"
    return uri[:_CHARACTERS]


def _spellings(uri: str) -> list[str]:
    """Producers write both percent-encoding and raw names, in which a percent sign is itself."""
    return [_without_dots(name.replace("\\", "/")) for name in dict.fromkeys((_unquoted(uri), uri))]


def _unquoted(uri: str) -> str:
    # The core may not import urllib.
    return _ESCAPES.sub(lambda found: bytes.fromhex(found[0].replace("%", "")).decode("utf-8", "replace"), uri)


def _without_dots(path: str) -> str:
    parts: list[str] = []
    for part in path.split("/"):
        if part == ".." and parts and parts[-1] not in ("", ".."):
            parts.pop()
        elif part != ".":
            parts.append(part)
    return "/".join(parts)


def scanned_files(frozen: Frozen) -> dict[str, CorpusFile]:
    """Return every file in the corpus folder that a copy may hold, by its path there."""
    inner = frozen.layout.corpus
    return {path: file for file in frozen.manifest.support if (path := below(inner, file.path))} | frozen.files


class Locator:
    """Places the addresses of one run of a log. `elsewhere` says that they lie in a folder other than the copy."""

    def __init__(self, frozen: Frozen, addresses: Iterable[str], *, whole_tree: bool = False) -> None:
        """With `whole_tree`, the copy is the project's, and holds the files that no model is shown as well."""
        self._inner = frozen.layout.corpus if whole_tree else ""
        self._whole_tree, self._files = whole_tree, scanned_files(frozen) if whole_tree else frozen.files
        self._paths = Paths(self._files)
        self._folder = _without_dots(frozen.settings.corpus or "").rstrip("/")
        absolute = [uri for uri in dict.fromkeys(addresses) if _ABSOLUTE.match(uri)]
        self._root = None if any(map(_COPY.search, absolute)) else self._likeliest_root(absolute)
        self.elsewhere = self._root is not None

    def _likeliest_root(self, addresses: list[str]) -> str | None:
        """One folder for them all, so that a stray file is not taken for its namesake in the corpus."""
        votes = Counter(root for uri in addresses for root in set(self._roots(uri)))
        return min(votes, key=lambda root: (-votes[root], len(root), root), default=None)

    def _roots(self, uri: str) -> Iterator[str]:
        for name in _spellings(uri):
            for slash in [*re.finditer("/", name)][-_FOLDERS:]:
                if name[slash.end() :] in self._files:
                    yield name[: slash.end()]

    def file(self, uri: str) -> str | None:
        found = next(filter(None, map(self._paths.resolve, self._inside(uri))), None)
        if found or not self._whole_tree or _ABSOLUTE.match(uri):
            return found
        # Java's tools give paths from a source root.
        names = _spellings(uri)
        fitting = {
            it for name in names for it in self._by_name.get(name.rpartition("/")[2], ()) if it.endswith(f"/{name}")
        }
        return fitting.pop() if len(fitting) == 1 else None

    def name(self, uri: str) -> str:
        """Spell an address that is no file of the corpus, without the folder that the copy happened to have."""
        name = _spellings(uri)[0]
        return name[copy.end() :] if (copy := _COPY.search(name)) else name.removeprefix("file:///")

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._files:
            found.setdefault(path.rpartition("/")[2], []).append(path)
        return found

    def _inside(self, uri: str) -> Iterator[str]:
        for name in _spellings(uri):
            if not _ABSOLUTE.match(uri):
                yield name
                if self._folder:  # it ran at the top of the repository
                    yield name.removeprefix(f"{self._folder}/")
            elif copy := _COPY.search(name):
                yield below(self._inner, name[copy.end() :]) or ""
            elif self._root is not None and name.startswith(self._root):
                yield name[len(self._root) :]


class Unplaced(Exception):
    """The argument says why, as a sentence."""


class OtherCode(Unplaced):
    """The scanner did not read the frozen file."""


def is_whole_file(region: Any) -> bool:
    return not number(region, "startLine") and all(number(region, key) is None for key in ("charOffset", "byteOffset"))


def _characters(within: str, count: int, unit: Unit) -> int:
    """Return how many whole characters the first `count` units of a text hold."""
    head = within[:count]
    return len(head if head.isascii() else head.encode(unit)[: count * _WIDTH[unit]].decode(unit, "ignore"))


class ScannedFile:
    """A corpus file. A byte order mark is no part of its text, but byte offsets count it."""

    def __init__(self, data: bytes, *, masked: bool = False) -> None:
        """With `masked`, the log's snippets may have lost credentials that the file has not."""
        self._masked = masked
        self._data = data
        self._text = data.decode("utf-8-sig", "replace")
        self._starts = [0, *(found.end() for found in re.finditer("\n", self._text))]

    def quote(self, region: Any, unit: Unit) -> tuple[str, list[int]]:
        """Return the quote, and where in it the region starts and ends."""
        if any(type(at(region, key)) not in (int, type(None)) for key in _POSITIONS):
            raise Unplaced("The scanner's region has a position that is not an integer.")
        snippet = text(region, "snippet", "text")
        if self._masked and ("<secret>" in snippet or masks.holds_placeholder(snippet)):
            snippet = ""
        if snippet and not _HIDDEN.search(snippet) and snippet.lstrip("\ufeff").translate(_NO_SPACE) not in self._dense:
            raise OtherCode("The scanner's snippet is not in the frozen file, so it read other code.")
        start, end = self._span(region, unit)
        end = min(end, start + QUOTE_CHARACTERS)
        for since, to in self._widened(start, end):
            quote = self._text[since:to]
            if not is_blank(quote) and self._text.find(quote) == since and self._text.find(quote, since + 1) < 0:
                return quote, [start - since, end - since]
        raise Unplaced("The file has no text there that occurs just once, so nothing can be quoted.")

    def marked(self, region: Any, unit: Unit) -> str:
        """Return the text of a region. Raises `Unplaced`."""
        if any(type(at(region, key)) not in (int, type(None)) for key in _POSITIONS):
            raise Unplaced("The scanner's region has a position that is not an integer.")
        start, end = self._span(region, unit)
        return self._text[start:end]

    def line(self, quote: str) -> int:
        return bisect_right(self._starts, self._text.find(quote))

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
        for above, beneath in _STEPS:
            since, to = self._starts[max(first - above, 0)], max(end, self._line_end(last + beneath))
            yield max(since, start - REACH), min(to, end + REACH)
