"""A quote among its neighbouring lines, and changes as diffs. Both are for reading: long stretches are left out."""

import difflib
from dataclasses import dataclass
from typing import Literal, TypeVar

from ledger.core.format.base import Result
from ledger.store.claims import QuotedText
from ledger.wording import abridged, clip

CONTEXT = 3

_MARGIN = 240  # characters beside a quote, since a minified file is one line
_LINES = 200
_COMPARED = 2000  # difflib is quadratic

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Line(Result):
    """`before + quoted + after` is the line. `number` is null where lines are left out."""

    number: int | None
    before: str
    quoted: str
    after: str
    in_quote: bool


@dataclass(frozen=True, slots=True)
class DiffLine(Result):
    """One line of a diff. The sign `@` heads a hunk, or says what is left out."""

    sign: Literal[" ", "-", "+", "@"]
    text: str


def excerpt(place: QuotedText, context: int = CONTEXT) -> list[Line]:
    first, last = _around(place, context)
    number, offset = place.text.count("\n", 0, first) + 1, first
    lines = []
    for whole in _split(place.text[first:last]):
        text = whole.removesuffix("\r")
        start, end = max(place.start - offset, 0), max(place.end - offset, 0)
        if start <= len(whole) and end > 0:
            before = text[:start] if start <= _MARGIN else f"...{text[start - _MARGIN : start]}"
            lines.append(Line(number, before, abridged(text[start:end]), clip(text[end:], _MARGIN), True))
        else:
            lines.append(Line(number, clip(text, _MARGIN), "", "", False))
        number, offset = number + 1, offset + len(whole) + 1
    keep = _LINES + 2 * context
    return _shortened(lines, keep, Line(None, f"{len(lines) - keep:,} lines not shown", "", "", False))


def repair(place: QuotedText | None, before: str, after: str) -> list[DiffLine]:
    """Show a repair in its file, or else on its own."""
    if place is None or before != place.text[place.start : place.end]:
        return diff(before, after, None)
    first, last = _around(place, 2)
    head, tail = place.text[first : place.start], place.text[place.end : last]
    head = head if len(head) <= 4 * _MARGIN else f"...{head[-_MARGIN:]}"
    tail = tail if len(tail) <= 4 * _MARGIN else clip(tail, _MARGIN)
    return diff(head + before + tail, head + after + tail, place.line - head.count("\n"))


def diff(before: str, after: str, line: int | None = 1) -> list[DiffLine]:
    """Compare two texts that begin at `line`, if that is known."""
    old, new = _split(before), _split(after)
    if all(text.count("\n") == text.count("\r\n") for text in (before, after)):
        old, new = ([text.removesuffix("\r") for text in lines] for lines in (old, new))
    head = max(_alike(old, new) - CONTEXT, 0)
    tail = max(_alike(old[head:][::-1], new[head:][::-1]) - 2 * CONTEXT, 0)
    old, new = (lines[head : len(lines) - tail] for lines in (old, new))
    if len(old) + len(new) > 2 * _COMPARED:
        return [DiffLine("@", f"{len(old):,} lines become {len(new):,}: too many to compare here")]
    changes: list[DiffLine] = []
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        if changes or line:
            changes.append(DiffLine("@", f"line {line + head + hunk[0][1]}" if line else "..."))
        for tag, i, j, k, m in hunk:
            changes += [DiffLine(" " if tag == "equal" else "-", abridged(text)) for text in old[i:j]]
            changes += [DiffLine("+", abridged(text)) for text in new[k:m] if tag != "equal"]
    if before.endswith("\n") != after.endswith("\n") and before and after:
        changes.append(DiffLine("@", f"the last line {'loses' if before.endswith(chr(10)) else 'gains'} its line end"))
    return _shortened(changes, 2 * _LINES, DiffLine("@", f"{len(changes) - 2 * _LINES:,} lines not shown"))


def _around(place: QuotedText, context: int) -> tuple[int, int]:
    """Widen a quote to whole lines, and by `context` more on each side."""
    text = place.text
    first = text.rfind("\n", 0, place.start) + 1
    last = text.find("\n", place.end - 1) + 1 or len(text)
    for _ in range(context):
        if (first, last) == (0, len(text)):
            break
        first = text.rfind("\n", 0, max(first - 1, 0)) + 1
        last = text.find("\n", last) + 1 or len(text)
    return first, last


def _alike(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shortened(items: list[T], keep: int, gap: T) -> list[T]:
    return items if len(items) <= keep else [*items[: keep // 2], gap, *items[-keep // 2 :]]
