"""Other people's text inside a message: short, quoted and inert."""

import json
from collections.abc import Sequence
from typing import Any


def shown(text: str, limit: int = 80) -> str:
    """Quote the start of a text, with all that is invisible or could drive a terminal escaped."""
    quoted = json.dumps(text[:limit], ensure_ascii=False)
    return inert(quoted, limit + 2) if len(text) <= limit else inert(quoted, limit + 1) + '"'


def inert(text: str, limit: int = 200) -> str:
    start = text[: limit + 1]
    if not start.isprintable():
        start = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in start)
    return start if len(start) <= limit else start[:limit] + "..."


def listed(texts: Sequence[str], most: int = 5) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(shown(text, 64) for text in texts[:most]) + more


def described(value: Any) -> str:
    """Say what a JSON value is."""
    if isinstance(value, str):
        return shown(value, 40)
    if isinstance(value, list):
        return "a list" if value else "an empty list"
    if isinstance(value, dict):
        return "an object"
    return json.dumps(value) if value is None or isinstance(value, bool) else "a number"
