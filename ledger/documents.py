"""Read a text, TOML or JSON file as people save it, and say in their terms what a model finds wrong with it."""

import datetime
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ledger.core.errors import UsageError, suggestion
from ledger.core.format import limits, strictjson
from ledger.core.quoting import described, inert, shown

M = TypeVar("M", bound=BaseModel)
KeyPath = Sequence[str | int]

_REPORTED = 10


_WANTED = {
    "string_type": "text in quotes",
    "list_type": "a list in square brackets",
    "dict_type": "a table",
    "model_type": "a table",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes or a unit",
    "bool_type": "true or false, without quotes",
}


def decode(data: bytes, errors: str = "replace") -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def lines(text: str) -> list[str]:
    """Split at any system's line ends, and at nothing else that `str.splitlines` takes for one."""
    return re.split("\r\r?\n|\r|\n", text)


def load(data: bytes, filename: str, family: str, most: int = limits.DRAFT_BYTES) -> dict[str, Any]:
    """Return the file's table, as JSON values. Error codes start with `family`."""
    if len(data) > most:
        raise UsageError(
            f"{family}.too_large", f"{filename} is over the limit of {most:,} bytes. Is it the right file?"
        )
    text = text_of(data, filename, family)
    if not text.strip():
        raise UsageError(f"{family}.empty", f"{filename} is empty. Was it saved?")
    is_json = text.lstrip().startswith("{") or filename.lower().endswith(".json")
    try:
        value = strictjson.loads(text.encode()) if is_json else _toml(text)
    except (ValueError, RecursionError) as error:
        why = "nested too deeply" if isinstance(error, RecursionError) else inert(str(error))
        message = f"{filename} is not valid {'JSON' if is_json else 'TOML'}: {why}."
        raise UsageError(f"{family}.syntax", f"{message} {_syntax_hint(text, why, filename, is_json)}") from None
    if not isinstance(value, dict):
        raise UsageError(f"{family}.invalid", f"{filename} holds {described(value)}, and must hold one object.")
    refuse(f"{family}.invalid", filename, [*_not_json(value, ())])
    return value


def text_of(data: bytes, filename: str, family: str) -> str:
    try:
        text = decode(data, "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"{filename}, line {line}, is not {error.encoding.upper()} text. Save the file as UTF-8."
        raise UsageError(f"{family}.encoding", message) from None
    return "\n".join(lines(text.lstrip("\ufeff")))


def _toml(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


def _syntax_hint(text: str, why: str, filename: str, is_json: bool) -> str:
    if filename.lower().endswith((".yaml", ".yml")):
        return "YAML is not read: write it as TOML or JSON."
    if text.lstrip().startswith("```"):
        return "It starts with a Markdown fence: remove the ``` lines."
    number = re.search(r"line ([0-9]+)", why)
    line = "".join(text.split("\n")[int(number[1]) - 1 : int(number[1])]) if number else ""
    if re.search("[=:\\[,]\\s*[\u2018\u201c\u201e]|^\\s*\u201c", line):
        return "That line has curly quotes: use straight ones."
    if odd := re.search("[\u00a0\u200b\u202f\u3000\ufeff]", line):
        return f"That line has an invisible character, U+{ord(odd[0]):04X}: use a plain space."
    if "\\" in line and re.search("escape|hex", why, re.IGNORECASE):
        return "A backslash starts an escape: write paths with forward slashes, or double it."
    if is_json and re.search(r"^\s*(//|/\*|#)", line):
        return "JSON has no comments: remove them, or write the file as TOML."
    if "known_conditions" in line and "twice" in why:
        return "Start each condition with [[known_conditions]], in double brackets."
    return f"Correct this line: {shown(line.strip())}" if line.strip() else "Correct it and try again."


def _not_json(value: Any, place: KeyPath) -> Iterator[str]:
    if len(place) > limits.ANSWER_DEPTH:
        yield f"{spelled(place[:3])} is nested more than {limits.ANSWER_DEPTH} levels deep, which is the limit."
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _not_json(item, (*place, key))
    elif isinstance(value, datetime.date | datetime.time):
        yield f'{spelled(place)} is a date or time, which JSON cannot hold. Put it in quotes: "{value.isoformat()}".'
    elif isinstance(value, float) and not math.isfinite(value):
        yield f"{spelled(place)} is {value}, which JSON cannot hold. Give a finite number, or leave it out."
    elif isinstance(value, int) and value.bit_length() > 1024:
        yield f"{spelled(place)} is too large a number. Put it in quotes."


def spelled(place: KeyPath) -> str:
    """Spell a place as `known_conditions[2].name`, counting from 1 as people do."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{inert(part, 60)}" for part in place)
    return "".join(parts).removeprefix(".")


def refuse(code: str, filename: str, faults: Sequence[str]) -> None:
    """Raise `UsageError` if there are any faults, one a line."""
    if faults:
        more = [f"And {len(faults) - _REPORTED} more."] if len(faults) > _REPORTED else []
        raise UsageError(code, "\n".join([f"{filename}: {fault}" for fault in faults[:_REPORTED]] + more))


def validate(model: type[M], fields: dict[str, Any], filename: str, family: str) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        details = error.errors(include_url=False)
    # Unknown keys come first, because a misspelt key also leaves the right one missing.
    details.sort(key=lambda detail: detail["type"] != "extra_forbidden")
    code = "unknown_key" if details[0]["type"] == "extra_forbidden" else "invalid"
    faults = [_explain(model, detail) if at < _REPORTED else "" for at, detail in enumerate(details)]
    refuse(f"{family}.{code}", filename, faults)
    raise AssertionError("a validation error has details")


def _explain(model: type[BaseModel], detail: ErrorDetails) -> str:
    place, kind, value = detail["loc"], detail["type"], detail["input"]
    where = spelled(place)
    if kind == "extra_forbidden":
        return f"{where} is not a known key.{_key_hint(model, place)}"
    if kind == "missing":
        return f"{where} is missing. Add it."
    if kind == "list_type" and isinstance(value, dict):
        return f"{where} must be a list. In TOML, start each entry with double brackets: [[{where}]]."
    if kind in _WANTED:
        return f"{where} is {described(value)}, and must be {_WANTED[kind]}."
    if kind == "string_pattern_mismatch" and not value.strip():
        return f"{where} is blank. Fill it in."
    if kind == "string_pattern_mismatch" and place[-1] in ("id", "superseded_by"):
        return f"{where} is {shown(value)}. An id has at most 64 characters, on one line, with no space at either end."
    why = inert(detail["msg"]).removeprefix("Value error, ").replace("Input should", "it must")
    return f"{where} is {described(value)}: {why}." if isinstance(value, str) else f"{where}: {why}."


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _tables(model: type[BaseModel], place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yield each table that a model can hold, with its keys."""
    yield place, [field.alias or name for name, field in model.model_fields.items()]
    for name, field in model.model_fields.items():
        if inner := _model_in(field.annotation):
            yield from _tables(inner, (*place, name))


def _key_hint(model: type[BaseModel], place: KeyPath) -> str:
    tables = dict(_tables(model))
    key, here = str(place[-1]), tuple(part for part in place[:-1] if isinstance(part, str))
    if key in tables[()]:
        return " It belongs at the top level: in TOML, above the first [table]."
    keys = tables.get(here, [])
    homes = [f"[{'.'.join(table)}]" for table, others in tables.items() if key in others]
    if homes:
        return f"{suggestion(key, keys)} A key of that name belongs in {' or '.join(homes)}."
    return suggestion(key, keys) or f" The keys here are {', '.join(keys)}."
