"""JSON with one reading: UTF-8, no duplicate keys, finite numbers, no lone surrogates, bounded depth."""

import json
import math
import re
from itertools import accumulate
from typing import Any, Literal

import jiter

from ledger.core.format import limits

Reason = Literal["syntax", "truncated", "duplicate_key", "too_deep"]

# Characters that reorder or hide text on a code host or a terminal. JSON itself escapes the C0 controls.
_HIDDEN = re.compile("[\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
_STRING = re.compile(rb'"[^"]*+"')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class JsonError(ValueError):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def loads(data: bytes, depth: int = limits.ANSWER_DEPTH) -> Any:
    """Parse one whole document that nests at most `depth` containers, or raise `JsonError`."""
    try:
        value = jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise JsonError(_reason(data, depth), str(error)) from None
    _check([value], depth)
    return value


def _reason(data: bytes, depth: int) -> Reason:
    """Say why `data` did not parse, from the bytes and from what else parses, and never from the parser's wording."""
    if _parses(data):
        return "duplicate_key"
    outside = _STRING.sub(b"", data.replace(b"\\\\", b"").replace(b'\\"', b""))
    brackets, quote = outside.partition(b'"')[0].translate(None, _NOT_BRACKETS), b'"' in outside
    if max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0) > depth:
        return "too_deep"
    unclosed = quote or 2 * (brackets.count(b"[") + brackets.count(b"{")) > len(brackets)
    sound_so_far = not data.strip() or (unclosed and _parses(data, partial_mode=True))
    return "truncated" if sound_so_far else "syntax"


def _parses(data: bytes, *, partial_mode: bool = False) -> bool:
    try:
        jiter.from_json(data, allow_inf_nan=False, partial_mode=partial_mode)
    except ValueError:
        return False
    return True


def _check(level: list[Any], depth: int) -> None:
    for _ in range(depth + 1):
        below: list[Any] = []
        nested = False
        for value in level:
            kind = type(value)
            if kind is str:
                continue
            if kind is dict:
                below += value.values()
                nested = True
            elif kind is list:
                below += value
                nested = True
            elif kind is float and math.isinf(value):  # 1e999 parses, but cannot be written back
                raise JsonError("syntax", "number out of range")
        if not nested:
            return
        level = below
    raise JsonError("too_deep", f"nested more than {depth} levels deep")


def dumps(value: Any) -> bytes:
    """Write indented UTF-8 JSON that is safe to look at."""
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    # A lone surrogate (an undecodable file name, say) is written as "?", because no strict parser takes one.
    return _HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode("utf-8", "replace") + b"\n"
