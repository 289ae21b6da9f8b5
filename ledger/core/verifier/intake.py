"""Reading the records: each is signed, well-formed, in its place, of this ledger and by one of its keys."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Any

from ledger.core.format import layout, limits, sealing, sshsig
from ledger.core.format.records import Genesis, KeyChange, Receipt, Record, Review, Start
from ledger.core.format.sources import Unreadable, blob_id
from ledger.core.verifier import entries, keys
from ledger.core.verifier.entries import Entry, Invalid, Loaded
from ledger.core.verifier.evidence import Bindings
from ledger.core.verifier.state import Audit

# A record, opened if it was revealed, with the intact evidence that checks read, by name.
Taken = tuple[Entry, Record, dict[str, bytes]]

_BATCH_BYTES = 1 * limits.MIB


class Intake:
    def __init__(self, audit: Audit, algorithm: str) -> None:
        self._audit = audit
        self._algorithm = algorithm
        self._later_keys = False
        self.bindings = Bindings(audit)
        # Git's ids of record files that failed. History need not report them as gone too.
        self.refused_blobs: set[str] = set()
        files = audit.tree.files
        self.paths = sorted(
            path
            for path in files
            if path.endswith(".json")
            and not layout.is_draft(path)
            and not layout.is_litter(path)
            and (path + layout.SIGNATURE in files or layout.is_record(path))
        )

    def take_keys(self) -> None:
        """Find the first record and the key changes, which say who may sign all else."""
        audit, problems = self._audit, self._audit.problems
        paths = [path for path in self.paths if path.startswith(f"{layout.KEYS}/")]
        self.paths = [path for path in self.paths if not path.startswith(f"{layout.KEYS}/")]
        found = [item for files in self._read(paths) for item in self._load(files)]
        firsts = [(item.entry, item.record) for item in found if isinstance(item.record, Genesis)]
        if len(firsts) == 1:
            entry, genesis = firsts[0]
            changes = {
                item.entry.sha256: item.record
                for item in found
                if isinstance(item.record, KeyChange) and item.record.ledger == entry.sha256
            }
            audit.keys = keys.resolve(entry.sha256, genesis, changes)
            if genesis.signer not in genesis.root_keys:
                problems.fail(entry, "signer.not_root", "The first record is not signed by one of its own root keys.")
        self._later_keys = any(
            item.record is None and (audit.keys is None or item.entry.signer in audit.keys.roots) for item in found
        )
        if not firsts and not self._later_keys:
            problems.fail(layout.KEYS, "genesis.missing", "There is no valid first record, so no key is known.")
        for entry, _ in firsts if len(firsts) > 1 else ():
            problems.fail(entry, "genesis.multiple", "A ledger has one first record, and this one has several.")
        for item in found:
            self._admit(item)
        if audit.keys and len(audit.keys.tips) > 1:
            message = "The key changes fork. A key that is a root on every side joins them with `ledger key join`."
            problems.fail(layout.KEYS, "keys.forked", message)

    def folders(self) -> Iterator[tuple[str, Iterator[Taken]]]:
        """Yield the other records, a prior or a run at a time, with their top folder.

        Sorted paths put priors before runs, and keep each run's records together. Reversed, its start comes first.
        """
        paths = (path for _, group in groupby(self.paths, _own_folder) for path in reversed(list(group)))
        for folder, taken in groupby(self._take(paths), lambda taken: _own_folder(taken[0].path)):
            yield folder[0], taken

    def _take(self, paths: Iterable[str]) -> Iterator[Taken]:
        """Work in batches that are bounded by size, evidence included."""
        ready: list[Taken] = []
        size = 0
        for files in self._read(paths):
            for taken in filter(None, map(self._admit, self._load(files))):
                ready.append(taken)
                size += sum(map(len, taken[2].values()))
                if size >= _BATCH_BYTES:
                    yield from ready
                    ready, size = [], 0
            yield from ready
            ready, size = [], 0

    def _load(self, files: list[entries.File]) -> Iterator[Loaded]:
        blobs = [blob_id(data, self._algorithm) for _, data, _ in files]
        for (path, _, _), blob, item in zip(files, blobs, entries.load_all(files), strict=True):
            if isinstance(item, Invalid):
                self._refuse(path, blob, item.code, str(item))
            else:
                item.entry.blob = blob
                yield item

    def _read(self, paths: Iterable[str]) -> Iterator[list[entries.File]]:
        tree, unbound = self._audit.tree, self.bindings.unbound
        batch: list[entries.File] = []
        size = 0
        for path in paths:
            signature_path, data = path + layout.SIGNATURE, None
            unbound.discard(path)
            unbound.discard(signature_path)
            try:
                data = tree.read(path, limits.FILE_BYTES)
                signature = tree.read(signature_path, limits.SIGNATURE_BYTES) if signature_path in tree.files else None
            except Unreadable as error:
                blob = "" if data is None else blob_id(data, self._algorithm)
                self._refuse(path, blob, "file.unreadable", f"This record or its signature cannot be read: {error}.")
                continue
            batch.append((path, data, signature))
            size += len(data)
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _refuse(self, path: str, blob: str, code: str, message: str) -> None:
        if path.endswith("/review.json"):
            # Anyone can add one, so a bad one must not spoil the ledger. Nor does it count as present: otherwise
            # any record could be put out of sight by giving it this name.
            self._audit.problems.notice(path, "review.invalid", f"{message} The review is ignored.")
        else:
            self.refused_blobs.add(blob)
            self._audit.problems.fail(path, code, message)
            self.bindings.pass_over(path)

    def _admit(self, item: Loaded) -> Taken | None:
        audit, entry, record = self._audit, item.entry, item.record
        if objection := self._objection(item):
            self._refuse(entry.path, entry.blob, *objection)
            return None
        audit.entries.setdefault(entry.sha256, entry)
        if record is None or not self._may_sign(entry):
            what = f"Its {item.unknown}" if record is None else "A key record's format"
            message = f"{what} is unknown to this version, so it was not checked. Upgrade evidence-ledger."
            audit.problems.unchecked(entry, "record.unknown_format", message)
            entry.type = "unknown"
            self.bindings.pass_over(entry.path)
            return None
        if audit.policy.schemas and (error := next(_validator(record.type).iter_errors(item.fields), None)):
            audit.problems.fail(entry, "schema.invalid", f"{error.json_path}: {error.message[:200]}")
        record, intact = self.bindings.open(entry, record)
        if not isinstance(record, Start | Receipt):
            entry.kept = record
        return entry, record, intact

    def _may_sign(self, entry: Entry) -> bool:
        known = self._audit.keys
        return entry.type == "Review" or known is None or known.ever_listed(entry.signer)

    def _objection(self, item: Loaded) -> tuple[str, str] | None:
        entry, record, known = item.entry, item.record, self._audit.keys
        if record is not None:
            if entry.path != (place := layout.place(record, entry.sha256)):
                return "record.misplaced", f"This record belongs at {place}."
            if record.sealed and not sealing.is_concealed(record):
                return "record.malformed", "This record is marked as sealed, but is not in a sealed record's form."
            if isinstance(record, Genesis):
                return None
            if known and record.ledger != known.ledger:
                return "record.foreign", "This record belongs to another ledger."
            if known and entry.sha256 in known.refused:
                return "signer.not_root", "This key change is not signed by a root key of each record that it follows."
            if isinstance(record, Review) and (record.parents or layout.bound_files(record, "")):
                return "review.invalid", "A review has no parents and no evidence."
        if not self._may_sign(entry) and not self._later_keys:
            return "signer.unknown", f"The ledger does not list the key {sshsig.fingerprint(entry.signer)}."
        return None


def _own_folder(path: str) -> list[str]:
    return path.split("/")[: 5 if path.startswith(layout.RECEIPTS) else 4]


@cache
def _validator(type: str) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    from ledger.core.format import schemas

    return Draft202012Validator(schemas.generate()[f"{type.lower()}.schema.json"], registry=Registry())
