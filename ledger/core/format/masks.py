"""What stands in place of a credential in a frozen file. It has the same length, so no offset or column moves."""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from ledger.core.format.base import sha256

PLACEHOLDER: Final = r"\*(?:masked-[0-9a-f]{6}\*{6,}|[0-9a-f]{3}\*{2,})"
SHORTEST: Final = 6


def placeholder(secret: bytes) -> bytes:
    """A few digits of its hash show when it changes. A short secret gets too few to confirm a guess."""
    digits = f"masked-{sha256(secret)[:6]}" if len(secret) >= 20 else sha256(secret)[:3]
    return f"*{digits}".encode().ljust(len(secret), b"*")[: len(secret)]


def applied(data: bytes, spans: Iterable[Sequence[int]]) -> bytes:
    masked = bytearray(data)
    for start, end in spans:
        masked[start:end] = placeholder(data[start:end])
    return bytes(masked)


def holds_placeholder(text: str) -> bool:
    return re.search(PLACEHOLDER, text) is not None
