"""Find the one JSON document as version 1 does, but know more ways in which a model marks its thinking."""

import re
from contextlib import suppress
from functools import cache
from typing import Any, Final

from ledger.core.format import strictjson
from ledger.core.rules.v1 import unwrap as v1
from ledger.core.rules.v1.unwrap import Unreadable
from ledger.core.rules.v2 import words

_TAGS: Final = {opens.encode(): closes.encode() for opens, closes in words.THINKING.items()}
# A mark in quotes or backticks is only being mentioned.
_NOT_AFTER: Final = rb"""(?<!["'`])"""
_NOT_BEFORE: Final = rb"""(?!["'\\]|`(?!``))"""
# Channels, with their special tokens, and as they read once a server has dropped those.
_ANALYSIS: Final = rb"%s<\|channel\|>(?:analysis|commentary)|\Aanalysis(?=[A-Z])" % _NOT_AFTER
_FINAL: Final = rb"(?:<\|channel\|>final[a-z <>|]{0,40}?<\|message\|>|assistantfinal)%s" % _NOT_BEFORE


@cache
def _piece() -> re.Pattern[bytes]:
    opens, closes = (b"|".join(map(re.escape, tags)) for tags in (_TAGS, _TAGS.values()))
    kinds = (
        rb"%s(?P<opens>%s)" % (_NOT_AFTER, opens),
        rb"(?P<closes>%s)%s" % (closes, _NOT_BEFORE),
        rb"(?P<analysis>%s)" % _ANALYSIS,
        rb"(?P<final>%s)" % _FINAL,
        rb'(?:\[[ \t\r\n]*+)?\{[ \t\r\n]*+"',
    )
    # Looking at the first byte alone is much faster on long prose.
    return re.compile(rb"(?=[<\[{a\xe2])(?:%s)" % b"|".join(kinds))


def unwrap(raw: bytes, strict: bool, how: list[str]) -> Any:
    """Return the document or raise `Unreadable`. Either way, `how` gains a word for each wrapping that was removed."""
    if strict:
        return v1.unwrap(raw, strict, how)
    with suppress(strictjson.JsonError):
        return strictjson.loads(raw, v1.DEPTH)
    data, encoding = v1._decode(raw)
    if not data.strip(b" \t\r\n"):
        raise Unreadable("answer.empty", "The answer is empty. Check that the agent prints it on standard output.")
    if encoding:
        how.append(encoding)
        with suppress(strictjson.JsonError):
            return strictjson.loads(data, v1.DEPTH)
    masked = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    return v1._only(*_scan(data, masked, how), data, masked, how)


def _scan(data: bytes, masked: bytes, how: list[str]) -> tuple[list[v1._Attempt], list[tuple[int, int]]]:
    """Return the attempts at an answer, and the ranges that are neither an attempt nor thinking."""
    attempts: list[v1._Attempt] = []
    prose: list[tuple[int, int]] = []
    at = prose_start = 0
    final_seen = False
    for _ in range(v1.PIECES + 1):
        piece = _piece().search(data, at)
        if piece is None:
            return attempts, [*prose, (prose_start, len(data))]
        start, kind = piece.start(), piece.lastgroup
        if kind is None:
            at, closed = v1._extent(masked, start)
            if (attempt := v1._attempt(data, start, at, closed)) is None:
                continue
            attempts.append(attempt)
        else:
            if "think" not in how:
                how.append("think")
            at = _thinking_ends(data, piece) if kind in ("opens", "analysis") else piece.end()
        prose.append((prose_start, start))
        # Some chat templates put the opening mark in the prompt. But a second final channel is a second answer.
        if kind == "closes" or (kind == "final" and not final_seen):
            attempts, prose = [], []
        final_seen = final_seen or kind in ("analysis", "final")
        prose_start = at
    message = f"The output holds more than {v1.PIECES:,} pieces of JSON or thinking. {v1._ONLY}"
    raise Unreadable("answer.ambiguous", message)


def _thinking_ends(data: bytes, opening: re.Match[bytes]) -> int:
    closes = re.escape(_TAGS[opening["opens"]]) + _NOT_BEFORE if opening["opens"] else _FINAL
    if (closing := re.compile(closes).search(data, opening.end())) is None:
        message = f"The output is cut off inside the thinking that {opening[0].decode()} opens. {v1._CUT}"
        raise Unreadable("answer.not_json", message)
    return closing.end()
