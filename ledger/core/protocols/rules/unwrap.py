"""Find the one JSON document in an agent's output. The wrapping is forgiven, the content never."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Final

import jiter

from ledger.core.format import strictjson
from ledger.core.protocols.rules import words
from ledger.core.protocols.versions import Rules
from ledger.core.quoting import inert

DEPTH: Final = 64
PIECES: Final = 1000

_SPACE = b" \t\r\n"
_S = rb"[ \t\r\n]*+"
_Q = rb"""(?:\\?["']|\xe2\x80[\x98\x99\x9c\x9d])"""
# The mark of an attempt at an answer, however badly it is quoted.
_MARK = re.compile(
    rb"(?:\{%(s)s%(q)s?|,%(s)s%(q)s)(?:findings|exact_bytes)%(q)s?%(s)s:"
    rb"|\{%(s)s%(q)s?schema%(q)s?%(s)s:%(s)s%(q)s?judgment_response" % {b"s": _S, b"q": _Q}
)

_OBJECT = re.compile(rb'\{%s"' % _S)
_TOKEN = re.compile(rb'"[^"\n]*+"|([\[{])|([\]}])|([^ \t\r\n,:0-9+.Eaeflnrstu-])')
_RUNS_ON = re.compile(rb'"|%s(?:[\]}]|,%s["{])' % (_S, _S))
_OPEN_STRING = re.compile(rb'"[^"\n]*+%s\Z' % _S)
_FENCES = (b"```", b"~~~")
_FENCE_OPENS = re.compile(rb"(?:```|~~~)[ \t]?[A-Za-z0-9]{0,16}\Z")
_ANNOUNCES = re.compile(rb"(?:[\[{:]|(?:```|~~~)json)\Z")

_ONLY = "Have the agent print one JSON object and nothing else."
_CUT = "A truncated answer is never mended. Raise the agent's output limit, or ask for fewer findings."


_TAGS: Final = {opens.encode(): closes.encode() for opens, closes in words.THINKING.items()}
# A mark in quotes or backticks is only being mentioned.
_NOT_AFTER: Final = rb"""(?<!["'`])"""
_NOT_BEFORE: Final = rb"""(?!["'\\]|`(?!``))"""
# Channels, with their special tokens, and as they read once a server has dropped those.
_ANALYSIS: Final = rb"%s<\|channel\|>(?:analysis|commentary)|\Aanalysis(?=[A-Z])" % _NOT_AFTER
_FINAL: Final = rb"(?:<\|channel\|>final[a-z <>|]{0,40}?<\|message\|>|assistantfinal)%s" % _NOT_BEFORE


class UnreadableAnswer(Exception):
    """The output holds no single, whole document."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


@dataclass(frozen=True)
class _Attempt:
    start: int
    end: int
    closed: bool
    value: Any  # None if it is broken


def unwrap(raw: bytes, strict: bool, how: list[str], rules: Rules, key: str = "findings") -> Any:
    """Return the document, which has `key`, or raise `UnreadableAnswer`. `how` names each wrapping that was removed."""
    try:
        return strictjson.loads(raw, DEPTH)
    except strictjson.JsonError:
        pass
    data, encoding = _decode(raw)
    if not data.strip(_SPACE):
        raise UnreadableAnswer(
            "answer.empty", "The answer is empty. Check that the agent prints it on standard output."
        )
    # With escapes blanked, a string is just what lies between two quotes.
    masked = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    if strict:
        raise _strictly(data, masked, encoding)
    if encoding:
        how.append(encoding)
        try:
            return strictjson.loads(data, DEPTH)
        except strictjson.JsonError:
            pass
    attempts, prose = _scan(data, masked, how, _piece(rules.all_thinking_marks), key)
    return _only(attempts, prose, data, masked, how)


def _decode(raw: bytes) -> tuple[bytes, str | None]:
    """Return the output as UTF-8, and the word for the encoding that it had."""
    word: str | None = "utf16"
    if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        codec = "utf-16"
    elif raw[:2].count(0) == 1:
        codec = "utf-16-le" if raw[0] else "utf-16-be"
    else:
        codec, word = "utf-8-sig", "bom" if raw.startswith(b"\xef\xbb\xbf") else None
    try:
        return raw.decode(codec).encode(), word
    except UnicodeDecodeError as error:
        cut = " It ends inside a character, so it may be truncated." if "end of data" in error.reason else ""
        message = f"The answer is neither UTF-8 nor UTF-16 (at byte {error.start}).{cut} Have the agent write UTF-8."
        raise UnreadableAnswer("answer.not_json", message) from None


def _strictly(data: bytes, masked: bytes, encoding: str | None) -> UnreadableAnswer:
    why = _whole(data, masked)
    if encoding or why is None:
        found = "starts with a byte order mark or is UTF-16" if encoding else "is not one bare JSON document"
        return UnreadableAnswer(
            "answer.not_json", f'The answer {found}, and the prior has wrapping = "strict". {_ONLY}'
        )
    return why


def _whole(data: bytes, masked: bytes) -> UnreadableAnswer | None:
    """Say what is wrong with an output that starts as JSON and has nothing after it."""
    start = len(data) - len(data.lstrip(_SPACE))
    if data[start] != ord("[") and not (data[start] == ord("{") and _OBJECT.match(data, start)):
        return None
    end, closed = _extent(masked, start)
    if closed and data[end:].strip(_SPACE):
        return None
    return _fault(data, start, end if closed else len(data), closed)


def _extent(masked: bytes, start: int) -> tuple[int, bool]:
    """Return where the JSON that opens at `start` stops, and whether it stops because its brackets are closed."""
    depth = 0
    for token in _TOKEN.finditer(masked, start):
        kind = token.lastindex
        if kind == 1:
            depth += 1
            if depth > DEPTH:
                message = f"The answer is nested more than {DEPTH} levels deep, which is the limit. {_ONLY}"
                raise UnreadableAnswer("answer.too_large", message)
        elif kind == 2:
            depth -= 1
            if not depth:
                return token.end(), True
        elif kind == 3:
            return len(masked) if _OPEN_STRING.match(masked, token.start()) else token.start(), False
    return len(masked), False


def _fault(data: bytes, start: int, end: int, closed: bool) -> UnreadableAnswer:
    """Say why these bytes do not parse. The code does not depend on which fault the parser meets first."""
    text = data[start:end]
    detail = ""
    try:
        # Padding makes the parser count lines as the reader of the raw answer does.
        strictjson.loads(b"\n" * data.count(b"\n", 0, start) + text, DEPTH)
    except strictjson.JsonError as error:
        detail = inert(str(error))
        if error.reason == "truncated" or (not closed and text.rstrip(_SPACE).endswith(_FENCES)):
            return UnreadableAnswer("answer.not_json", f"The answer is cut off before its JSON ends ({detail}). {_CUT}")
        if error.reason == "duplicate_key" and closed and _parses(text):
            message = f"An object in the answer has a key twice, so it has two readings ({detail}). Give each key once."
            return UnreadableAnswer("answer.duplicate_key", message)
    return UnreadableAnswer("answer.not_json", f"The answer is not valid JSON ({detail}), and is never mended. {_ONLY}")


def _parses(text: bytes) -> bool:
    try:
        jiter.from_json(text, allow_inf_nan=False)
    except ValueError:
        return False
    return True


def _mark(data: bytes, start: int, end: int) -> re.Match[bytes] | None:
    # Looking for the words first is much faster on a flood of braces.
    named = any(data.find(word, start, end) >= 0 for word in (b"findings", b"exact_bytes", b"judgment_response"))
    return _MARK.search(data, start, end) if named else None


def _attempt(data: bytes, start: int, end: int, closed: bool, key: str) -> _Attempt | None:
    """Return nothing if this is other JSON, such as code that the prose quotes."""
    value = None
    if closed and not _RUNS_ON.match(data, end):
        with suppress(strictjson.JsonError):
            value = strictjson.loads(data[start:end], DEPTH)
    cut_off = not closed and end == len(data)
    if cut_off or (type(value) is dict and key in value) or _mark(data, start, end):
        return _Attempt(start, end, closed, value)
    return None


def _only(attempts: list[_Attempt], prose: list[tuple[int, int]], data: bytes, masked: bytes, how: list[str]) -> Any:
    whole = [attempt for attempt in attempts if attempt.value is not None]
    if len(whole) > 1:
        raise UnreadableAnswer(
            "answer.ambiguous", f"The output holds {len(whole)} answers, and none is preferred. {_ONLY}"
        )
    for attempt in attempts:
        if attempt.value is None:
            raise _broken(attempt, data)
    for start, end in prose:
        if mark := _mark(data, start, end):
            raise _fault(data, mark.start(), end, closed=False)
    if not whole:
        raise _whole(data, masked) or UnreadableAnswer("answer.not_json", f"The output holds no JSON answer. {_ONLY}")
    answer = whole[0]
    before = b"".join(data[start:end] for start, end in prose if end <= answer.start).strip(_SPACE)
    after = b"".join(data[start:end] for start, end in prose if start >= answer.end).strip(_SPACE)
    if _ANNOUNCES.search(after[-7:]):
        raise UnreadableAnswer("answer.not_json", f"The output is cut off where more was to follow the JSON. {_CUT}")
    if fence := _FENCE_OPENS.search(before, max(len(before) - 20, 0)):
        how.append("fence")
        before, after = before[: fence.start()].rstrip(b"`~"), after.lstrip(b"`~")
    if before or after:
        how.append("prose")
    return answer.value


def _broken(attempt: _Attempt, data: bytes) -> UnreadableAnswer:
    if attempt.closed and _RUNS_ON.match(data, attempt.end):
        line = data.count(b"\n", 0, attempt.end) + 1
        return UnreadableAnswer(
            "answer.not_json", f"The JSON closes on line {line}, and then more of it follows. {_ONLY}"
        )
    return _fault(data, attempt.start, attempt.end if attempt.closed else len(data), attempt.closed)


@cache
def _piece(all_marks: bool) -> re.Pattern[bytes]:
    """Find the next mark of thinking, or the start of some JSON."""
    tags = _TAGS if all_marks else {tag: _TAGS[tag] for tag in (b"<think>", b"<thinking>")}
    opens, closes = (b"|".join(map(re.escape, marks)) for marks in (tags, tags.values()))
    kinds = (
        rb"%s(?P<opens>%s)" % (_NOT_AFTER, opens),
        rb"(?P<closes>%s)%s" % (closes, _NOT_BEFORE),
        *((rb"(?P<analysis>%s)" % _ANALYSIS, rb"(?P<final>%s)" % _FINAL) if all_marks else ()),
        rb"(?:\[%s)?%s" % (_S, _OBJECT.pattern),
    )
    # Looking at the first byte alone is much faster on long prose.
    return re.compile(rb"(?=[<\[{a\xe2])(?:%s)" % b"|".join(kinds))


def _scan(
    data: bytes, masked: bytes, how: list[str], pieces: re.Pattern[bytes], key: str
) -> tuple[list[_Attempt], list[tuple[int, int]]]:
    """Return the attempts at an answer, and the ranges that are neither an attempt nor thinking."""
    attempts: list[_Attempt] = []
    prose: list[tuple[int, int]] = []
    at = prose_start = 0
    final_seen = False
    for _ in range(PIECES + 1):
        piece = pieces.search(data, at)
        if piece is None:
            return attempts, [*prose, (prose_start, len(data))]
        start, kind = piece.start(), piece.lastgroup
        if kind is None:
            at, closed = _extent(masked, start)
            if (attempt := _attempt(data, start, at, closed, key)) is None:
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
    message = f"The output holds more than {PIECES:,} pieces of JSON or thinking. {_ONLY}"
    raise UnreadableAnswer("answer.ambiguous", message)


def _thinking_ends(data: bytes, opening: re.Match[bytes]) -> int:
    closes = re.escape(_TAGS[opening["opens"]]) + _NOT_BEFORE if opening["opens"] else _FINAL
    if (closing := re.compile(closes).search(data, opening.end())) is None:
        message = f"The output is cut off inside the thinking that {opening[0].decode()} opens. {_CUT}"
        raise UnreadableAnswer("answer.not_json", message)
    return closing.end()
