"""The ways in which a value may be written in an agent's output, and the ways to read that output."""

import binascii
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote_to_bytes

_STRAY_BACKSLASH = rb"\\(?![/bfnrt]|u[0-9a-fA-F]{4})"


def as_bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def spellings(value: str) -> set[bytes]:
    """Return a value as it is, JSON-escaped once and twice, and URL-encoded."""

    def escaped(texts: set[str]) -> set[str]:
        plain = {json.dumps(text, ensure_ascii=only)[1:-1] for text in texts for only in (True, False)}
        return plain | {text.replace("/", "\\/") for text in plain}

    raw, once = as_bytes(value), escaped({value})
    quoted = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    # Decoding finds escapes in either case, but not where a stray % before the value swallows its start.
    quoted |= {re.sub("%..", lambda found: found[0].lower(), text) for text in quoted}
    return {raw, *map(as_bytes, once | escaped(once) | quoted)}


def other_encodings(value: str) -> set[bytes]:
    # Without its last zero byte, little-endian text that is ASCII matches big-endian text too.
    found = {value.encode("utf-16-le", "replace").removesuffix(b"\0")}
    if not value.isascii():
        found.add(value.encode("utf-16-be", "replace"))
    raw = as_bytes(value)
    # What URL decoding leaves of a form's field, and of a value whose start a stray % has swallowed.
    decoded = {raw, raw.replace(b" ", b"+")}
    found |= decoded
    if quote(raw, safe="") != value and re.match(rb"[0-9a-fA-F].{9}", raw, re.DOTALL):
        found |= {text[2:] for text in decoded}
    if len(raw) >= 12:  # base64 at each alignment, as in a Basic header, without the groups shared with neighbours
        for part in (raw, raw[1:], raw[2:]):
            found.add(binascii.b2a_base64(part[: len(part) // 3 * 3], newline=False))
    return found


def readings(data: bytes) -> Iterator[bytes]:
    """Yield `data`, then what a JSON or URL decoder would make of it: either may escape any character."""
    yield data
    if b"\0" in data:
        yield (data := data.replace(b"\0", b""))
    for _ in range(2):
        if b"\\u" not in data and b"\\\\" not in data:
            break
        yield (data := _unescape(data))
    if re.search(rb"%[0-9a-fA-F]{2}", data):
        yield unquote_to_bytes(data)


def _unescape(data: bytes) -> bytes:
    """Decode every JSON escape at the parser's speed, by making the whole of `data` one valid string."""
    data = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b'"')
    data = re.sub(_STRAY_BACKSLASH, rb"\\u005c", data).replace(b'"', b'\\"')
    return as_bytes(json.loads(f'"{data.decode("utf-8", "surrogateescape")}"', strict=False))
