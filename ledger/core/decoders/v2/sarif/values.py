"""Reading a log that may have any shape. A value of the wrong type counts as absent."""

from typing import Any

from ledger.core.rules.v1.text import is_blank

Json = dict[str, Any]


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value


def text(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return found if type(found) is str and not is_blank(found) else ""


def number(value: Any, *keys: str) -> int | None:
    """SARIF writes -1 for an index or offset that is unknown."""
    found = at(value, *keys)
    return found if type(found) is int and found >= 0 else None


def items(value: Any, *keys: str) -> list[Any]:
    found = at(value, *keys)
    return found if type(found) is list else []


def nth(values: list[Any], index: int | None) -> Any:
    return values[index] if index is not None and index < len(values) else None


def cut(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "\u2026"
