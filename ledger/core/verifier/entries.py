"""Loading one signed record, and the little that verification keeps of each."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from ledger.core.format import records, sshsig
from ledger.core.format.base import sha256
from ledger.core.format.receipt import Outcome
from ledger.core.format.records import Kind, Record

Order = Literal["separate", "same_commit", "out_of_order", "unknown"]
# A record's path, its bytes and its signature.
File = tuple[str, bytes, bytes | None]


@dataclass(slots=True, eq=False)
class Entry:
    """A validly signed record. Starts and receipts are too many to hold whole: `Audit.record` reads them again.

    `type` is "unknown" for a later format. `counted` is false for a removed key's record that was not accepted.
    """

    sha256: str
    path: str
    type: str
    signer: str
    created: str
    parents: tuple[str, ...]
    names: tuple[str, ...]
    blob: str = ""
    seal: Literal["none", "sealed", "revealed"] = "none"
    counted: bool = True
    kept: Record | None = None


@dataclass(slots=True)
class Closing:
    """One receipt of a run. `recomputed` says that it was derived again from the evidence, and agreed.

    `attested` says that it records a failure, for which there is only the signer's word.
    """

    entry: Entry
    outcome: Outcome
    attested: bool
    trial_result: str | None
    recomputed: bool = False


@dataclass(slots=True)
class Run:
    id: str
    kind: Kind
    prior: str
    start: Entry
    superseded: bool
    receipts: list[Closing] = field(default_factory=list)
    order: Order = "unknown"

    @property
    def closings(self) -> list[Closing]:
        """The receipts that stand: none if the run is open, two if they conflict. A real one overrides `abandoned`."""
        counted = [closing for closing in self.receipts if closing.entry.counted]
        return [closing for closing in counted if closing.outcome != "abandoned"] or counted[:1]


class Invalid(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(slots=True)
class Loaded:
    """`record` is None if its format or type is unknown, and `unknown` then says which."""

    entry: Entry
    fields: dict[str, Any]
    record: Record | None
    unknown: str = ""


def load(path: str, data: bytes, signature: bytes | None) -> Loaded:
    """Check that `data` is a record that its own `signer` signed. Whether that key may sign is not asked here."""
    (found,) = load_all([(path, data, signature)])
    if isinstance(found, Invalid):
        raise found
    return found


def load_all(files: Sequence[File]) -> list[Loaded | Invalid]:
    """`load` several. Taking all through one step before the next keeps the processor's caches warm."""
    parsed = [_parse(data, signature) for _, data, signature in files]
    signed = [_authenticate(file, fields) for file, fields in zip(files, parsed, strict=True)]
    return [_validate(file, fields) for file, fields in zip(files, signed, strict=True)]


def _parse(data: bytes, signature: bytes | None) -> dict[str, Any] | Invalid:
    if signature is None:
        return Invalid("signature.missing", "This record has no signature beside it.")
    try:
        return records.load(data)
    except ValueError as error:
        return Invalid("record.malformed", f"This is not a record: {error}.")


def _authenticate(file: File, fields: dict[str, Any] | Invalid) -> dict[str, Any] | Invalid:
    _, data, signature = file
    if not isinstance(fields, Invalid):
        try:
            sshsig.verify(data, signature or b"", fields["signer"])
        except sshsig.SignatureError as error:
            return Invalid("signature.invalid", f"The signature is not valid: {error}.")
    return fields


def _validate(file: File, fields: dict[str, Any] | Invalid) -> Loaded | Invalid:
    if isinstance(fields, Invalid):
        return fields
    path, data, _ = file
    id, signer = sys.intern(sha256(data)), sys.intern(fields["signer"])
    try:
        record = records.validate(fields)
    except records.UnknownRecord as error:
        listed = fields.get("parents")
        parents = tuple(item for item in listed if isinstance(item, str)) if isinstance(listed, list) else ()
        return Loaded(Entry(id, path, "unknown", signer, "", parents, ()), fields, None, str(error))
    except ValueError as error:
        return Invalid("record.malformed", f"This record is signed, but malformed: {reason(error)}.")
    parents, names = tuple(map(sys.intern, record.parents)), tuple(map(sys.intern, record.names()))
    return Loaded(Entry(id, path, sys.intern(record.type), signer, record.created, parents, names), fields, record)


def reason(error: ValueError) -> str:
    """Say in one line why a value was refused."""
    if isinstance(error, ValidationError):
        first = error.errors(include_url=False, include_input=False)[0]
        return f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}"
    return str(error)[:300]
