"""Find the one JSON document in an agent's output. The wrapping is forgiven, the content never."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final

import jiter

from ledger.core.format import strictjson
from ledger.core.rules.wording import inert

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
# A tag in quotes or backticks is only being mentioned.
_OPENS = rb"""<(?<!["'`]<)(?P<opens>think|thinking)>"""
_CLOSES = rb"""</(?P<closes>%s)>(?!["'\\]|`(?!``))"""
_PIECE = re.compile(rb'%s|%s|\{%s"|\[%s\{%s"' % (_OPENS, _CLOSES % b"think|thinking", _S, _S, _S))
_TOKEN = re.compile(rb'"[^"\n]*+"|([\[{])|([\]}])|([^ \t\r\n,:0-9+.Eaeflnrstu-])')
_RUNS_ON = re.compile(rb'"|%s(?:[\]}]|,%s["{])' % (_S, _S))
_OPEN_STRING = re.compile(rb'"[^"\n]*+%s\Z' % _S)
_FENCES = (b"```", b"~~~")
_FENCE_OPENS = re.compile(rb"(?:```|~~~)[ \t]?[A-Za-z0-9]{0,16}\Z")
_ANNOUNCES = re.compile(rb"(?:[\[{:]|(?:```|~~~)json)\Z")

_ONLY = "Have the agent print one JSON object and nothing else."
_CUT = "A truncated answer is never mended. Raise the agent's output limit, or ask for fewer findings."


class Unreadable(Exception):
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


def unwrap(raw: bytes, strict: bool, how: list[str]) -> Any:
    """Return the document or raise `Unreadable`. Either way, `how` gains a word for each wrapping that was removed."""
    try:
        return strictjson.loads(raw, DEPTH)
    except strictjson.JsonError:
        pass
    data, encoding = _decode(raw)
    if not data.strip(_SPACE):
        raise Unreadable("answer.empty", "The answer is empty. Check that the agent prints it on standard output.")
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
    attempts, prose = _scan(data, masked, how)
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
        raise Unreadable("answer.not_json", message) from None


def _strictly(data: bytes, masked: bytes, encoding: str | None) -> Unreadable:
    why = _whole(data, masked)
    if encoding or why is None:
        found = "starts with a byte order mark or is UTF-16" if encoding else "is not one bare JSON document"
        return Unreadable("answer.not_json", f'The answer {found}, and the prior has wrapping = "strict". {_ONLY}')
    return why


def _whole(data: bytes, masked: bytes) -> Unreadable | None:
    """Say what is wrong with an output that starts as JSON and has nothing after it."""
    start = len(data) - len(data.lstrip(_SPACE))
    if data[start] != ord("[") and not (data[start] == ord("{") and _PIECE.match(data, start)):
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
                raise Unreadable("answer.too_large", message)
        elif kind == 2:
            depth -= 1
            if not depth:
                return token.end(), True
        elif kind == 3:
            return len(masked) if _OPEN_STRING.match(masked, token.start()) else token.start(), False
    return len(masked), False


def _fault(data: bytes, start: int, end: int, closed: bool) -> Unreadable:
    """Say why these bytes do not parse. The code does not depend on which fault the parser meets first."""
    text = data[start:end]
    detail = ""
    try:
        # Padding makes the parser count lines as the reader of the raw answer does.
        strictjson.loads(b"\n" * data.count(b"\n", 0, start) + text, DEPTH)
    except strictjson.JsonError as error:
        detail = inert(str(error))
        if error.reason == "truncated" or (not closed and text.rstrip(_SPACE).endswith(_FENCES)):
            return Unreadable("answer.not_json", f"The answer is cut off before its JSON ends ({detail}). {_CUT}")
        if error.reason == "duplicate_key" and closed and _parses(text):
            message = f"An object in the answer has a key twice, so it has two readings ({detail}). Give each key once."
            return Unreadable("answer.duplicate_key", message)
    return Unreadable("answer.not_json", f"The answer is not valid JSON ({detail}), and is never mended. {_ONLY}")


def _parses(text: bytes) -> bool:
    try:
        jiter.from_json(text, allow_inf_nan=False)
    except ValueError:
        return False
    return True


def _scan(data: bytes, masked: bytes, how: list[str]) -> tuple[list[_Attempt], list[tuple[int, int]]]:
    """Return the attempts at an answer, and the ranges that are neither an attempt nor thinking."""
    attempts: list[_Attempt] = []
    prose: list[tuple[int, int]] = []
    at = prose_start = 0
    for _ in range(PIECES + 1):
        piece = _PIECE.search(data, at)
        if piece is None:
            return attempts, [*prose, (prose_start, len(data))]
        start = piece.start()
        if piece.lastgroup is None:
            at, closed = _extent(masked, start)
            attempt = _attempt(data, start, at, closed)
            if attempt is None:
                continue
            attempts.append(attempt)
            prose.append((prose_start, start))
        else:
            if "think" not in how:
                how.append("think")
            if piece["closes"]:  # Some chat templates put the opening tag in the prompt.
                attempts, prose, at = [], [], piece.end()
            else:
                prose.append((prose_start, start))
                at = _thinking_ends(data, piece)
        prose_start = at
    raise Unreadable("answer.ambiguous", f"The output holds more than {PIECES:,} pieces of JSON or thinking. {_ONLY}")


def _thinking_ends(data: bytes, opening: re.Match[bytes]) -> int:
    closing = re.compile(_CLOSES % opening["opens"]).search(data, opening.end())
    if closing is None:
        raise Unreadable("answer.not_json", f"The output is cut off inside a {opening[0].decode()} block. {_CUT}")
    return closing.end()


def _mark(data: bytes, start: int, end: int) -> re.Match[bytes] | None:
    # Looking for the words first is much faster on a flood of braces.
    named = any(data.find(word, start, end) >= 0 for word in (b"findings", b"exact_bytes", b"judgment_response"))
    return _MARK.search(data, start, end) if named else None


def _attempt(data: bytes, start: int, end: int, closed: bool) -> _Attempt | None:
    """Return nothing if this is other JSON, such as code that the prose quotes."""
    value = None
    if closed and not _RUNS_ON.match(data, end):
        with suppress(strictjson.JsonError):
            value = strictjson.loads(data[start:end], DEPTH)
    cut_off = not closed and end == len(data)
    if cut_off or (type(value) is dict and "findings" in value) or _mark(data, start, end):
        return _Attempt(start, end, closed, value)
    return None


def _only(attempts: list[_Attempt], prose: list[tuple[int, int]], data: bytes, masked: bytes, how: list[str]) -> Any:
    whole = [attempt for attempt in attempts if attempt.value is not None]
    if len(whole) > 1:
        raise Unreadable("answer.ambiguous", f"The output holds {len(whole)} answers, and none is preferred. {_ONLY}")
    for attempt in attempts:
        if attempt.value is None:
            raise _broken(attempt, data)
    for start, end in prose:
        if mark := _mark(data, start, end):
            raise _fault(data, mark.start(), end, closed=False)
    if not whole:
        raise _whole(data, masked) or Unreadable("answer.not_json", f"The output holds no JSON answer. {_ONLY}")
    answer = whole[0]
    before = b"".join(data[start:end] for start, end in prose if end <= answer.start).strip(_SPACE)
    after = b"".join(data[start:end] for start, end in prose if start >= answer.end).strip(_SPACE)
    if _ANNOUNCES.search(after[-7:]):
        raise Unreadable("answer.not_json", f"The output is cut off where more was to follow the JSON. {_CUT}")
    if fence := _FENCE_OPENS.search(before, max(len(before) - 20, 0)):
        how.append("fence")
        before, after = before[: fence.start()].rstrip(b"`~"), after.lstrip(b"`~")
    if before or after:
        how.append("prose")
    return answer.value


def _broken(attempt: _Attempt, data: bytes) -> Unreadable:
    if attempt.closed and _RUNS_ON.match(data, attempt.end):
        line = data.count(b"\n", 0, attempt.end) + 1
        return Unreadable("answer.not_json", f"The JSON closes on line {line}, and then more of it follows. {_ONLY}")
    return _fault(data, attempt.start, attempt.end if attempt.closed else len(data), attempt.closed)
