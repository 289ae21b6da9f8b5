"""The one way in which a file that a person saved becomes text."""

import json


def decode(data: bytes, errors: str = "replace") -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)
