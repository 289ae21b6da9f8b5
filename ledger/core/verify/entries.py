"""Loading one signed record, the little that verification keeps of each, and who may sign.

A key change counts only if its signer is a root key in every record that it names as `previous`. That holds for a
join too: if one side were enough, a stolen root key could fork from before its removal and then join itself in.

A successor needs no such signer. It counts only if the ledger's history begins with it, so it can start a new ledger
that holds the old one's records, and can never take over a ledger where that lies.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from ledger.core.format import layout, records, sshkeys, sshsig
from ledger.core.format.base import Record, sha256
from ledger.core.format.receipt import Outcome
from ledger.core.format.records import Genesis, KeyChange, Kind, parents_first
from ledger.core.verify.tree import blob_id

Order = Literal["separate", "same_commit", "out_of_order", "unknown"]
Seal = Literal["none", "sealed", "revealed"]
# A record's path, its bytes and its signature.
SignedFile = tuple[str, bytes, bytes | None]


class Entry(NamedTuple):
    """A validly signed record. Starts and receipts are too many to be `kept`: `Audit.record` reads them again.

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
    seal: Seal = "none"
    counted: bool = True
    kept: Record | None = None

    def __hash__(self) -> int:
        return hash(self.sha256)


class RunReceipt(NamedTuple):
    """One receipt of a run. `recomputed` says that it was derived again from the evidence, and agreed.

    `attested` says that it records a failure, for which there is only the signer's word. `continued` says that it
    gave the run up as abandoned, and that another receipt's output begins with the output that it kept.
    """

    entry: Entry
    outcome: Outcome
    attested: bool
    trial_result: str | None
    recomputed: bool = False
    continued: bool = False


class RunEntry(NamedTuple):
    id: str
    kind: Kind
    prior: str
    start: Entry
    superseded: bool
    receipts: tuple[RunReceipt, ...] = ()
    corrects: str | None = None  # the id of the run before, if this one is a correction

    @property
    def closings(self) -> list[RunReceipt]:
        """The receipts that stand: none if the run is open, and several if they conflict."""
        counted = [closing for closing in self.receipts if closing.entry.counted]
        if len(counted) < 2:
            return counted
        if all(closing.outcome == "abandoned" for closing in counted):
            return counted[:1]
        return [closing for closing in counted if not closing.continued]


class Invalid(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Loaded(NamedTuple):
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


def load_all(files: Sequence[SignedFile], algorithm: str = "sha1") -> list[Loaded | Invalid]:
    """`load` several. Taking all through one step before the next keeps the processor's caches warm."""
    parsed = [_parse(data, signature) for _, data, signature in files]
    signed = [_authenticate(file, fields) for file, fields in zip(files, parsed, strict=True)]
    return [_validate(file, fields, algorithm) for file, fields in zip(files, signed, strict=True)]


def _parse(data: bytes, signature: bytes | None) -> dict[str, Any] | Invalid:
    if signature is None:
        return Invalid("signature.missing", "This record has no signature beside it.")
    try:
        return records.load(data)
    except ValueError as error:
        return Invalid("record.malformed", f"This is not a record: {error}.")


def _authenticate(file: SignedFile, fields: dict[str, Any] | Invalid) -> dict[str, Any] | Invalid:
    _, data, signature = file
    if not isinstance(fields, Invalid):
        try:
            sshsig.verify(data, signature or b"", fields["signer"])
        except sshkeys.SignatureError as error:
            return Invalid("signature.invalid", f"The signature is not valid: {error}.")
    return fields


def _validate(file: SignedFile, fields: dict[str, Any] | Invalid, algorithm: str) -> Loaded | Invalid:
    if isinstance(fields, Invalid):
        return fields
    path, data, _ = file
    id, signer, blob = sys.intern(sha256(data)), sys.intern(fields["signer"]), blob_id(data, algorithm)
    try:
        record = records.validate(fields)
        check_consistent(record)
    except records.UnknownRecord as error:
        listed = fields.get("parents")
        parents = tuple(item for item in listed if isinstance(item, str)) if isinstance(listed, list) else ()
        return Loaded(Entry(id, path, "unknown", signer, "", parents, (), blob), fields, None, str(error))
    except ValueError as error:
        return Invalid("record.malformed", f"This record is signed, but malformed: {reason(error)}.")
    parents, names = tuple(map(sys.intern, record.parents)), tuple(map(sys.intern, record.names()))
    entry = Entry(id, path, sys.intern(record.type), signer, record.created, parents, names, blob)
    return Loaded(entry, fields, record)


def check_consistent(record: Record) -> None:
    """Raise `ValueError` for what a record's model allows, and no recorder could have written."""
    try:
        datetime.fromisoformat(record.created)
    except ValueError:
        raise ValueError("created: there is no such day") from None
    if len({item.name for item in record.evidence}) < len(record.evidence):
        raise ValueError("evidence: it lists a name twice")


def reason(error: ValueError) -> str:
    """Say in one line why a value was refused."""
    if isinstance(error, ValidationError):
        first = error.errors(include_url=False, include_input=False)[0]
        return f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}"
    return str(error)[:300]


@dataclass(frozen=True)
class Keys:
    """`tips` are the key records that no other follows: one, unless they fork.

    `removed` gives each former key's accepted heads. `refused` are the key changes that do not count.
    """

    ledger: str
    tips: dict[str, Genesis | KeyChange]
    roots: frozenset[str]
    runners: frozenset[str]
    removed: dict[str, list[str]]
    refused: list[str]
    successors: list[str]

    @property
    def identity(self) -> str:
        """What readers know the ledger by. A successor's records still name the first record as their `ledger`."""
        return self.successors[-1] if self.successors else self.ledger

    @property
    def current(self) -> frozenset[str]:
        return self.roots | self.runners

    def ever_listed(self, key: str) -> bool:
        return key in self.roots or key in self.runners or key in self.removed


def _is_root(key: str, record: Genesis | KeyChange) -> bool:
    removed = record.removed if isinstance(record, KeyChange) else []
    return key in record.root_keys and all(item.key != key for item in removed)


def resolve_keys(
    ledger: str, genesis: Genesis, changes: Mapping[str, KeyChange], founding: Callable[[str], bool]
) -> Keys:
    """`founding` tells whether every first commit of the ledger's history holds the file at a path."""
    valid: dict[str, Genesis | KeyChange] = {ledger: genesis}
    for id in parents_first(sorted(changes), lambda id: changes[id].previous if id in changes else ()):
        change = changes.get(id)
        if change is None or not all(before in valid for before in change.previous):
            continue
        if change.successor:
            counts = _is_root(change.signer, change) and founding(layout.place(change, id))
        else:
            counts = all(_is_root(change.signer, valid[before]) for before in change.previous)
        if counts:
            valid[id] = change
    followed = {before for record in valid.values() if isinstance(record, KeyChange) for before in record.previous}
    tips = {id: record for id, record in valid.items() if id not in followed}
    removed: dict[str, list[str]] = {}
    for tip in tips.values():
        for item in tip.removed if isinstance(tip, KeyChange) else ():
            removed.setdefault(item.key, []).extend(item.accepted)
    roots = frozenset(key for tip in tips.values() for key in tip.root_keys if key not in removed)
    runners = frozenset(key for tip in tips.values() for key in tip.run_keys if key not in removed)
    for record in valid.values():
        for key in {*record.root_keys, *record.run_keys} - roots - runners:
            removed.setdefault(key, [])
    successors = [id for id in valid if id in changes and changes[id].successor]
    return Keys(ledger, tips, roots, runners, removed, [id for id in changes if id not in valid], successors)
