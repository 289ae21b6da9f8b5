"""One signed record: it is in its place, of this ledger and by one of its keys, and its files have their hashes."""

from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

from ledger.core.format import layout, limits, records, sealing, sshsig
from ledger.core.format.base import Record, sha256
from ledger.core.format.challenge import CLAIM
from ledger.core.format.records import TABLE, Genesis, Receipt, Review, Start
from ledger.core.verify.entries import Entry, Invalid, Keys, Loaded, check_consistent, reason
from ledger.core.verify.problems import Found, failed, unchecked
from ledger.core.verify.tree import Tree, Unreadable

RESTORE = "If that was an accident, `ledger recover` restores it from git history."
# Other evidence is hashed and let go, so that a record with many large files cannot fill the reader's memory.
_READ_BY_CHECKS = (layout.RESPONSE, layout.TRACE, CLAIM, "counter_test-")


class Context(NamedTuple):
    """What a record is checked against. `later_keys` says that a root signed a key record of an unknown format."""

    keys: Keys | None
    later_keys: bool
    algorithm: str
    schemas: bool


class Missing(NamedTuple):
    """A bound file that is not there. Whether it may be absent depends on reveals and withdrawals."""

    owner: str
    path: str
    sha256: str


class Checked(NamedTuple):
    """`record` is opened if it was revealed, and None if it could not be judged, and so neither can its folder.

    `evidence` holds the intact files that later checks read, by name. `bound` are the paths that it accounts for.
    """

    entry: Entry
    record: Record | None
    evidence: dict[str, bytes]
    bound: list[str]
    missing: list[Missing]
    problems: list[Found]
    spoilt: bool = False


def check(item: Loaded, context: Context, tree: Tree, files: Collection[str]) -> Checked | Invalid:
    """`files` are the regular files of the record's folder."""
    entry, record = item.entry, item.record
    if objection := _objection(item, context):
        return objection
    if record is None or not _may_sign(entry, context.keys):
        what = f"Its {item.unknown}" if record is None else "A key record's format"
        message = f"{what} is unknown to this version, so it was not checked. Upgrade evidence-ledger."
        later = unchecked(entry, "record.unknown_format", message)
        return Checked(entry._replace(type="unknown"), None, {}, [], [], [later], spoilt=True)
    problems: list[Found] = []
    bound: list[str] = []
    missing: list[Missing] = []
    spoilt = False
    if context.schemas and (error := next(_validator(record.type).iter_errors(item.fields), None)):
        problems.append(failed(entry, "schema.invalid", f"{error.json_path}: {error.message[:200]}"))
    if record.sealed:
        entry = entry._replace(seal="sealed")
        if (path := layout.beside(entry.path, layout.OPENING)) not in files:
            missing.append(Missing(entry.sha256, path, record.sealed))
        else:
            bound.append(path)
            try:
                whole = sealing.unseal(record, tree.read(path, limits.FILE_BYTES))
                check_consistent(whole)
                entry, record = entry._replace(seal="revealed"), whole
            except (ValueError, Unreadable) as error:
                why = reason(error) if isinstance(error, ValueError) else error
                problems.append(failed(entry, "reveal.mismatch", f"This does not open the sealed record: {why}.", path))
                spoilt = True
    evidence = {}
    for file in record.evidence:
        if (path := layout.beside(entry.path, file.name)) not in files:
            missing.append(Missing(entry.sha256, path, file.sha256))
            continue
        bound.append(path)
        if isinstance(data := read_bound(tree, path, file.sha256, file.size), Invalid):
            problems.append(failed(entry, data.code, str(data), path))
        elif file.name.startswith(_READ_BY_CHECKS):
            evidence[file.name] = data
    if not isinstance(record, Start | Receipt):
        entry = entry._replace(kept=record)
    return Checked(entry, record, evidence, bound, missing, problems, spoilt)


def read_again(tree: Tree, entry: Entry) -> Record:
    """Return a record that has been checked: opened if it was revealed, and as published if it is still sealed."""

    def read(path: str, id: str) -> bytes:
        if isinstance(data := read_bound(tree, path, id), Invalid):
            raise Unreadable(f"{path} changed while it was being read")
        return data

    record = records.parse(read(entry.path, entry.sha256))
    if entry.seal == "revealed":
        return sealing.unseal(record, read(layout.beside(entry.path, layout.OPENING), str(record.sealed)))
    return record


def read_bound(tree: Tree, path: str, id: str, size: int | None = None) -> bytes | Invalid:
    try:
        data = tree.read(path, limits.FILE_BYTES)
    except Unreadable as error:
        return Invalid("file.unreadable", f"This file cannot be read: {error}.")
    if sha256(data) != id or size not in (None, len(data)):
        return Invalid("evidence.altered", f"This is not the file that a signed record binds. {RESTORE}")
    return data


def is_malformed_review(record: Record | None) -> bool:
    return isinstance(record, Review) and bool(record.parents or layout.bound_files(record, ""))


def _may_sign(entry: Entry, keys: Keys | None) -> bool:
    row = TABLE.get(entry.type)
    return keys is None or keys.ever_listed(entry.signer) or (row is not None and row.signers == "anyone")


def _objection(item: Loaded, context: Context) -> Invalid | None:
    entry, record, keys = item.entry, item.record, context.keys
    if record is not None:
        if entry.path != (place := layout.place(record, entry.sha256)):
            return Invalid("record.misplaced", f"This record belongs at {place}.")
        if record.sealed and not sealing.is_concealed(record):
            return Invalid("record.malformed", "This record is marked as sealed, but is not in a sealed record's form.")
        if isinstance(record, Genesis):
            return None
        if keys and record.ledger != keys.ledger:
            return Invalid("record.foreign", "This record belongs to another ledger.")
        if keys and entry.sha256 in keys.refused:
            message = "This key change is not signed by a root key of each record that it follows."
            return Invalid("signer.not_root", message)
        if is_malformed_review(record):
            return Invalid("review.invalid", "A review has no parents and no evidence.")
    if not _may_sign(entry, keys) and not context.later_keys:
        return Invalid("signer.unknown", f"The ledger does not list the key {sshsig.fingerprint(entry.signer)}.")
    return None


@cache
def _validator(type: str) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    from ledger.core.format import schemas

    return Draft202012Validator(schemas.of(type, records.TYPES[type]), registry=Registry())
