"""The closed fields of a finding and their types."""

from collections.abc import Callable, Iterator
from typing import Any, Final

from ledger.core.rules.v1.text import is_blank
from ledger.core.rules.wording import described, listed

VALUES: Final = 200
NOVELTIES: Final = ("NEW", "CONFIRMS_KNOWN", "CHANGES_KNOWN")


def _text(value: Any) -> bool:
    return type(value) is str and not is_blank(value)


def _strings(value: Any) -> bool:
    return type(value) is list and all(type(item) is str for item in value)


def _repair(value: Any) -> bool:
    if type(value) is not dict:
        return value is None
    return value.keys() == {"before_exact", "after_exact"} and _strings(list(value.values()))


_TEXT: Final = "a string that is not blank"
FIELDS: Final[dict[str, tuple[Callable[[Any], bool], str]]] = {
    "condition": (_text, _TEXT),
    "path": (_text, _TEXT),
    "exact_bytes": (_text, _TEXT),
    "why_it_matters": (_text, _TEXT),
    "evidence": (
        lambda value: type(value) is list and bool(value) and all(map(_text, value)),
        "a list of one or more strings, none of them blank",
    ),
    "novelty": (NOVELTIES.__contains__, '"NEW", "CONFIRMS_KNOWN" or "CHANGES_KNOWN"'),
    "known_condition_id": (lambda value: value is None or type(value) is str, "a string or null"),
    # A number is left to the rule about ratings, whose code says more.
    "confidence_basis": (lambda value: _text(value) or type(value) in (int, float), _TEXT),
    "not_established": (_strings, "a list of strings"),
    "repair": (_repair, 'null, or an object with just the strings "before_exact" and "after_exact"'),
}


def faults(claim: dict[str, Any], extra_allowed: bool) -> Iterator[tuple[str | None, str]]:
    """Yield each field that is missing or wrong, with the reason, and then `None` if any field is unknown."""
    for name, (fits, wanted) in FIELDS.items():
        if name not in claim:
            yield name, f"{name} is missing. Add it, as {wanted}."
        elif not fits(claim[name]):
            yield name, f"{name} is {described(claim[name])}, and must be {wanted}."
    if "extra" in claim and not extra_allowed:
        yield "extra", "extra is allowed only where the prior has an extra_schema. Remove it, or freeze one."
    if unknown := [name for name in claim if name not in FIELDS and name != "extra"]:
        yield None, f"A finding may not have {listed(unknown, 3)}. Use only the fields that the prompt lists."


def is_small(value: Any) -> bool:
    """Tell whether a JSON value, with all that it holds, is at most `VALUES` values."""
    values = [value]
    for item in values:
        if type(item) in (dict, list):
            if len(values) + len(item) > VALUES:
                return False
            values += item.values() if type(item) is dict else item
    return True
