"""Counting and shortening, for the texts that the query model holds."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: str, limit: int) -> str:
    """Shorten for a list, where the whole is one step away."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def abridged(text: str, limit: int = 8000) -> str:
    """Shorten what nobody would read to its end, and say so."""
    return text if len(text) <= limit else f"{text[:limit]} [{count(len(text) - limit, 'more character')} not shown]"


def short(run: str) -> str:
    """Return the random part of a run's id, which is enough to name it."""
    return run[16:]
