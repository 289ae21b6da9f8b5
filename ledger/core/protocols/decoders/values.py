"""Reading JSON that a runtime wrote. Nothing about its shape is assumed, so no accessor here raises."""

import json
from collections.abc import Iterator
from typing import Any, NoReturn

from ledger.core.format import strictjson

DEPTH = 100
_LARGEST = 2**53


class _Repeated(dict[str, Any]):
    """An object that has a key twice. The last value is read, and both are written back for the rules to reject."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self._pairs = pairs

    def items(self) -> Any:
        return self._pairs


def parse(data: bytes) -> Any:
    """Parse one document or raise `ValueError`. Real traces hold repeated keys and halves of surrogate pairs."""
    try:
        return strictjson.loads(data, DEPTH)
    except strictjson.JsonError as error:
        if error.reason == "too_deep":
            raise
    try:
        value = json.loads(
            data.decode("utf-8", "surrogateescape"),
            object_pairs_hook=lambda pairs: found if len(found := dict(pairs)) == len(pairs) else _Repeated(pairs),
            parse_int=lambda digits: int(digits) if len(digits) < 600 else _refuse(digits),
            parse_constant=_refuse,
        )
    except RecursionError:
        _refuse("deep nesting")
    level = [value]
    for _ in range(DEPTH + 1):
        level = [child for parent in level for child in _children(parent)]
    return _refuse("deep nesting") if level else value


def _children(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (child for _, child in value.items())
    elif isinstance(value, list):
        yield from value


def _refuse(what: str) -> NoReturn:
    raise ValueError(f"unreadable JSON: {what[:20]}")


def at(value: Any, *keys: str) -> Any:
    """Return the value under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *keys: str) -> str | None:
    found = at(value, *keys)
    return found if isinstance(found, str) else None


def count(value: Any, *keys: str) -> int | None:
    found = amount(value, *keys)
    return None if found is None else int(found)


def amount(value: Any, *keys: str) -> float | None:
    found = at(value, *keys)
    return float(found) if type(found) in (int, float) and 0 <= found < _LARGEST else None


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def objects(value: Any, *keys: str) -> list[dict[str, Any]]:
    """Return a list's items. One that is not an object becomes an empty one, so that it is still counted."""
    found = at(value, *keys)
    return [mapping(item) for item in found] if isinstance(found, list) else []


def brief(value: Any, limit: int = 300) -> str:
    """Return text as it is and anything else as JSON, cut short and fit for a record."""
    whole = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    cut = whole if len(whole) <= limit else whole[: limit - 1] + "…"
    return cut.encode("utf-8", "replace").decode()


def complaint(value: Any) -> str:
    """Return the message of an error, in whichever of the usual places it is."""
    if raw := at(value, "error", "metadata", "raw"):  # a gateway's own message only says that the provider failed
        return f"{brief(at(value, 'error', 'message'), 100)}: {brief(raw)}"
    for keys in (("error", "message"), ("error",), ("message",), ("detail",), ()):
        if found := at(value, *keys):
            return brief(found)
    return "no reason given"
