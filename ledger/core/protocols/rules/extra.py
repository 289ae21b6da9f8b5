"""Check a finding's `extra` against the prior's own schema.

A stranger's `verify` applies a schema that the operator wrote to text that an agent wrote. So only the part of JSON
Schema 2020-12 is taken that gives one result everywhere, in bounded time, without a network.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Final

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry

from ledger.core.errors import suggestion
from ledger.core.quoting import described, inert, shown

SUBSCHEMAS: Final = 1000
NESTING: Final = 32

_DIALECT: Final = "https://json-schema.org/draft/2020-12/schema"
# fmt: off
_ONE: Final = ("additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then")
_LIST: Final = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED: Final = ("$defs", "definitions", "dependentSchemas", "properties")
_PLAIN: Final = (
    "$comment", "$ref", "const", "default", "dependentRequired", "deprecated", "description", "enum", "examples",
    "exclusiveMaximum", "exclusiveMinimum", "format", "maxContains", "maxItems", "maxLength", "maxProperties",
    "maximum", "minContains", "minItems", "minLength", "minProperties", "minimum", "multipleOf", "pattern",
    "readOnly", "required", "title", "type", "uniqueItems", "writeOnly",
)
_LEFT_OUT: Final = (
    "$anchor", "$dynamicAnchor", "$dynamicRef", "$id", "$schema", "$vocabulary", "patternProperties",
    "unevaluatedItems", "unevaluatedProperties",
)
# fmt: on
_KEYWORDS: Final = frozenset(_ONE + _LIST + _NAMED + _PLAIN)
_REFERENCE: Final = re.compile(r"#/(\$defs|definitions)/([A-Za-z0-9_.-]+)")
_CLASSES: Final = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t-\r"}
_ASCII: Final = (
    {rf"\{name}": f"[{members}]" for name, members in _CLASSES.items()}
    | {rf"\{name.upper()}": f"[^{members}]" for name, members in _CLASSES.items()}
    | {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}
)


class Unusable(ValueError):
    """The schema is invalid, or outside the part that is taken."""


def fault(schema: dict[str, Any], value: Any) -> str | None:
    """Say why a value does not fit, if it does not. Nothing fits a schema that cannot be applied."""
    try:
        error = next(validator(schema).iter_errors(value), None)
    except (Unusable, ArithmeticError) as why:
        return f"extra cannot be checked against the prior's extra_schema: {inert(str(why))}."
    if error is None:
        return None
    where = inert("".join(f".{part}" for part in error.absolute_path), 80)
    return f"extra{where} does not fit the prior's extra_schema: {inert(error.message)}. Give a value that does."


def validator(schema: dict[str, Any]) -> Validator:
    """Raise `Unusable` unless this schema can be applied."""
    return _validator(json.dumps(schema))


@lru_cache(maxsize=64)
def _validator(text: str) -> Validator:
    schema = json.loads(text)
    schema.pop("$id", None)
    if (dialect := schema.pop("$schema", _DIALECT)) not in (_DIALECT, _DIALECT + "#"):
        raise Unusable(f"its $schema is {described(dialect)}. Only 2020-12 is read: remove that key")
    for number, part in enumerate(_parts(schema, schema, 1), 1):
        if number > SUBSCHEMAS:
            raise Unusable(f"it has more than {SUBSCHEMAS:,} subschemas, counting each $ref in full. Simplify it")
        if isinstance(part, dict):
            _check_keywords(part)
    try:
        Draft202012Validator.check_schema(schema, format_checker=None)  # type: ignore[arg-type]
    except SchemaError as error:
        where = inert(".".join(map(str, error.absolute_path)), 80)
        raise Unusable(f"it is not valid JSON Schema at {where}: {inert(error.message)}") from None
    kind: type[Validator] = validators.extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    return kind(schema, registry=Registry())


def _parts(schema: Any, root: dict[str, Any], depth: int) -> Iterator[Any]:
    """Yield a schema and its subschemas, following references."""
    if depth > NESTING:
        raise Unusable(f"it refers to itself, or nests more than {NESTING} schemas deep. Flatten it")
    yield schema
    if not isinstance(schema, dict):
        return
    below = [schema[key] for key in _ONE if key in schema]
    below += [part for key in _LIST if isinstance(schema.get(key), list) for part in schema[key]]
    below += [part for key in _NAMED if isinstance(schema.get(key), dict) for part in schema[key].values()]
    if "$ref" in schema:
        below.append(_target(schema["$ref"], root))
    for part in below:
        yield from _parts(part, root, depth + 1)


def _target(reference: Any, root: dict[str, Any]) -> Any:
    found = _REFERENCE.fullmatch(reference) if isinstance(reference, str) else None
    if not (found and isinstance(root.get(found[1]), dict) and found[2] in root[found[1]]):
        cure = 'Nothing is fetched: put that schema under $defs, and refer to it as "#/$defs/NAME"'
        raise Unusable(f"its $ref {described(reference)} names nothing in its own $defs. {cure}")
    return root[found[1]][found[2]]


def _check_keywords(schema: dict[str, Any]) -> None:
    for key in schema:
        if key in _LEFT_OUT:
            raise Unusable(f"{key} is not supported there. Say it with properties, propertyNames or $defs")
        if key not in _KEYWORDS and not key.startswith("x-"):
            hint = suggestion(key, _KEYWORDS) or ' Fields go under "properties"'
            raise Unusable(f"{shown(key)} is not a keyword.{hint}")
    if isinstance(schema.get("pattern"), str):
        _matcher(schema["pattern"])


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> SchemaValidator:
    """Compile for pydantic's linear-time engine, with ASCII classes, so that no Unicode table has a say."""
    cure = "Use one without flags, named groups, look-around, back-references or \\p"
    unsupported = Unusable(f"the pattern {shown(pattern)} is invalid or not supported. {cure}")

    def translate(found: re.Match[str]) -> str:
        if found[0] in (r"\p", r"\P", r"\<", r"\>", "(?"):
            raise unsupported
        return _ASCII.get(found[0], found[0])

    try:
        translated = re.sub(r"\\.|\(\?(?!:)", translate, pattern, flags=re.DOTALL)
        return SchemaValidator(core_schema.str_schema(pattern=translated, regex_engine="rust-regex"))
    except PatternError:
        raise unsupported from None


def _pattern(_: Validator, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matcher(pattern).isinstance_python(instance):
        yield ValidationError(f"{shown(instance)} does not match {shown(pattern)}")
