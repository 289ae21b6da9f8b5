"""A finding's repair: its edits, the files that they give, and their patch, whose bytes are signed."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Final, NamedTuple

from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding

_CONTEXT: Final = 3


class Edit(NamedTuple):
    start: int
    end: int
    after: bytes


def edits(frozen: Frozen, finding: Finding) -> dict[str, list[Edit]]:
    """Return the edits of each file, in order. The rules have seen to it that quotes occur once and do not overlap."""
    claim = finding.claim
    wanted = [(finding.path, claim["exact_bytes"], claim["repair"] and claim["repair"]["after_exact"])]
    for place, related in zip(finding.related, claim.get("related") or (), strict=True):
        wanted.append((place.path, related["exact_bytes"], related.get("after_exact")))
    found: dict[str, list[Edit]] = {}
    for path, quote, after in wanted:
        if after is not None and after != quote:
            assert path
            start = frozen.read(frozen.files[path]).index(quote.encode())
            found.setdefault(path, []).append(Edit(start, start + len(quote.encode()), after.encode()))
    return {path: sorted(found[path]) for path in sorted(found)}


def applied(data: bytes, changes: Sequence[Edit], offset: int = 0) -> bytes:
    """`offset` says where in its file `data` begins."""
    for start, end, after in reversed(changes):
        data = data[: start - offset] + after + data[end - offset :]
    return data


def differences(data: bytes, edit: Edit) -> Iterator[tuple[int, int]]:
    """Yield the parts of an edit's quote that it changes."""
    lines, others = _lines(data[edit.start : edit.end]), _lines(edit.after)
    starts = list(accumulate(map(len, lines), initial=edit.start))
    for kind, first, last, start, end in SequenceMatcher(None, lines, others).get_opcodes():
        if kind != "equal":
            old, new = b"".join(lines[first:last]), b"".join(others[start:end])
            head = _common(old, new)
            yield starts[first] + head, starts[last] - _common(old[head:][::-1], new[head:][::-1])


def unified(path: str, data: bytes, changes: Sequence[Edit], hunk_per_edit: bool = True) -> bytes:
    """Return one file's part of a patch that `git apply` and `patch -p1` take. Edits that lie close share a hunk."""
    lines = _lines(data)
    starts = [0, *accumulate(map(len, lines))]
    parts, shift = [], 0
    for first, last, group in _groups(starts, changes) if hunk_per_edit else [(0, len(lines), list(changes))]:
        old = lines[first:last]
        new = _lines(applied(b"".join(old), group, starts[first]))
        head = _common(old, new)
        tail = _common(old[head:][::-1], new[head:][::-1])
        begin, end, added = first + head, last - tail, new[head : len(new) - tail]
        if begin == end and not added:
            continue
        above, below = lines[max(begin - _CONTEXT, 0) : begin], lines[end : end + _CONTEXT]
        top, around = begin - len(above), len(above) + len(below)
        parts.append(b"@@ -%s +%s @@\n" % (_span(top, around + end - begin), _span(top + shift, around + len(added))))
        for sign, part in ((b" ", above), (b"-", lines[begin:end]), (b"+", added), (b" ", below)):
            parts += (sign + it + (b"" if it.endswith(b"\n") else b"\n\\ No newline at end of file\n") for it in part)
        shift += len(added) - (end - begin)
    return b"--- %s\n+++ %s\n%s" % (_name(f"a/{path}"), _name(f"b/{path}"), b"".join(parts)) if parts else b""


def _groups(starts: list[int], changes: Sequence[Edit]) -> Iterator[tuple[int, int, list[Edit]]]:
    """Yield a range of lines and its edits. It takes in the line after a quote, which the edit may join to its own."""
    first, last, group = 0, 0, list[Edit]()
    for edit in changes:
        begin = bisect_right(starts, edit.start) - 1
        if group and begin - last > 2 * _CONTEXT:
            yield first, last, group
            group = []
        first, last = first if group else begin, min(bisect_right(starts, edit.end), len(starts) - 1)
        group.append(edit)
    yield first, last, group


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)  # `splitlines` would also break at a lone CR


def _common(old: Sequence[object], new: Sequence[object]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _span(first: int, count: int) -> bytes:
    return b"%d,%d" % (first + bool(count), count)


def _name(path: str) -> bytes:
    raw = path.encode()
    quoted = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], raw)
    if quoted != raw:
        return b'"%s"' % quoted
    return raw + b"\t" if b" " in raw else raw
