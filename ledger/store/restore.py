"""Finding what the work tree or HEAD lacks of the ledger, and where it can be had again."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ledger.core.errors import UsageError
from ledger.core.format import layout, sealing
from ledger.core.format.base import Record, sha256
from ledger.core.format.records import Receipt, Reveal, Start, Withdrawal, ancestry
from ledger.core.verify import history
from ledger.core.verify.entries import Entry, Loaded
from ledger.core.verify.links import discounted
from ledger.core.verify.tree import Commit, History, Unreadable, blob_id
from ledger.store import files, records, starter_files
from ledger.store import history as store_history
from ledger.store.records import resolve_keys
from ledger.store.repository import Repository, first_record, no_ledger

# A path below the ledger's folder, wherever that folder was at the time.
_RELATIVE = re.compile(
    r"(?:^|/)(priors/[^/]+/\d{4}-\d\d/[0-9a-f]{12}/[^/]+"
    r"|receipts/(?:(?:keys|corpus)/[0-9a-f]+|\d{4}-\d\d/\d\d/\d{4}(?:/[0-9a-f-]+){1,2})/[^/]+)$"
)


@dataclass
class Restoration:
    """`files` are to be written and committed, and HEAD lacks the `uncommitted` among them.

    `lost` are nowhere: bound files by path, and records by hash.
    """

    ledger: str
    files: dict[str, bytes] = field(default_factory=dict)
    uncommitted: set[str] = field(default_factory=set)
    lost: list[str] = field(default_factory=list)


class _Found(NamedTuple):
    """`path` is where the record belongs. `blobs` are git's ids of it and its signature, unless the work tree has both.

    `here` says that this branch owes it: its history or its work tree holds it. `record` is None for the starts and
    receipts, which are too many to keep, unless they are sealed.
    """

    entry: Entry
    ledger: str | None
    path: str
    bound: dict[str, str]
    record: Record | None
    blobs: tuple[str, str] | None
    here: bool


class _Pool:
    """Every record in the work tree and in the history of some commits, and every version of the other files."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.tree = files.DiskTree(repo.root)
        self.records: dict[str, _Found] = {}
        self.key_records: list[Loaded] = []
        self.seen: set[str] = set()  # with those of an unknown format
        self.firsts_in_this_folder: set[str] = set()
        self._versions: dict[str, set[str]] = defaultdict(set)
        self._on_disk: set[str] = set()
        self._scans: list[tuple[History, history.HistoryScan, bool]] = []
        for path in sorted(filter(layout.is_record, self.tree.files)):
            data, signature = records.on_disk(repo.root, path)
            if item := records.load_record(path, data, signature):
                self._take(item, None, here=True)
                self._on_disk.add(blob_id(data or b"", repo.algorithm))
        self.ledgers_on_disk = {found.ledger for found in self.records.values()}

    def on_disk(self, path: str) -> bytes | None:
        return files.read_or_none(self.repo.root / path) if path in self.tree.files else None

    def _take(self, item: Loaded, blobs: tuple[str, str] | None, *, here: bool) -> None:
        entry, record = item.entry, item.record
        self.seen.add(entry.sha256)
        if record and entry.sha256 not in self.records:
            path = layout.place(record, entry.sha256)
            kept = None if isinstance(record, Start | Receipt) and not record.sealed else record
            bound = layout.bound_files(record, path)
            self.records[entry.sha256] = _Found(entry, record.ledger, path, bound, kept, blobs, here)
            if path.startswith(layout.KEYS):
                self.key_records.append(item)

    def scan(self, commit: str, *, here: bool) -> None:
        """Go through a commit's history once, and take its first records, which say what else to look for."""

        def commits() -> Iterator[Commit]:
            for each in store_history.commits(self.repo.git, commit):
                for path, blob in each.files:
                    if (found := _RELATIVE.search(path)) and not layout.is_record(path.removesuffix(layout.SIGNATURE)):
                        self._versions[found[1]].add(blob)
                yield each

        past = History("full", commits=commits, blobs=self.repo.git.blobs)
        found = history.scan(past)
        assert not isinstance(found, Unreadable)  # git's own errors pass through
        self._scans.append((past, found, here))

    def take_vanished(self, ledger: str | None) -> None:
        """Take the records of this ledger that only history has, or without its id, the first records of any."""
        for past, found, here in self._scans:
            for version, signature, item in history.vanished(past, found, self._on_disk, ledger):
                self._take(item, (version.blob, signature), here=here)
                if here and version.path == self.repo.prefix + first_record(item.entry.sha256):
                    self.firsts_in_this_folder.add(item.entry.sha256)

    def files(self, wanted: dict[str, str]) -> Iterator[tuple[str, bytes | None]]:
        """Yield each path with the bytes that have its hash, or None."""
        missing = {}
        for path, id in wanted.items():
            if (data := self.on_disk(path)) is not None and sha256(data) == id:
                yield path, data
            else:
                missing[path] = id
        asked = [(path, blob) for path in missing for blob in self._versions.get(path, ())]
        for (path, _), data in zip(asked, self.repo.git.blobs([blob for _, blob in asked]), strict=True):
            if data is not None and missing.get(path) == sha256(data):
                del missing[path]
                yield path, data
        yield from ((path, None) for path in missing)

    def signed(self, wanted: list[_Found]) -> Iterator[tuple[str, bytes]]:
        """Yield the path and bytes of each signature, and then of its record."""
        blobs = self.repo.git.blobs([id for found in wanted for id in found.blobs or ()])
        for found in wanted:
            data, signature = (next(blobs), next(blobs)) if found.blobs else records.on_disk(self.repo.root, found.path)
            yield found.path + layout.SIGNATURE, signature or b""
            yield found.path, data or b""


def plan(repo: Repository, *, source: str | None = None, only: str | None = None) -> Restoration:
    """Plan to make the ledger whole, or with `only`, one record and its ancestors.

    The commit `source` supplies ancestors that this branch never had.
    """
    pool, head = _Pool(repo), repo.head()
    repo.git.fetch_trees()
    if head:
        pool.scan(head, here=True)
    if source:
        pool.scan(source, here=False)
    ledger = _ledger(pool)
    pool.take_vanished(ledger)
    known = resolve_keys(repo.root, ledger, pool.key_records)
    if first_record(ledger) not in pool.tree.files:
        moved = repo.locate(ledger, repo.git.tracked())
        if moved and moved is not repo:
            raise UsageError("ledger.moved", f"The ledger has moved to {moved.prefix or './'}. Use it there.")
    records = {
        id: found
        for id, found in pool.records.items()
        if ledger in (id, found.ledger) and known.ever_listed(found.entry.signer) and id not in known.refused
    }
    wanted = [records[id] for id in _closure(records, [only] if only else [id for id in records if records[id].here])]
    committed = repo.committed(head)
    links = {id for it in wanted if it.entry.type != "Review" for id in (*it.entry.parents, *it.entry.names)}
    result = Restoration(ledger, lost=sorted(links - pool.seen))

    def need(path: str, data: bytes) -> None:
        if committed.get(path) != blob_id(data, repo.algorithm):
            result.uncommitted.add(path)
        if path in result.uncommitted or pool.on_disk(path) != data:
            result.files[path] = data

    for path, data in starter_files.FILES.items():
        if data == starter_files.ATTRIBUTES and (path not in committed or path not in pool.tree.files):
            need(path, pool.on_disk(path) or data)
    void = discounted({id: found.entry for id, found in records.items()}, known)
    for path, found_data in pool.files(_bound(pool, wanted, void)):
        if found_data is None:
            result.lost.append(path)
        else:
            need(path, found_data)
    for path, data in pool.signed(wanted):
        need(path, data)
    return result


def _ledger(pool: _Pool) -> str:
    def firsts() -> set[str]:
        return {id for id, found in pool.records.items() if found.entry.type == "Genesis"}

    if not (present := firsts()):
        pool.take_vanished(None)
        named = {id for id in firsts() if first_record(id) in pool.tree.files}
        # A run that was cherry-picked onto a branch with no ledger names the one that it belongs to.
        present = named or firsts() & pool.ledgers_on_disk or pool.firsts_in_this_folder
    if not present:
        raise no_ledger(pool.repo.root)
    if len(present) > 1:
        raise UsageError(
            "genesis.multiple", "There are several first records here. Move each ledger to its own folder."
        )
    return present.pop()


def _closure(records: dict[str, _Found], roots: list[str]) -> list[str]:
    """Add ancestors, and what a record must not come without: a start's receipts, and withdrawals of its files."""
    companions: dict[str, list[str]] = defaultdict(list)
    withdrawals = {found.record.path: id for id, found in records.items() if isinstance(found.record, Withdrawal)}
    for id, found in records.items():
        if found.entry.type == "Receipt" and found.entry.parents:
            companions[found.entry.parents[0]].append(id)
        if withdrawals:
            companions[id] += [withdrawals[path] for path in found.bound if path in withdrawals]

    def links(id: str) -> list[str]:
        return [*records[id].entry.parents, *records[id].entry.names, *companions.get(id, ())] if id in records else []

    return sorted(ancestry(roots, links) & records.keys())


def _bound(pool: _Pool, wanted: list[_Found], void: set[str]) -> dict[str, str]:
    """`void` are the records of removed keys that were not accepted. They reveal and withdraw nothing."""
    counted = [found.record for found in wanted if found.entry.sha256 not in void]
    revealed = {id for record in counted if isinstance(record, Reveal) for id in record.records}
    bound: dict[str, str] = {}
    for found in wanted:
        bound |= found.bound
        if (record := found.record) and record.sealed and found.entry.sha256 in revealed:
            opening = {layout.beside(found.path, layout.OPENING): record.sealed}
            bound |= opening
            with suppress(ValueError):
                whole = sealing.unseal(record, dict(pool.files(opening)).popitem()[1] or b"")
                bound |= layout.bound_files(whole, found.path)
    withdrawn = {(it.path, it.file_sha256) for it in counted if isinstance(it, Withdrawal)}
    return dict(bound.items() - withdrawn)
