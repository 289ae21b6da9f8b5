"""Relative paths, and the patterns that choose tests and support files. They are read alike on every Python."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Final

_TOKEN: Final = re.compile(r"\[(?:!.|[^!])[^\]]*\]|.", re.DOTALL)


def joined(folder: str, path: str) -> str:
    return f"{folder}/{path}" if folder and path else folder or path


def below(folder: str, path: str) -> str | None:
    """Return the path as seen from a folder, if it lies in it."""
    return path if not folder else path[len(folder) + 1 :] if path.startswith(f"{folder}/") else None


def named(patterns: Sequence[str], corpus: str, path: str) -> bool:
    """Match a path as seen from the top of the copy, and as seen from the corpus folder."""
    parts, above = path.split("/"), corpus.split("/") if corpus else []
    shared = next((n for n, (a, b) in enumerate(zip(above, parts[:-1], strict=False)) if a != b), None)
    shared = min(len(above), len(parts) - 1) if shared is None else shared
    return matches(patterns, path, "/".join([".."] * (len(above) - shared) + parts[shared:]))


def matches(patterns: Sequence[str], *spellings: str) -> bool:
    """Read patterns as `.gitignore` does: the last one that fits decides, and `!` turns it round."""
    split = [path.split("/") for path in dict.fromkeys(spellings)]
    for pattern in reversed(patterns):
        if any(_fits(pattern.removeprefix("!"), parts) for parts in split):
            return not pattern.startswith("!")
    return False


def _fits(pattern: str, parts: list[str]) -> bool:
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    folders_only = pattern.endswith("/")
    if "/" not in pattern.rstrip("/"):
        return bool(names) and any(map(_name(names[0]).fullmatch, parts[:-1] if folders_only else parts))
    reached = {0}  # how many parts of the path the names so far can cover
    for name in names:
        if name == "**":
            reached = set(range(min(reached), len(parts) + 1))
        elif not (reached := {n + 1 for n in reached if n < len(parts) and _name(name).fullmatch(parts[n])}):
            return False
    return min(reached) < len(parts) or not folders_only


@lru_cache(maxsize=1024)
def _name(name: str) -> re.Pattern[str]:
    """This is not `fnmatch`, whose reading of odd sets has changed between versions of Python."""
    pieces = [""]
    for token in _TOKEN.findall(name):
        if token == "*":
            pieces.append("")
        else:
            pieces[-1] += _character(token)
    # Between two stars the first place that fits will do, which keeps the time from growing with each star.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])
    return re.compile(pieces[0] + (f"{middle}.*{pieces[-1]}" if pieces[1:] else ""), re.DOTALL)


def _character(token: str) -> str:
    if len(token) == 1:
        return "." if token == "?" else re.escape(token)
    negated = token[1] == "!"
    ranges = [(low, high or low) for low, high in re.findall("(.)(?:-(.))?", token[1 + negated : -1], re.DOTALL)]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
    one = f"[{members}]" if members else "(?!)"
    return f"(?!{one})." if negated else one
