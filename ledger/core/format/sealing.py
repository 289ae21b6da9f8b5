"""Sealed records.

The opening of a sealed record is the file `{"salt": 64 random hex digits, "record": the whole record}`. What is signed
and published is `conceal(record)`: codes and outcomes, no text and no evidence, each content hash `h` replaced by
`SHA-256(salt + h)`, and `sealed` set to the opening's SHA-256. The opening binds the evidence by plain hashes, so that
one salted commitment covers it all. A reveal puts the opening and the evidence beside the record.
"""

from typing import Any, TypeVar

from ledger.core.format import limits, records, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.receipt import Session, Violation
from ledger.core.format.records import Approval, Prior, Receipt, Record, Start

R = TypeVar("R", bound=Record)

_TEXT = "sealed"
_HASHES = ("draft_sha256", "corpus_sha256", "prompt_sha256", "response_sha256", "patch_sha256")


def seal(record: R, salt: str) -> tuple[R, bytes]:
    """Return the record to publish, and its opening."""
    opening = strictjson.dumps({"salt": salt, "record": record.to_json()})
    return _conceal(record, salt, sha256(opening)), opening


def unseal(public: R, opening: bytes) -> R:
    """Return the whole record. Raises `ValueError` unless `public` is exactly what this opening conceals to."""
    if sha256(opening) != public.sealed:
        raise ValueError("these are not the bytes that were sealed")
    fields = strictjson.loads(opening, limits.RECORD_DEPTH + 1)
    if not (isinstance(fields, dict) and isinstance(fields.get("salt"), str) and type(fields.get("record")) is dict):
        raise ValueError("it holds no salt and record")
    whole = records.validate(fields["record"])
    if not isinstance(whole, type(public)) or whole.sealed or _conceal(whole, fields["salt"], public.sealed) != public:
        raise ValueError("the record inside says something other than the record that was published")
    return whole


def is_concealed(record: Record) -> bool:
    """Tell whether a record shows no more than a sealed one may. Anything more could not be checked."""
    return isinstance(record, Prior | Start | Receipt | Approval) and _without_content(record) == record


def _conceal(record: R, salt: str, commitment: str | None) -> R:
    salted = {name: sha256((salt + value).encode()) for name in _HASHES if (value := getattr(record, name, None))}
    return _without_content(record).model_copy(update={"sealed": commitment, **salted})


def _without_content(record: R) -> R:
    hidden: dict[str, Any] = {"evidence": [], "corpus_files": []}
    if isinstance(record, Prior):
        hidden.update(known_conditions=None, settings=None, source_manifest=None, extra={})
    elif isinstance(record, Start):
        hidden.update(agent=None, sessions=_sessions(record.sessions), trial=record.trial and record.trial.concealed())
    elif isinstance(record, Receipt):
        hidden.update(_receipt_codes(record))
    elif not isinstance(record, Approval):
        raise ValueError(f"a {record.type} cannot be sealed")
    return record.model_copy(update=hidden)


def _sessions(sessions: list[Session]) -> list[Session]:
    """Hide the ids that came from the agent's side, since it could have put anything in them."""
    return [item if item.source in ("flag", "api") else item.model_copy(update={"id": _TEXT}) for item in sessions]


def _receipt_codes(receipt: Receipt) -> dict[str, Any]:
    def codes(violations: list[Violation]) -> list[Violation]:
        return [item.model_copy(update={"message": _TEXT, "field": None}) for item in violations]

    return {
        "failure": receipt.failure and receipt.failure.model_copy(update={"message": _TEXT}),
        "sessions": _sessions(receipt.sessions),
        "runtime": None,
        "violations": codes(receipt.violations),
        "findings": [
            item.model_copy(update={"violations": codes(item.violations), "path": None, "line": None, "claim": None})
            for item in receipt.findings
        ],
        "trial": receipt.trial and receipt.trial.concealed(),
        "not_retained": [item.model_copy(update={"name": _TEXT, "sha256": None}) for item in receipt.not_retained],
    }
