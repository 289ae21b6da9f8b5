"""Counting, listing and shortening, for messages and views."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: str, limit: int) -> str:
    """Shorten for a list, where the whole is one step away."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clip(name, 200) for name in names[:most]) + more


def file_and_line(path: str, line: int | None) -> str:
    return f"{path}:{line}" if line else path


def abridged(text: str, limit: int = 8000) -> str:
    """Shorten what nobody would read to its end, and say so."""
    return text if len(text) <= limit else f"{text[:limit]} [{count(len(text) - limit, 'more character')} not shown]"


def short(run: str) -> str:
    """Return the random part of a run's id, which is enough to name it."""
    return run[16:]
