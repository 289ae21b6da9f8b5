import json

import pytest
from jsonschema import Draft202012Validator

from ledger.core.errors import UsageError
from ledger.core.protocols.rules.schema import answer_schema
from ledger.drafts.draft import read_draft
from tests.core.protocols.rules.answers import answer, faults, finding, frozen, judged

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$id": "https://example.invalid/extra",
    "$defs": {"level": {"enum": ["low", "high"]}},
    "type": "object",
    "properties": {"severity": {"$ref": "#/$defs/level"}, "cwe": {"pattern": r"^CWE-\d+$"}, "on": {"format": "date"}},
    "required": ["severity"],
    "additionalProperties": False,
    "x-owner": "anyone",
}
WRONG = [("finding.shape", "extra")]


def draft(schema):
    return read_draft(json.dumps({"extra_schema": schema}).encode(), "d.json")


@pytest.mark.parametrize(
    ("extra", "fits"),
    [
        ({"severity": "low", "cwe": "CWE-20", "on": "not a date"}, True),
        ({"severity": "low", "cwe": 20}, True),
        ({"severity": "grave"}, False),
        ({"severity": "low", "cwe": "20"}, False),
        ({"severity": "low", "other": 1}, False),
        ({}, False),
        (None, False),
    ],
)
def test_the_rules_and_the_answer_schema_agree(extra, fits):
    assert draft(SCHEMA).settings.extra_schema == SCHEMA
    assert faults(frozen(extra_schema=SCHEMA), extra=extra) == ([] if fits else WRONG)
    assert Draft202012Validator(answer_schema(1, SCHEMA)).is_valid(json.loads(answer(finding(extra=extra)))) == fits


def test_extra_may_be_left_out():
    assert faults(frozen(extra_schema=SCHEMA)) == []


def test_the_message_names_the_place():
    judgment = judged(answer(finding(extra={"severity": "x" * 5000})), frozen(extra_schema=SCHEMA))
    assert judgment.violations[0].message.startswith("extra.severity does not fit")


def test_limit_on_values():
    assert faults(frozen(extra_schema={}), extra=[0] * 199) == []
    assert faults(frozen(extra_schema={}), extra=[0] * 200) == WRONG


@pytest.mark.parametrize(
    ("pattern", "text", "fits"),
    [
        (r"^\d$", "7", True),
        (r"^\d$", "٧", False),
        (r"^\d$", "7\n", False),
        (r"^[\w-]+$", "a_B-1", True),
        (r"^[\w-]+$", "é", False),
        (r"^\S\s\D\W$", "\u00a0\t٧é", True),
        (r"\bx", "éx", True),
        (r"\Bx", "éx", False),
        (r"^\\d$", "\\d", True),
        (r"^(?:a+)+$", "a" * 5000 + "b", False),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_patterns_use_ascii_classes_and_linear_time(pattern, text, fits):
    assert faults(frozen(extra_schema={"pattern": pattern}), extra=text) == ([] if fits else WRONG)


def nested(depth):
    return {"not": nested(depth - 1)} if depth > 1 else {}


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(12)} | {"d12": {}}


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        ({"type": "strng"}, "not valid JSON Schema at type"),
        ({"properties": []}, "not valid JSON Schema"),
        ({"properties": {"a": {"requried": []}}}, 'Did you mean "required"?'),
        ({"zzz": {"type": "string"}}, '"properties"'),
        ({"$ref": "https://example.invalid/s.json"}, "Nothing is fetched"),
        ({"anyOf": [{"$ref": "other.json#/$defs/a"}], "$defs": {"a": {}}}, "Nothing is fetched"),
        ({"$ref": "#/$defs/gone", "$defs": {}}, "names nothing"),
        ({"$ref": "#/$defs/gone"}, "names nothing"),
        ({"$ref": "#"}, "names nothing"),
        ({"$ref": 1}, "names nothing"),
        ({"$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}}, "refers to itself"),
        ({"$defs": DOUBLING}, "1,000 subschemas"),
        ({"allOf": [True] * 1000}, "1,000 subschemas"),
        (nested(33), "32 schemas"),
        ({"$schema": "http://json-schema.org/draft-07/schema#"}, "Only 2020-12"),
        ({"items": {"$id": "https://example.invalid/"}}, "$id is not supported"),
        ({"patternProperties": {}}, "not supported"),
        *[({"pattern": pattern}, "pattern") for pattern in ["(", "(?i)a", "(?=a)", r"(a)\1", r"\p{L}"]],
    ],
)
def test_an_unusable_schema_is_refused_and_admits_nothing(schema, named):
    with pytest.raises(UsageError) as caught:
        draft(schema)
    assert caught.value.code == "draft.extra_schema"
    assert named in caught.value.message
    assert faults(frozen(extra_schema=schema), extra={}) == WRONG


@pytest.mark.parametrize(
    "schema", [nested(32), {"allOf": [True] * 999}, {"const": {"$ref": "https://example.invalid"}}]
)
def test_schemas_at_the_limits_are_taken(schema):
    assert draft(schema).settings.extra_schema == schema


def test_arithmetic_that_overflows_admits_nothing():
    assert faults(frozen(extra_schema={"multipleOf": 0.5}), extra=10**400) == WRONG
