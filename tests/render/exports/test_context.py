import json
import typing

import pytest
from pydantic import BaseModel
from pyld import jsonld

from ledger.core.format import context, layout, records
from ledger.core.format.base import RunId, Sha256
from ledger.render.exports.linked import load_offline
from tests.core.format.examples import PRIOR, RECEIPT
from tests.project import ROOT

OFFLINE = {"documentLoader": load_offline}
NOT_FILES = {"challenge", "nonce", "original", "sabotaged", "repaired", "tree_root"}


def test_the_file_matches_the_code():
    written = json.loads((ROOT / "schemas" / "context.jsonld").read_bytes())
    assert written == context.document(), "run python tests/write_schemas.py"


def parts(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from parts(argument)


def fields(model, terms):
    """Yield each field that a processor would meet, with the definition in force there."""
    for name, field in model.model_fields.items():
        if name not in ("context", "type"):
            assert name in terms, f"add {model.__name__}.{name} to ledger/core/format/context.py"
            term = terms[name] if isinstance(terms[name], dict) else {"@id": terms[name]}
            found = list(parts(field.rebuild_annotation()))
            yield name, term, found
            for inner in found if term.get("@type") != "@json" else ():
                if isinstance(inner, type) and issubclass(inner, BaseModel):
                    yield from fields(inner, terms | term.get("@context", {}))


def test_every_field_is_mapped_and_only_hashes_and_run_ids_are_links():
    terms = context.document()["@context"]
    used = set()
    for model in records.TYPES.values():
        for name, term, found in fields(model, terms):
            used.add(name)
            vocabulary = context.RUN if RunId in found else context.HASH if Sha256 in found else None
            assert term.get("@context", {}).get("@vocab") == (None if name in NOT_FILES else vocabulary), name
            assert typing.Any not in found or term["@type"] == "@json", name
    assert set(terms) - used == {"@version", "el", "prov", "xsd", "type", *records.TYPES}


def test_each_record_expands_as_it_lies_on_disk(made):
    root = made.project.path
    paths = [path for path in root.rglob("*.json") if layout.is_record(path.relative_to(root).as_posix())]
    assert {path.stem for path in paths} == {"genesis", "prior", "start", "receipt", "review", "approval"}
    for path in paths:
        fields = json.loads(path.read_bytes())
        [node] = jsonld.expand(fields, OFFLINE)
        assert node["@type"] == [context.TERM + fields["type"]]
        parents = node[context.PROV + "wasInfluencedBy"]
        assert parents == [{"@id": f"urn:sha256:{id}"} for id in fields["parents"]]
        if fields["type"] == "Receipt":
            assert node[context.PROV + "wasDerivedFrom"] == [{"@id": f"urn:sha256:{fields['prior_sha256']}"}]
            assert node[context.PROV + "wasGeneratedBy"] == [{"@id": context.RUN + fields["run"]}]


@pytest.mark.parametrize(
    "forged",
    [
        {"@id": "urn:evil:1", "type": "Review", "verdict": "upheld"},
        {"@context": "https://evil.invalid/"},
        {"@graph": [{"@id": "urn:evil:1", "admitted": True}]},
        {"@value": "x", "@type": "urn:evil:1"},
        {"@list": [{"@id": "urn:evil:1"}]},
        [{"@id": "urn:evil:1"}],
    ],
)
def test_free_json_cannot_add_a_statement(forged):
    def statements(value):
        receipt, prior = RECEIPT.to_json(), PRIOR.to_json()
        receipt["findings"][0]["claim"] = prior["extra"] = prior["settings"]["extra_schema"] = value
        prior["known_conditions"][0] |= {"extra": value, "superseded_by": "urn:evil:1"}
        return jsonld.to_rdf([receipt, prior], OFFLINE)["@default"]

    found = statements(forged)
    assert len(found) == len(statements({}))
    assert not [part for quad in found for part in quad.values() if part["type"] == "IRI" and "evil" in part["value"]]


def test_the_loader_fetches_nothing():
    with pytest.raises(LookupError):
        load_offline("https://evil.invalid/")
