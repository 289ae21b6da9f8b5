"""The fields of a finding and their types. For an optional one, null is the same as leaving it out."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Final

from ledger.core.protocols.rules import prose
from ledger.core.protocols.rules.text import is_blank
from ledger.core.protocols.versions import Rules
from ledger.core.quoting import described, listed, shown

VALUES: Final = 200
NOVELTIES: Final = ("NEW", "CONFIRMS_KNOWN", "CHANGES_KNOWN")


_TEXT: Final = "a string that is not blank"


SEVERITIES: Final = ("low", "medium", "high", "critical")
LEVELS: Final = ("none", "note", "warning", "error")
RELATED: Final = 20
REPRODUCER_FILES: Final = 20
REPRODUCER_BYTES: Final = 256 * 1024
_COMMAND_BYTES: Final = 8 * 1024
_PATH_BYTES: Final = 255


def _text(value: Any) -> bool:
    return type(value) is str and not is_blank(value)


def _strings(value: Any) -> bool:
    return type(value) is list and all(type(item) is str for item in value)


def _repair(value: Any) -> bool:
    if type(value) is not dict:
        return value is None
    return value.keys() == {"before_exact", "after_exact"} and _strings(list(value.values()))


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


def faults(claim: dict[str, Any], extra_allowed: bool, rules: Rules) -> Iterator[tuple[str | None, str]]:
    """Yield each field that is missing or wrong, with the reason. `None` stands for those that are unknown."""
    for name, (fits, wanted) in FIELDS.items():
        if name not in claim:
            yield name, f"{name} is missing. Add it, as {wanted}."
        elif not fits(claim[name]):
            yield name, f"{name} is {described(claim[name])}, and must be {wanted}."
    if "extra" in claim and not extra_allowed:
        yield "extra", "extra is allowed only where the prior has an extra_schema. Remove it, or freeze one."
    optional = _optional(rules)
    if unknown := [name for name in claim if name not in FIELDS and name != "extra" and name not in optional]:
        yield None, f"A finding may not have {listed(unknown, 3)}. Use only the fields that the prompt lists."
    if rules.refuses_echoes:
        yield from _echoes(claim)
    for name, fault in optional.items():
        if claim.get(name) is not None and (why := fault(claim[name])):
            yield name, name + why


def is_small(value: Any) -> bool:
    """Tell whether a JSON value, with all that it holds, is at most `VALUES` values."""
    values = [value]
    for item in values:
        if type(item) in (dict, list):
            if len(values) + len(item) > VALUES:
                return False
            values += item.values() if type(item) is dict else item
    return True


def _one_of(choices: tuple[str, ...]) -> Callable[[Any], str | None]:
    wanted = ", ".join(f'"{choice}"' for choice in choices)
    return lambda value: None if value in choices else f" is {described(value)}, and must be {wanted} or null."


def _words(value: Any) -> str | None:
    return None if _text(value) else f" is {described(value)}, and must be a string that is not blank, or null."


def _region(value: Any) -> str | None:
    fits = type(value) is list and list(map(type, value)) == [int, int] and 0 <= value[0] <= value[1]
    return None if fits else f" is {described(value)}, and must be two offsets in order, or null."


def _related(value: Any) -> str | None:
    if type(value) is not list or len(value) > RELATED:
        return f" is {described(value)}, and must be a list of at most {RELATED} places, or null."
    for at, place in enumerate(value):
        if not (
            type(place) is dict
            and place.keys() <= {"path", "exact_bytes", "after_exact"}
            and _text(place.get("path"))
            and _text(place.get("exact_bytes"))
            and isinstance(place.get("after_exact"), str | None)
        ):
            wanted = '"path" and "exact_bytes", neither blank, and "after_exact", a string or null'
            return f"[{at}] must be an object with just {wanted}."
    return None


def place_fault(value: Any) -> str | None:
    fits = type(value) is dict and value.keys() == {"path", "exact_bytes"} and all(map(_text, value.values()))
    return (
        None if fits else f' is {described(value)}, and must be an object with just "path" and "exact_bytes", or null.'
    )


def _reproducer(value: Any) -> str | None:
    if type(value) is not dict or "command" not in value or not value.keys() <= {"command", "files"}:
        return f' is {described(value)}, and must be an object with just "command" and "files", or null.'
    command, files = value["command"], [] if value.get("files") is None else value["files"]
    argv = command if type(command) is list else [command]
    if not (argv and _text(argv[0]) and all(type(word) is str and "\0" not in word for word in argv)):
        return f".command is {described(command)}, and must be a shell command, or a list of a program's words."
    if prose.is_echo(argv[0]) or len(" ".join(argv).encode()) > _COMMAND_BYTES:
        return f".command must be a real command of at most {_COMMAND_BYTES:,} bytes."
    if type(files) is not list or len(files) > REPRODUCER_FILES:
        return f".files is {described(files)}, and must be a list of at most {REPRODUCER_FILES} files."
    taken: list[str] = []
    for at, file in enumerate(files):
        if type(file) is not dict or file.keys() != {"path", "text"} or not _strings(list(file.values())):
            return f'.files[{at}] must be an object with just the strings "path" and "text".'
        if not _stays_inside(path := file["path"].removeprefix("./")):
            wanted = f"a relative path with forward slashes and at most {_PATH_BYTES} bytes, inside the corpus"
            return f".files[{at}].path is {shown(path)}, and must be {wanted}."
        if any(f"{path}/".startswith(other) or other.startswith(f"{path}/") for other in taken):
            return f".files[{at}].path is {shown(path)}, which clashes with another of its files."
        taken.append(f"{path}/")
    if sum(len(file["text"].encode()) for file in files) > REPRODUCER_BYTES:
        return f".files hold more than {REPRODUCER_BYTES:,} bytes, which is the limit. Shorten them."
    return None


def _stays_inside(path: str) -> bool:
    data = path.encode()
    odd = any(byte < 0x20 or byte in b"\\\x7f" for byte in data)
    return not odd and len(data) <= _PATH_BYTES and {b"", b".", b"..", b".git"}.isdisjoint(data.lower().split(b"/"))


# Each says what is wrong with a value, as the rest of a sentence that begins with the field's name.
OPTIONAL: Final[dict[str, Callable[[Any], str | None]]] = {
    "severity": _one_of(SEVERITIES),
    "related": _related,
    "reproducer": _reproducer,
    "rule": _words,
    "level": _one_of(LEVELS),
    "region": _region,
    "unplaced": _words,
    "expected": place_fault,
}


@cache
def _optional(rules: Rules) -> dict[str, Callable[[Any], str | None]]:
    return {
        name: it
        for name, it in OPTIONAL.items()
        if (rules.expectation if name == "expected" else rules.optional_fields)
    }


def _echoes(claim: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each field that has the right type, but only repeats the template."""
    for name in ("condition", "why_it_matters", "evidence"):
        if name in claim and FIELDS[name][0](claim[name]):
            texts = claim[name] if name == "evidence" else [claim[name]]
            if all(map(prose.is_echo, texts)):
                yield name, f"{name} holds {shown(texts[0])}, which only repeats the template. Fill it in."
