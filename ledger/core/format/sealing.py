"""Sealed records.

The opening of a sealed record is the file `{"salt": 64 random hex digits, "record": the whole record}`. What is signed
and published is `conceal(record)`: codes and outcomes, no text and no evidence, each content hash `h` replaced by
`SHA-256(salt + h)`, and `sealed` set to the opening's SHA-256. The opening binds the evidence by plain hashes, so that
one salted commitment covers it all. A reveal puts the opening and the evidence beside the record.
"""

from typing import TypeVar

from ledger.core.format import limits, records, strictjson
from ledger.core.format.base import Record, sha256

R = TypeVar("R", bound=Record)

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
    return records.TABLE[record.type].sealable and _without_content(record) == record


def _conceal(record: R, salt: str, commitment: str | None) -> R:
    salted = {name: sha256((salt + value).encode()) for name in _HASHES if (value := getattr(record, name, None))}
    return _without_content(record).model_copy(update={"sealed": commitment, **salted})


def _without_content(record: R) -> R:
    if not records.TABLE[record.type].sealable:
        raise ValueError(f"a {record.type} cannot be sealed")
    return record.model_copy(update={"evidence": [], "corpus_files": [], **record.concealed_fields()})
