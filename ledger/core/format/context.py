"""The JSON-LD context that every record names. `schemas/context.jsonld` is written from it.

A field becomes the property `el:FIELD`, unless W3C PROV has a term for it. A hash becomes the IRI `urn:sha256:HASH`.
There is no default vocabulary, so a key that is not listed here means nothing.
"""

from collections.abc import Iterator
from typing import Any, Final, get_args, get_origin

from pydantic import BaseModel

from ledger.core.format.base import RunId, Sha256
from ledger.core.format.records import TYPES

TERM: Final = "urn:evidence-ledger:term:"
RUN: Final = "urn:evidence-ledger:run:"
HASH: Final = "urn:sha256:"
PROV: Final = "http://www.w3.org/ns/prov#"
XSD: Final = "http://www.w3.org/2001/XMLSchema#"

_ORDERED: Final = ("argv", "command", "control", "manifest_parts", "setup", "unwrapped")
# What an agent or its runtime wrote, and what quotes them. No processor looks inside these, nor inside free-form JSON.
_OPAQUE: Final = ("challenge", "field", "message", "runtime")
# Spelled like hashes, but of no file.
_NOT_FILES: Final = ("nonce", "original", "sabotaged", "repaired", "tree_root")


def _named(prefix: str, name: str) -> dict[str, Any]:
    # A remote context may not set @base, but a term may set its own @vocab.
    return {"@id": name, "@type": "@vocab", "@context": {"@vocab": prefix}}


def _opaque(name: str) -> dict[str, Any]:
    return {"@id": f"el:{name}", "@type": "@json"}


def _within(name: str, **terms: Any) -> dict[str, Any]:
    """Define a field inside which some names mean something else."""
    return {"@id": f"el:{name}", "@context": terms}


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _terms(model: type[BaseModel]) -> Iterator[tuple[str, Any]]:
    """Define each field of a model, and of the models in it, by its type."""
    for name, field in model.model_fields.items():
        parts = list(_parts(field.rebuild_annotation()))
        if name in _OPAQUE or Any in parts or any(get_origin(part) is dict for part in parts):
            yield name, _opaque(name)
            continue
        if name in _ORDERED:
            item = _named(HASH, f"el:{name}") if Sha256 in parts else {"@id": f"el:{name}"}
            yield name, item | {"@container": "@list"}
        elif float in parts:  # processors disagree on whether a bare 60.0 is an integer
            yield name, {"@id": f"el:{name}", "@type": "xsd:double"}
        elif Sha256 in parts and name not in _NOT_FILES:
            yield name, _named(HASH, f"el:{name}")
        elif RunId in parts:
            yield name, _named(RUN, f"el:{name}")
        elif name not in ("context", "type"):
            yield name, f"el:{name}"
        for part in parts:
            if isinstance(part, type) and issubclass(part, BaseModel):
                yield from _terms(part)


def document() -> dict[str, Any]:
    """Return a new copy of the context document."""
    derived: dict[str, Any] = {}
    for name, term in (item for model in TYPES.values() for item in _terms(model)):
        # Where two models share a name, the one that says more about it defines the term.
        if not isinstance(derived.get(name), dict):
            derived[name] = term
    generated = {"@context": {"run": _named(RUN, "prov:wasGeneratedBy")}}
    fields: dict[str, Any] = {
        **derived,
        "created": {"@id": "prov:generatedAtTime", "@type": "xsd:dateTime"},
        "parents": _named(HASH, "prov:wasInfluencedBy"),
        "predecessors": _named(HASH, "prov:wasRevisionOf"),
        "previous": _named(HASH, "prov:wasRevisionOf"),
        "prior_sha256": _named(HASH, "prov:wasDerivedFrom"),
        "known_conditions": _within("known_conditions", superseded_by="el:superseded_by_id"),
        "limits": _within("limits", findings="el:max_findings"),
        "sessions": _within("sessions", id=_opaque("session_id")),
        "steps": _within("steps", command="el:step_command") | {"@container": "@list"},
    }
    types = {name: {"@id": f"el:{name}", **(generated if name in ("Start", "Receipt") else {})} for name in TYPES}
    prefixes = {name: {"@id": iri, "@prefix": True} for name, iri in (("el", TERM), ("prov", PROV), ("xsd", XSD))}
    return {"@context": {"@version": 1.1, **prefixes, "type": "@type", **types, **dict(sorted(fields.items()))}}
