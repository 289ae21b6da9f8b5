"""Finding what the work tree or HEAD lacks of the ledger, and where it can be had again."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ledger.core.format import layout, sealing
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.graph import ancestry
from ledger.core.format.records import Genesis, KeyChange, Receipt, Record, Reveal, Withdrawal
from ledger.core.format.sources import blob_id
from ledger.core.verifier import entries, keys
from ledger.storage import files, history, starter_files
from ledger.storage.place import Place, first_record, no_ledger

# A path below the ledger's folder, wherever that folder was at the time.
_RELATIVE = re.compile(
    r"(?:^|/)(priors/[^/]+/\d{4}-\d\d/[0-9a-f]{12}/[^/]+"
    r"|receipts/(?:(?:keys|corpus)/[0-9a-f]+|\d{4}-\d\d/\d\d/\d{4}(?:/[0-9a-f-]+){1,2})/[^/]+)$"
)


@dataclass
class Plan:
    """`files` are to be written and committed. `lost` are nowhere: bound files by path, and records by hash."""

    ledger: str
    files: dict[str, bytes] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)


@dataclass
class _Found:
    """`here` says that this branch owes the record: its history or its work tree holds it."""

    entry: entries.Entry
    record: Record
    data: bytes
    signature: bytes
    here: bool
    in_this_folder: bool


class _Pool:
    """Every version of every ledger file in the work tree and in the history of some commits."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.tree = files.DiskTree(place.root)
        self.records: dict[str, _Found] = {}
        self._versions: dict[str, list[str]] = defaultdict(list)
        self.seen: set[str] = set()  # with those of an unknown format
        self._on_disk: set[str] = set()
        for path in sorted(filter(layout.is_record, self.tree.files)):
            data, signature = self.on_disk(path), self.on_disk(path + layout.SIGNATURE)
            if data and self._take(path, data, signature, here=True, in_this_folder=True):
                self._on_disk.add(blob_id(data, place.algorithm))
        self.ledgers_on_disk = {found.record.ledger for found in self.records.values()}

    def on_disk(self, path: str) -> bytes | None:
        return files.read_or_none(self.place.root / path) if path in self.tree.files else None

    def _take(self, path: str, data: bytes, signature: bytes | None, **standing: bool) -> bool:
        with suppress(entries.Invalid):
            item = entries.load(path, data, signature)
            self.seen.add(item.entry.sha256)
            if item.record and signature:
                self.records.setdefault(item.entry.sha256, _Found(item.entry, item.record, data, signature, **standing))
                return True
        return False

    def add_history(self, commit: str, *, here: bool) -> None:
        blobs: dict[str, dict[str, None]] = defaultdict(dict)
        for each in history.commits(self.place.git, commit):
            for path, blob in each.files:
                if found := _RELATIVE.search(path):
                    self._versions[found[1]].append(blob)
                if path.endswith((".json", ".json.sig")):
                    blobs[path][blob] = None
        pairs = [
            (path, blob, signature)
            for path, versions in blobs.items()
            for blob in versions.keys() - self._on_disk
            for signature in blobs.get(path + layout.SIGNATURE, ())
        ]
        data = iter(list(self.place.git.blobs([id for _, *ids in pairs for id in ids])))
        for path, _, _ in pairs:
            record, signature = next(data), next(data)
            ours = path.startswith(self.place.prefix + layout.KEYS)
            if record and self._take(path, record, signature, here=here, in_this_folder=ours):
                self.records[sha256(record)].in_this_folder |= ours

    def files(self, wanted: dict[str, str]) -> Iterator[tuple[str, bytes | None]]:
        """Yield each path with the bytes that have its hash, or None."""
        missing = {}
        for path, id in wanted.items():
            if (data := self.on_disk(path)) is not None and sha256(data) == id:
                yield path, data
            else:
                missing[path] = id
        asked = [(path, blob) for path in missing for blob in set(self._versions.get(path, ()))]
        for (path, _), data in zip(asked, self.place.git.blobs([blob for _, blob in asked]), strict=True):
            if data is not None and missing.get(path) == sha256(data):
                del missing[path]
                yield path, data
        yield from ((path, None) for path in missing)


def plan(place: Place, *, source: str | None = None, only: str | None = None) -> Plan:
    """Plan to make the ledger whole, or with `only`, one record and its ancestors.

    The commit `source` supplies ancestors that this branch never had.
    """
    pool, head = _Pool(place), place.head()
    if head:
        pool.add_history(head, here=True)
    if source:
        pool.add_history(source, here=False)
    known = _keys(pool)
    if first_record(known.ledger) not in pool.tree.files:
        moved = place.locate(known.ledger, place.git.text("ls-files", "-z").split("\0"))
        if moved and moved is not place:
            raise UsageError("ledger.moved", f"The ledger has moved to {moved.prefix or './'}. Use it there.")
    records = {
        id: found
        for id, found in pool.records.items()
        if known.ledger in (id, found.record.ledger) and known.ever_listed(found.record.signer)
    }
    wanted = [records[id] for id in _closure(records, [only] if only else [id for id in records if records[id].here])]
    committed = place.committed(head)
    links = {id for it in wanted if it.record.type != "Review" for id in (*it.entry.parents, *it.entry.names)}
    result = Plan(known.ledger, lost=sorted(links - pool.seen))

    def need(path: str, data: bytes) -> None:
        if pool.on_disk(path) != data or committed.get(path) != blob_id(data, place.algorithm):
            result.files[path] = data

    for path, data in starter_files.FILES.items():
        if data == starter_files.ATTRIBUTES and (path not in committed or path not in pool.tree.files):
            need(path, pool.on_disk(path) or data)
    for path, found_data in pool.files(_bound(pool, wanted)):
        if found_data is None:
            result.lost.append(path)
        else:
            need(path, found_data)
    for found in wanted:
        path = layout.place(found.record, found.entry.sha256)
        need(path + layout.SIGNATURE, found.signature)
        need(path, found.data)
    return result


def _keys(pool: _Pool) -> keys.Keys:
    firsts = {id: found.record for id, found in pool.records.items() if isinstance(found.record, Genesis)}
    present = (
        [id for id in firsts if first_record(id) in pool.tree.files]
        or [id for id in firsts if pool.records[id].in_this_folder and pool.records[id].here]
        # A run that was cherry-picked onto a branch with no ledger names the one that it belongs to.
        or sorted(firsts.keys() & pool.ledgers_on_disk)
    )
    if not present:
        raise no_ledger(pool.place.root)
    if len(present) > 1:
        raise UsageError(
            "genesis.multiple", "There are several first records here. Move each ledger to its own folder."
        )
    (ledger,) = present
    changes = {
        id: found.record
        for id, found in pool.records.items()
        if isinstance(found.record, KeyChange) and found.record.ledger == ledger
    }
    return keys.resolve(ledger, firsts[ledger], changes)


def _closure(records: dict[str, _Found], roots: list[str]) -> list[str]:
    """Add ancestors, and what a record must not come without: a start's receipts, and withdrawals of its files."""
    companions: dict[str, list[str]] = defaultdict(list)
    withdrawals = {found.record.path: id for id, found in records.items() if isinstance(found.record, Withdrawal)}
    for id, found in records.items():
        if isinstance(found.record, Receipt) and found.entry.parents:
            companions[found.entry.parents[0]].append(id)
        if withdrawals:
            bound = layout.bound_files(found.record, layout.place(found.record, id))
            companions[id] += [withdrawals[path] for path in bound if path in withdrawals]

    def links(id: str) -> list[str]:
        return [*records[id].entry.parents, *records[id].entry.names, *companions[id]] if id in records else []

    return sorted(ancestry(roots, links) & records.keys())


def _bound(pool: _Pool, wanted: list[_Found]) -> dict[str, str]:
    revealed = {id for found in wanted if isinstance(found.record, Reveal) for id in found.record.records}
    bound: dict[str, str] = {}
    for found in wanted:
        record, path = found.record, layout.place(found.record, found.entry.sha256)
        if record.sealed and found.entry.sha256 in revealed:
            opening = {layout.beside(path, layout.OPENING): record.sealed}
            bound |= opening
            with suppress(ValueError):
                record = sealing.unseal(record, dict(pool.files(opening)).popitem()[1] or b"")
        bound |= layout.bound_files(record, path)
    withdrawn = {(it.record.path, it.record.file_sha256) for it in wanted if isinstance(it.record, Withdrawal)}
    return dict(bound.items() - withdrawn)
