import json
import re

import pytest
from jsonschema import Draft202012Validator

from ledger.core.format import base, records, strictjson
from ledger.core.protocols.rules.schema import answer_schema
from tests.core.format.examples import PRIOR, RECEIPT, START
from tests.core.protocols.rules.answers import ABSENT, answer, finding
from tests.project import ROOT
from tests.write_schemas import generate

FOLDER = ROOT / "schemas"


@pytest.fixture(scope="module")
def generated():
    return generate()


def test_the_files_match_the_models(generated):
    written = {path.name: json.loads(path.read_bytes()) for path in FOLDER.glob("*.schema.json")}
    assert written == generated, "run python tests/write_schemas.py"
    names = ("draft", "manifest", "answer", "answer-2", "answer-3", "challenge", *records.TYPES)
    assert set(written) == {f"{name.lower()}.schema.json" for name in names}


def test_each_is_a_valid_schema(generated):
    for schema in generated.values():
        assert schema["$schema"] == Draft202012Validator.META_SCHEMA["$id"]
        Draft202012Validator.check_schema(schema)
        assert not re.search(r'"[gl][et]": ', json.dumps(schema)), "give `added` the bound, which it then translates"


@pytest.mark.parametrize("record", [PRIOR, START, RECEIPT], ids=lambda record: record.type)
def test_a_record_fits_its_schema(record, generated):
    validator = Draft202012Validator(generated[f"{record.type.lower()}.schema.json"])
    fields = strictjson.loads(records.encode(record))
    validator.validate(fields)
    assert not validator.is_valid({**fields, "correct": True})
    assert not validator.is_valid({**fields, "format": base.FORMAT + 1})


def test_a_draft_fits_its_schema(generated):
    validator = Draft202012Validator(generated["draft.schema.json"])
    validator.validate(
        {"$schema": "x", "corpus": "src", "known_conditions": [{"id": "K1", "name": "n", "description": "d"}]}
    )
    assert not validator.is_valid({"corpsu": "src"})


@pytest.mark.parametrize(
    ("changes", "fits"),
    [
        ({}, True),
        ({"known_condition_id": None, "repair": {"before_exact": "a", "after_exact": ""}}, True),
        ({"repair": ABSENT}, False),
        ({"repair": {"before_exact": "a"}}, False),
        ({"novelty": "new"}, False),
        ({"evidence": []}, False),
        ({"path": ""}, False),
        ({"extra": {}}, False),
    ],
)
def test_the_answer_schema(changes, fits):
    assert Draft202012Validator(answer_schema(1)).is_valid(json.loads(answer(finding(**changes)))) == fits


def test_an_extra_schema_is_copied_with_only_its_references_moved():
    extra = {"$defs": {"const": {"$ref": "#/$defs/b"}, "b": {}}, "properties": {"$id": {"const": {"$ref": "#/x"}}}}
    before = json.dumps(extra)
    embedded = answer_schema(1, extra)["properties"]["findings"]["items"]["properties"]["extra"]
    assert embedded["$defs"]["const"] == {"$ref": "#/properties/findings/items/properties/extra/$defs/b"}
    assert embedded["properties"] == extra["properties"]
    embedded["properties"]["$id"]["const"].clear()
    assert json.dumps(extra) == before
