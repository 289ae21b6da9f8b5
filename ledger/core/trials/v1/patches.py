"""A repair as a patch that `git apply` and `patch -p1` take. The bytes are signed, so they never vary."""

import re

_CONTEXT = 3


def unified(path: str, before: bytes, after: bytes) -> bytes:
    """Return one hunk, from the first line that differs to the last."""
    old, new = _lines(before), _lines(after)
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    first = max(head - _CONTEXT, 0)
    above, below = old[first:head], old[len(old) - tail :][:_CONTEXT]
    removed, added = old[head : len(old) - tail], new[head : len(new) - tail]
    around = len(above) + len(below)
    parts = [
        b"--- %s\n+++ %s\n" % (_name(f"a/{path}"), _name(f"b/{path}")),
        b"@@ -%s +%s @@\n" % (_span(first, around + len(removed)), _span(first, around + len(added))),
    ]
    for sign, lines in ((b" ", above), (b"-", removed), (b"+", added), (b" ", below)):
        parts += (
            sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n") for line in lines
        )
    return b"".join(parts)


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)  # `splitlines` would also break at a lone CR


def _common(old: list[bytes], new: list[bytes]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _span(first: int, count: int) -> bytes:
    return b"%d,%d" % (first + bool(count), count)


def _name(path: str) -> bytes:
    raw = path.encode()
    quoted = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], raw)
    if quoted != raw:
        return b'"%s"' % quoted
    return raw + b"\t" if b" " in raw else raw
