"""Loading one signed record, and the little that verification keeps of each."""

import sys
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from ledger.format import records, sshsig
from ledger.format.base import sha256
from ledger.format.receipt import Outcome
from ledger.format.records import Kind, Record

Order = Literal["separate", "same_commit", "out_of_order", "unknown"]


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
    if signature is None:
        raise Invalid("signature.missing", "This record has no signature beside it.")
    try:
        fields = records.load(data)
    except ValueError as error:
        raise Invalid("record.malformed", f"This is not a record: {error}.") from None
    try:
        sshsig.verify(data, signature, fields["signer"])
    except sshsig.SignatureError as error:
        raise Invalid("signature.invalid", f"The signature is not valid: {error}.") from None
    id, signer = sys.intern(sha256(data)), sys.intern(fields["signer"])
    try:
        record = records.validate(fields)
    except records.UnknownRecord as error:
        listed = fields.get("parents")
        parents = tuple(item for item in listed if isinstance(item, str)) if isinstance(listed, list) else ()
        return Loaded(Entry(id, path, "unknown", signer, "", parents, ()), fields, None, str(error))
    except ValueError as error:
        raise Invalid("record.malformed", f"This record is signed, but malformed: {reason(error)}.") from None
    parents, names = tuple(map(sys.intern, record.parents)), tuple(map(sys.intern, record.names()))
    return Loaded(Entry(id, path, sys.intern(record.type), signer, record.created, parents, names), fields, record)


def reason(error: ValueError) -> str:
    """Say in one line why a value was refused."""
    if isinstance(error, ValidationError):
        first = error.errors(include_url=False, include_input=False)[0]
        return f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}"
    return str(error)[:300]
