"""Making anybody's text safe to show."""

import re
from typing import Any

from ledger.core.format import strictjson

# Controls, and the characters that reorder or hide text.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff"
    "\ufff9-\ufffb\U000e0000-\U000e007f]"
)
# GitHub's runner obeys `##[` anywhere in a line of output, and `::` at its start. Azure's obeys `##vso[`.
_COMMAND = re.compile(r"(##(?:vso)?)\[")
_COMMAND_LINE = re.compile(r"^([^!-~\n]*):(?=[^!-~\n]*:)", re.MULTILINE)


def inert(text: str) -> str:
    """Spell out every character that a terminal or a browser would obey. Line feeds and tabs stay."""
    if text.isprintable():  # most text is, and this is several times quicker
        return text
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """As `inert`, for a place where a line feed could forge a line of ours."""
    return inert(text).replace("\n", "\\n").replace("\t", "\\t")


def clipped_line(text: str, most: int) -> str:
    return one_line(text[:most]) + ("..." if len(text) > most else "")


def for_logs(text: str, *, lines: bool = True) -> str:
    """Spell out what a CI runner would take for a command. `lines` says that the text will begin a line."""
    text = _COMMAND.sub(r"\1\\x5b", text)
    return _COMMAND_LINE.sub(r"\1\\x3a", text) if lines else text


def json_for_logs(text: str) -> str:
    """The same for JSON, which parses as before."""
    return _COMMAND.sub(r"\1\\u005b", text)


def json_document(value: Any) -> str:
    return json_for_logs(strictjson.dumps(value.to_json() if hasattr(value, "to_json") else value).decode())
