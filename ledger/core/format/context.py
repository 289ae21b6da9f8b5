"""The JSON-LD context that every record names. `schemas/context.jsonld` is written from it.

A field becomes the property `el:FIELD`, unless W3C PROV has a term for it. A hash becomes the IRI `urn:sha256:HASH`.
There is no default vocabulary, so a key that is not listed here means nothing.
"""

from typing import Any, Final

from ledger.core.format.records import TYPES

TERM: Final = "urn:evidence-ledger:term:"
RUN: Final = "urn:evidence-ledger:run:"
HASH: Final = "urn:sha256:"
PROV: Final = "http://www.w3.org/ns/prov#"
XSD: Final = "http://www.w3.org/2001/XMLSchema#"

_PLAIN: Final = """
    accept_exit admitted agent allowed_settings allowed_tools answer answer_bytes authority because checked code
    condition copies corpus decoder description ended evidence exact_bytes example_name exclude execution exit_code
    failure files finding findings format frozen id image in_corpus include instructions isolation key kind line
    max_tokens max_tool_calls max_turns memory_mib milliseconds model name negative network new_id nonce not_established
    not_retained old_id on original outcome output party path positive presentation prior_commit probe probes
    prompt_builder reason reclassified_as remaps removed repair_bytes repaired reproducer result reviewers role
    root_keys rules run_keys sabotaged sandbox script separate settings signal signer sites size source source_manifest
    spec stopped text toolchain toolchain_folders trial verdict verification violations withheld_words wrapping
"""
_ORDERED: Final = "argv command control unwrapped"
# Processors disagree on whether a bare 60.0 is an integer.
_DOUBLES: Final = "temperature timeout"
_LINKS: Final = """
    accepted corpus_files corpus_sha256 draft_sha256 file_sha256 ledger patch_sha256 prior prompt_sha256 records
    response_sha256 sealed sha256 subject superseded_by
"""
# What an agent or its runtime wrote, what quotes them, and a draft's free-form JSON. No processor looks inside these.
_OPAQUE: Final = "claim extra extra_schema field message runtime"


def _named(prefix: str, name: str) -> dict[str, Any]:
    # A remote context may not set @base, but a term may set its own @vocab.
    return {"@id": name, "@type": "@vocab", "@context": {"@vocab": prefix}}


def _opaque(name: str) -> dict[str, Any]:
    return {"@id": f"el:{name}", "@type": "@json"}


def _within(name: str, **terms: Any) -> dict[str, Any]:
    """Define a field inside which some names mean something else."""
    return {"@id": f"el:{name}", "@context": terms}


def document() -> dict[str, Any]:
    """Return a new copy of the context document."""
    generated = {"@context": {"run": _named(RUN, "prov:wasGeneratedBy")}}
    fields: dict[str, Any] = {
        **{name: f"el:{name}" for name in _PLAIN.split()},
        **{name: {"@id": f"el:{name}", "@container": "@list"} for name in _ORDERED.split()},
        **{name: {"@id": f"el:{name}", "@type": "xsd:double"} for name in _DOUBLES.split()},
        **{name: _named(HASH, f"el:{name}") for name in _LINKS.split()},
        **{name: _opaque(name) for name in _OPAQUE.split()},
        "created": {"@id": "prov:generatedAtTime", "@type": "xsd:dateTime"},
        "parents": _named(HASH, "prov:wasInfluencedBy"),
        "predecessors": _named(HASH, "prov:wasRevisionOf"),
        "previous": _named(HASH, "prov:wasRevisionOf"),
        "prior_sha256": _named(HASH, "prov:wasDerivedFrom"),
        "run": _named(RUN, "el:run"),
        "known_conditions": _within("known_conditions", superseded_by="el:superseded_by_id"),
        "limits": _within("limits", findings="el:max_findings"),
        "sessions": _within("sessions", id=_opaque("session_id")),
        "steps": _within("steps", command="el:step_command") | {"@container": "@list"},
    }
    types = {name: {"@id": f"el:{name}", **(generated if name in ("Start", "Receipt") else {})} for name in TYPES}
    prefixes = {name: {"@id": iri, "@prefix": True} for name, iri in (("el", TERM), ("prov", PROV), ("xsd", XSD))}
    return {"@context": {"@version": 1.1, **prefixes, "type": "@type", **types, **dict(sorted(fields.items()))}}
