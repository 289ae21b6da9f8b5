"""The answer's JSON Schema, for runtimes that constrain a model's output. The rules ask for more than it can say."""

import copy
from typing import Any, Final

from ledger.core.protocols import versions

DIALECT: Final = "https://json-schema.org/draft/2020-12/schema"
_EXTRA: Final = "#/properties/findings/items/properties/extra"

# Keywords whose values are data, and keywords whose values map arbitrary names to schemas.
_DATA: Final = ("const", "default", "dependentRequired", "enum", "examples")
_NAMED: Final = ("$defs", "definitions", "dependentSchemas", "properties")


def answer_schema(
    version: int, extra_schema: dict[str, Any] | None = None, extra_required: bool = False
) -> dict[str, Any]:
    """Return a new, self-contained schema. It has no `$ref` but those of `extra_schema`."""
    fields = {
        "condition": text("A short name for what was found."),
        "path": text("The path of one file of the corpus."),
        "exact_bytes": text("Text that occurs exactly once in that file, byte for byte."),
        "why_it_matters": text("What follows from the condition."),
        "evidence": texts("What was observed."),
        "novelty": {"type": "string", "enum": ["NEW", "CONFIRMS_KNOWN", "CHANGES_KNOWN"]},
        "known_condition_id": {
            "type": ["string", "null"],
            "description": "Null with NEW, else a known condition's id.",
        },
        "confidence_basis": text("Reasons, as a sentence. Not a number or a rating."),
        "not_established": texts("What the finding leaves open. No placeholders."),
        "repair": {
            "anyOf": [
                closed({"before_exact": text("Identical to exact_bytes."), "after_exact": {"type": "string"}}),
                {"type": "null"},
            ]
        },
    }
    finding = closed(fields)
    if extra_schema is not None:
        fields["extra"] = _embedded(extra_schema)
    if versions.row(versions.RULES, version).optional_fields:
        fields |= _optional_fields()
        finding["required"] += ["extra"] * extra_required
    if versions.RULES[version].expectation:
        source = {
            "path": text("The path of one file of the corpus."),
            "exact_bytes": text("The doc, test, type or caller that says what should happen. It occurs exactly once."),
        }
        fields["expected"] = {"anyOf": [closed(source), {"type": "null"}]}
    answer = {
        "schema": {"type": "string", "enum": ["judgment_response/v1"]},
        "findings": {"type": "array", "items": finding},
    }
    return {"$schema": DIALECT, "title": "Answer", **closed(answer)}


def _optional_fields() -> dict[str, Any]:
    """These lack `rule` and `level`, which are a scanner's and no model should fill."""
    place = {
        "path": text("The path of one file of the corpus."),
        "exact_bytes": text("Text that occurs exactly once in that file, and overlaps no other quote."),
        "after_exact": {"type": ["string", "null"], "description": "Its replacement in the repair, if any."},
    }
    file = {"path": text("Relative to the corpus folder."), "text": {"type": "string"}}
    reproducer = {
        "command": text("A shell command that fails while the condition is there, and passes once it is repaired."),
        "files": {"type": "array", "items": closed(file)},
    }
    optional = {
        "severity": {"type": "string", "enum": ["low", "medium", "high", "critical"]},
        "related": {"type": "array", "items": closed(place)},
        "reproducer": closed(reproducer),
    }
    return {name: {"anyOf": [field, {"type": "null"}]} for name, field in optional.items()}


def text(description: str) -> dict[str, Any]:
    return {"type": "string", "minLength": 1, "description": description}


def texts(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string", "minLength": 1}, "minItems": 1, "description": description}


def closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _embedded(schema: Any) -> Any:
    """Copy a schema, with its references pointed at its place inside the answer's."""
    if isinstance(schema, list):
        return [_embedded(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    moved: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "$ref" and isinstance(value, str) and value.startswith("#/"):
            moved[key] = _EXTRA + value[1:]
        elif key in _NAMED and isinstance(value, dict):
            moved[key] = {name: _embedded(item) for name, item in value.items()}
        elif key not in ("$id", "$schema"):
            moved[key] = copy.deepcopy(value) if key in _DATA else _embedded(value)
    return moved
