"""The ledger as W3C PROV: each record under the IRI of its hash, with what the verifier found added to it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ledger.core.format import base, context, records, sshsig
from ledger.core.format.context import HASH, RUN
from ledger.core.verify import reviews
from ledger.core.verify.entries import Entry
from ledger.render.exports import escape
from ledger.store.reading import Reading, ReceiptView, RunView
from ledger.views.finding import findings_of
from ledger.views.selection import Selection, run_gaps, verification

Node = dict[str, Any]

KEY = "urn:evidence-ledger:key:"

_BATCH = 64
_BLANK = re.compile(r"^_:|(?<=> )_:(?=\w+ \.$)", re.MULTILINE)

_LATER = ("Approval", "LogProof", "LogRange", "Reveal", "Study", "StudyClose", "Timestamp", "Triage")


def jsonld(selection: Selection) -> Iterator[str]:
    """The context is written out, so that no reader has to resolve its name."""
    yield f'{{"@context":{escape.json_line(context.document()["@context"])},\n"@graph":[\n'
    for number, node in enumerate(_nodes(selection)):
        yield (",\n" if number else "") + escape.json_line(node)
    yield "\n]}\n"


def nquads(selection: Selection) -> Iterator[str]:
    from pyld import jsonld as processor

    options = {"documentLoader": load_offline, "format": "application/n-quads", "base": ""}
    for number, batch in enumerate(_batches(_nodes(selection))):
        quads = processor.to_rdf({"@context": base.CONTEXT, "@graph": batch}, options)
        # PyLD numbers each batch's blank nodes from 0.
        yield escape.lossless(_BLANK.sub(f"_:n{number}", quads), surrogates=False)


def _batches(nodes: Iterable[Node]) -> Iterator[list[Node]]:
    """PyLD compares each value of a property with all before it, so a long set is given to it in pieces."""
    terms, batch = context.document()["@context"], []
    for node in nodes:
        for name, values in list(node.items()) if "@id" in node else ():
            ordered = isinstance(term := terms.get(name), dict) and (
                term.get("@container") == "@list" or term.get("@type") == "@json"
            )
            if isinstance(values, list) and len(values) > _BATCH and not ordered:
                yield from (
                    [{"@id": node["@id"], name: values[at : at + _BATCH]}] for at in range(0, len(values), _BATCH)
                )
                del node[name]
        batch.append(node)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    yield batch


def load_offline(url: str, options: object = None) -> dict[str, Any]:
    """A PyLD document loader that knows the ledger's context, and fetches nothing."""
    if url != base.CONTEXT:
        raise LookupError(f"{url} is not the ledger's context, and nothing is fetched")
    document = context.document()
    return {"contentType": "application/ld+json", "contextUrl": None, "documentUrl": url, "document": document}


def _nodes(selection: Selection) -> Iterator[Node]:
    reading = selection.reading
    yield _verification(selection)
    shown = set()
    for prior in selection.prior_views():
        shown.add(prior.entry.sha256)
        yield _record(reading, prior.entry, "prov:Plan")
    for run in selection.runs_and_trials():
        yield _activity(run)
        standing = {receipt.entry: receipt for receipt in run.receipts}
        for entry in run.chain:
            if entry.type != "Prior" and entry.counted:
                shown.add(entry.sha256)
                yield _receipt(standing[entry]) if entry in standing else _record(reading, entry)
    for item in reviews.valid(reading.audit):
        if item.review.subject in shown:
            yield _record(reading, item.entry) | {
                "el:reviews": _link(f"{HASH}{item.review.subject}#{item.review.finding}"),
                "el:standing": item.standing,
                "el:counts": item.counts,
            }
    for entry in sorted(reading.audit.entries.values(), key=lambda it: it.path):
        wanted = selection.priors is None or not shown.isdisjoint(entry.names)
        later = wanted and entry.type in _LATER
        if entry.counted and (later or entry.type in ("Genesis", "KeyChange", "Withdrawal")):
            yield _record(reading, entry)
    for key in sorted({entry.signer for entry in reading.audit.entries.values() if entry.counted}):
        yield {**_key(key), "type": "prov:Agent", "key": key}


def _verification(selection: Selection) -> Node:
    found = verification(selection)
    return {
        "type": ["el:Verification", "prov:Activity"],
        "result": found["result"],
        "ledger": found["ledger"],
        "prov:used": [_link(HASH + head) for head in found["heads"]],
        "el:runs": [{"outcome": outcome, "el:count": number} for outcome, number in found["runs"].items()],
        "el:exported_runs": found["exported_runs"],
        "el:problems": list(found["problems"]),
        "not_established": found["not_established"],
    }


def _activity(run: RunView) -> Node:
    node = {
        "@id": RUN + run.id,
        "type": ["el:Run", "prov:Activity"],
        "kind": run.kind,
        "outcome": run.outcome,
        "prov:used": _link(HASH + run.prior_sha256),
        "prov:wasAssociatedWith": _key(run.entry.signer),
        "el:problems": sorted({problem.code for problem in run.problems}),
    }
    return node if run.receipts else node | {"not_established": [gap.to_json() for gap in run_gaps(None)]}


def _record(reading: Reading, entry: Entry, *types: str) -> Node:
    fields = reading.record(entry, records.TYPES[entry.type]).to_json()
    del fields["@context"]
    return {
        "@id": HASH + entry.sha256,
        **_portable(fields),
        "type": [entry.type, "prov:Entity", *types],
        "prov:wasAttributedTo": _key(entry.signer),
        "el:file": entry.path,
        "el:problems": sorted({problem.code for problem in reading.audit.problems.of(entry)}),
    }


def _receipt(receipt: ReceiptView) -> Node:
    run = receipt.run
    node = _record(run.reading, receipt.entry)
    for terms, finding in zip(node["findings"], findings_of(receipt), strict=True):
        terms |= {
            "@id": f"{node['@id']}#{finding.id}",
            "type": ["el:Finding", "prov:Entity"],
            "prov:wasGeneratedBy": _link(RUN + run.id),
            "prov:wasDerivedFrom": _link(HASH + run.prior_sha256),
            "el:basis": receipt.basis,
            "not_established": [gap.to_json() for gap in finding.gaps],
        }
    return node | {"el:basis": receipt.basis, "not_established": [gap.to_json() for gap in receipt.gaps]}


def _portable(value: Any) -> Any:
    """JSON-LD reads every number as a double, so spell as a string an integer that would be rounded or overflow."""
    if type(value) is dict:
        return {key: _portable(item) for key, item in value.items()}
    if type(value) is list:
        return [_portable(item) for item in value]
    return str(value) if type(value) is int and abs(value) > 2**53 else value


def _key(key: str) -> Node:
    return _link(KEY + sshsig.fingerprint(key))


def _link(iri: str) -> Node:
    return {"@id": iri}
