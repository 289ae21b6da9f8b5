"""Name the near miss behind a wrong path or quote. Hints are message text only, and never change a judgment."""

import html
import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ledger.core.errors import suggestion
from ledger.core.format.limits import KIB, MIB
from ledger.core.format.prior import Frozen, Unavailable
from ledger.core.protocols.rules.quotes import QuotedFile
from ledger.core.quoting import listed, shown

# What one answer may cost. When it is spent, messages go without hints.
_SEARCHED_BYTES = 256 * MIB
_PATH_HINTS = 20
_OTHER_FILES = 500
_OTHER_BYTES = 16 * MIB
_QUOTE_CHARS = 32 * KIB
_LINES_LISTED = 8
_NOTEBOOK_LINES = 30

_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_NUMBERED = re.compile(r"^[ \t]{0,8}L?[0-9]{1,7}(?:\t|\u2192| ?[:|] ?| )", re.MULTILINE)


_JSON_TEXT = (
    "the file holds that text inside JSON strings, as a notebook does, so its backslashes are part of the quote, "
    "and a line may be a string of its own"
)


def _as_json(text: str) -> list[str]:
    return [json.dumps(text, ensure_ascii=escape)[1:-1] for escape in (False, True)]


def _respellings(quote: str) -> Iterator[tuple[str, str]]:
    """Yield what the agent may have meant, and what it did instead."""
    lf = quote.replace("\r\n", "\n")
    yield lf.replace("\n", "\r\n"), "the line ends differ: the file has CRLF, written \\r\\n in JSON"
    yield lf, "the line ends differ: the file has LF, and the quote CRLF"
    unescaped = quote.replace("\\r", "\r").replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')
    yield unescaped, "the quote is escaped twice: it has an escaped newline, tab or quote where the file has a real one"
    yield quote.replace("\n", "\\n").replace("\t", "\\t"), "the file has a backslash there, which JSON writes twice"
    for escaped in _as_json(quote):
        yield escaped, _JSON_TEXT
    yield quote.translate(_STRAIGHT), "the quote has curly quotes where the file has straight ones"
    yield _NUMBERED.sub("", quote), "the quote has line numbers in front, which are not part of the file"
    yield re.sub("(?m)^[-+]", "", quote), "the quote has the + and - marks of a diff"
    for width in (4, 8, 2):
        yield quote.replace(" " * width, "\t"), "the file has tabs where the quote has spaces"
        yield quote.replace("\t", " " * width), "the file has spaces where the quote has tabs"
    yield quote.replace("\xa0", " "), "the quote has non-breaking spaces"
    yield html.unescape(quote), "the quote has HTML entities such as &lt;"
    yield re.sub(r"\A```[a-z]*\n|\A`+|\n?`{1,3}\Z", "", quote), "the quote is wrapped in backticks"
    yield unicodedata.normalize("NFC", quote), "the file composes its accents (NFC), and the quote does not"
    yield unicodedata.normalize("NFD", quote), "the file decomposes its accents (NFD), and the quote does not"
    yield quote.strip(), "the quote has other white space at its start or end"


class Hints:
    """Each method returns a sentence with a space before it, or nothing."""

    def __init__(self, frozen: Frozen) -> None:
        self._frozen = frozen
        self._budget = _SEARCHED_BYTES
        self._path_hints = _PATH_HINTS

    def _afford(self, size: int) -> bool:
        self._budget -= size
        return self._budget >= 0

    def path(self, path: str) -> str:
        self._path_hints -= 1
        if self._path_hints < 0:
            return ""
        path = path[:KIB].replace("\\", "/").removeprefix("./").strip()
        for uncovered in self._frozen.manifest.not_covered:
            if uncovered.path == path:
                return f" It was left out of the corpus ({uncovered.reason})."
        bare = re.sub(r"(:|#L)[0-9][-:L0-9]{0,20}\Z", "", path)
        if bare != path and bare in self._frozen.files:
            return f" Did you mean {shown(bare, 160)}, without the line number?"
        name = bare.rpartition("/")[2].lower()
        if namesakes := self._by_name.get(name):
            nested = [other for other in namesakes if bare.endswith(f"/{other}") or other.endswith(f"/{bare}")]
            return f" Did you mean {listed(nested or namesakes, 3)}?"
        alike = [other for other in self._by_name if other[:1] == name[:1]][:500]
        close = suggestion(name, alike).removeprefix(' Did you mean "').removesuffix('"?')
        return f" Did you mean {listed(self._by_name[close], 3)}?" if close else ""

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in self._frozen.files:
            names.setdefault(path.rpartition("/")[2].lower(), []).append(path)
        return names

    def repeated(self, file: QuotedFile, quote: str) -> str:
        if not self._afford(len(file.data) + _LINES_LISTED * len(quote)):
            return ""
        lines = [str(file.line(at)) for at in file.find(quote.encode(), _LINES_LISTED + 1)]
        more = " and more" if len(lines) > _LINES_LISTED else ""
        return f" It starts on lines {', '.join(lines[:_LINES_LISTED])}{more}."

    def absent(self, file: QuotedFile, quote: str) -> str:
        if len(quote) > _QUOTE_CHARS or not self._afford(32 * len(file.data) + KIB * len(quote)):
            return ""
        return self._respelled(file, quote) or self._elsewhere(quote) or self._partial(file, quote)

    def _respelled(self, file: QuotedFile, quote: str) -> str:
        for meant, how in _respellings(quote):
            if meant != quote and meant.strip() and (at := file.data.find(meant.encode("utf-8", "replace"))) >= 0:
                return f" It nearly matches line {file.line(at)}, but {how}."
        if 1 < len(lines := quote.splitlines(keepends=True)) <= _NOTEBOOK_LINES:
            for escaped in zip(*map(_as_json, lines), strict=True):
                strings = rb'",\s*+"'.join(re.escape(line.encode()) for line in escaped)
                if found := re.search(strings, file.data):
                    return f" It nearly matches line {file.line(found.start())}, but {_JSON_TEXT}."
        if b"".join(quote.encode().split()) in file.data.translate(None, b" \t\r\n\v\f"):
            return " It differs from the file only in white space: indentation, tabs, spaces or line ends."
        return ""

    def _elsewhere(self, quote: str) -> str:
        if not self._afford(sum(len(data) for _, data in self._others)):
            return ""
        wanted = quote.encode()
        paths = [path for path, data in self._others if wanted in data]
        return f" It occurs in another file: {listed(paths, 3)}." if paths else ""

    @cached_property
    def _others(self) -> list[tuple[str, bytes]]:
        others, room = [], _OTHER_BYTES
        for file in self._frozen.manifest.files[:_OTHER_FILES]:
            if file.size <= room:
                room -= file.size
                with suppress(Unavailable):
                    others.append((file.path, self._frozen.read(file)))
        return others

    def _partial(self, file: QuotedFile, quote: str) -> str:
        # The number of leading characters that do occur.
        length = bisect_left(range(1, len(quote)), True, key=lambda end: quote[:end].encode() not in file.data)
        start = quote[:length].encode()
        if len(start.strip()) < 12:
            return ""
        line = file.line(file.data.find(start) + len(start))
        if quote[length:].lstrip(" \t\r\n#/").startswith(("...", "\u2026")):
            return f" It matches as far as line {line}, and then leaves text out with an ellipsis."
        return f" It matches as far as line {line}, and differs from {shown(quote[length:], 30)} on."
