"""Unsigned records in which every text and hash that a seal must hide is recognisable."""

from ledger.core.format import base, records, sshsig

HIDDEN_HASH = "5" * 64
RUN = "20260102-030405-0123456789"


def record(type, **fields):
    common = {
        "@context": base.CONTEXT,
        "type": type,
        "format": 1,
        "ledger": "1" * 64,
        "signer": sshsig.public_key(bytes(range(32))),
        "created": "2026-01-02T03:04:05.000Z",
        "parents": ["2" * 64],
        "sealed": None,
        "evidence": [{"name": "hush.txt", "sha256": HIDDEN_HASH, "size": 4}],
        "corpus_files": [HIDDEN_HASH],
    }
    return records.validate(common | fields)


_HASHES = {"corpus_sha256": HIDDEN_HASH, "prompt_sha256": HIDDEN_HASH}
_RUN = {"run": RUN, "kind": "judgment", "prior_sha256": "3" * 64, "prior_commit": None, "sessions": [], "trial": None}
_VIOLATION = {"code": "quote.absent", "message": "hush", "finding": "F1", "field": "hush"}

PRIOR = record(
    "Prior",
    name="till",
    predecessors=[],
    remaps=[],
    rules=1,
    prompt_builder=1,
    draft_sha256=HIDDEN_HASH,
    known_conditions=[{"id": "hush", "name": "hush", "description": "hush"}],
    settings={"corpus": "hush", "instructions": "hush"},
    source_manifest={"sha256": HIDDEN_HASH, "checked": True},
    extra={"hush": 1},
    **_HASHES,
)
START = record("Start", superseded_by=[], timeout=1.5, agent={"spec": {}, "command": ["hush"]}, **_RUN)
RECEIPT = record(
    "Receipt",
    outcome="rejected",
    failure={"code": "agent.exit", "message": "hush", "party": "agent"},
    response_sha256=HIDDEN_HASH,
    execution={},
    runtime={"model": "hush"},
    unwrapped=["fence"],
    violations=[_VIOLATION],
    findings=[{"id": "F1", "admitted": False, "violations": [_VIOLATION], "path": "hush", "line": 7, "claim": "hush"}],
    not_retained=[{"name": "hush", "reason": "over_limit", "sha256": HIDDEN_HASH}],
    not_established=[{"code": "completeness", "text": "That nothing was missed."}],
    **_HASHES,
    **_RUN,
)
