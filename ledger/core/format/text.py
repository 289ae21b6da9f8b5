"""The one way in which a file that a person saved becomes text."""

import json
import re


def decode(data: bytes, errors: str = "replace") -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def lines(text: str) -> list[str]:
    """Split at any system's line ends, and at nothing else that `str.splitlines` takes for one."""
    return re.split("\r\r?\n|\r|\n", text)
