"""Cutting a corpus into parts that each fit a prompt."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Final

from ledger.core.format import limits
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, CorpusPart, Frozen
from ledger.core.format.runtime import Lines

_FRAME: Final = 64  # the bytes of a file's BEGIN and END lines, without its path
_AROUND: Final = 48 * limits.KIB


def plan(frozen: Frozen) -> list[CorpusPart]:
    """Cut between the folders nearest the top, and among those by a hash of the name.

    No cut depends on a size, which only says how far the cutting goes. So a change to one file moves no other part.
    """
    files, most, diffs = frozen.manifest.files, frozen.settings.part_bytes, _sections(frozen.manifest.diff)
    sizes = (it.size + len(it.path) + _FRAME + len(diffs.get(it.path, "")) for it in files)
    totals, paths = [0, *accumulate(sizes)], [file.path for file in files]
    ranks = [_rank(before, path) for before, path in zip(["", *paths], paths, strict=False)]
    found: list[CorpusPart] = []
    todo = [(0, len(files))]
    while todo:
        first, end = todo.pop()
        if totals[end] - totals[first] <= most:
            found.append(CorpusPart(first=paths[first], last=paths[end - 1]))
        elif end - first == 1:
            found += _by_lines(files[first], frozen.read(files[first]), most // 3 if paths[first] in diffs else most)
        else:
            cut = min(range(first + 1, end), key=ranks.__getitem__)
            todo += [(cut, end), (first, cut)]
    return found


def _rank(before: str, path: str) -> tuple[int, str]:
    depth = posixpath.commonprefix([before, path]).count("/")
    return depth, sha256("/".join(path.split("/")[: depth + 1]).encode())


def _by_lines(file: CorpusFile, data: bytes, most: int) -> Iterator[CorpusPart]:
    """A line that is longer than a part is a part by itself."""
    lines, first, size = _lines(data), 1, 0
    for number, line in enumerate([*lines, None], 1):
        if size and (line is None or size + len(line) > most - len(file.path) - _FRAME):
            stretch = Lines(path=file.path, first=first, last=number - 1, total=len(lines))
            yield CorpusPart(first=file.path, last=file.path, lines=stretch)
            first, size = number, 0
        size += len(line or b"")


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (not data.endswith(b"\n"))


def text_of(data: bytes, lines: Lines | None) -> bytes:
    return data if lines is None else b"".join(_lines(data)[lines.first - 1 : lines.last])


def around(path: str, data: bytes, quotes: Sequence[str]) -> Lines | None:
    """Return the lines around the first of some quotes, if the file is too large to be shown whole."""
    if len(data) <= 3 * _AROUND:
        return None
    at, size = next(((at, len(it.encode())) for it in quotes if it and (at := data.find(it.encode())) >= 0), (0, 0))
    first, last = (
        data.count(b"\n", 0, min(max(it, 0), len(data) - 1)) + 1 for it in (at - _AROUND, at + size + _AROUND)
    )
    return Lines(path=path, first=first, last=last, total=count_lines(data))


def _sections(diff: str) -> dict[str, str]:
    """Map each changed file to its part of a diff. Under "" is the rest, such as what was deleted."""
    found: dict[str, list[str]] = {}
    for section in filter(None, re.split(r"(?m)^(?=diff --git )", diff)):
        named = re.search(r"(?m)^\+\+\+ b/([^\t\n]*)", section)
        found.setdefault(named[1] if named else "", []).append(section)
    return {path: "".join(sections) for path, sections in found.items()}


def diff_of(frozen: Frozen, part: CorpusPart) -> str:
    sections = _sections(frozen.manifest.diff)
    rest = [text for path, text in sections.items() if path not in frozen.files and part == frozen.manifest.parts[0]]
    own = "".join(sections.get(file.path, "") for file in frozen.files_of(part))
    if own and (lines := part.lines):
        head, *hunks = re.split(r"(?m)^(?=@@ )", own)
        own = head + "".join(_within(hunk, lines) for hunk in hunks)
    return own + "".join(rest)


def _within(hunk: str, lines: Lines) -> str:
    heading, *body = re.findall(r"[^\n]*\n|[^\n]+", hunk)
    start = re.search(r"\+([0-9]{1,9})", heading)
    numbers = accumulate((line[0] in " +" for line in body), initial=int(start[1]) if start else 1)
    kept = [
        line
        for line, at in zip(body, numbers, strict=False)
        if lines.first <= min(max(at, 1), lines.total) <= lines.last
    ]
    return heading + "".join(kept) if kept else ""
