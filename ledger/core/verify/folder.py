"""One folder at a time: the keys, a prior, a run, or another record.

A folder's verdict depends only on its own files and on `Shared`, so folders may be checked in any order, in several
processes, or alone.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from ledger.core.format import layout, limits
from ledger.core.format.challenge import CLAIM
from ledger.core.format.records import Genesis, KeyChange, Prior, Receipt, Start
from ledger.core.protocols.disclosure import withheld
from ledger.core.verify import entries, prior, record, run
from ledger.core.verify.entries import Entry, Invalid, Loaded, RunEntry
from ledger.core.verify.prior import Priors
from ledger.core.verify.problems import Found, failed, notice
from ledger.core.verify.record import Context, Missing
from ledger.core.verify.tree import History, Listing, Tree, Unreadable, blob_id

_BATCH_BYTES = 1 * limits.MIB


class Shared(NamedTuple):
    context: Context
    priors: Priors


class FolderVerdict(NamedTuple):
    """`stored` pairs a record with each corpus file that it binds. `refused` are git's ids of records that failed."""

    entries: list[Entry]
    runs: list[RunEntry]
    problems: list[Found]
    missing: list[Missing]
    stored: list[tuple[str, str]]
    unbound: list[str]
    refused: list[str]


# The number of a record's listing, its path, git's id of it, and what came of loading it.
_Read = tuple[int, str, str, Loaded | Invalid]
# The same, once it has been checked.
_Record = tuple[int, str, str, record.Checked | Invalid]


def find_keys(tree: Tree, listing: Listing, past: History, *, schemas: bool) -> tuple[Context, list[Found]]:
    """Read the first record and the key changes, which say who may sign all else."""
    algorithm = past.algorithm
    loaded = [item for batch in _load(tree, [listing], algorithm) for *_, item in batch if isinstance(item, Loaded)]
    firsts = [(item.entry, item.record) for item in loaded if isinstance(item.record, Genesis)]
    known, problems = None, []
    if len(firsts) == 1:
        entry, genesis = firsts[0]
        changes = {
            item.entry.sha256: item.record
            for item in loaded
            if isinstance(item.record, KeyChange) and item.record.ledger == entry.sha256
        }
        known = entries.resolve_keys(entry.sha256, genesis, changes, past.founding)
        if genesis.signer not in genesis.root_keys:
            message = "The first record is not signed by one of its own root keys."
            problems.append(failed(entry, "signer.not_root", message))
        if len(known.tips) > 1:
            message = "The key changes fork. A key that is a root on every side joins them with `ledger key join`."
            problems.append(failed(layout.KEYS, "keys.forked", message))
    else:
        message = "A ledger has one first record, and this one has several."
        problems += [failed(entry, "genesis.multiple", message) for entry, _ in firsts]
    later = any(item.record is None and (known is None or item.entry.signer in known.roots) for item in loaded)
    if not firsts and not later:
        problems.append(failed(layout.KEYS, "genesis.missing", "There is no valid first record, so no key is known."))
    return Context(known, later, algorithm, schemas), problems


def check(tree: Tree, listings: list[Listing], shared: Shared) -> list[FolderVerdict]:
    """Return one verdict for each listing."""
    loaded = groupby(_records(tree, listings, shared.context), itemgetter(0))
    found = {number: _check(tree, listings[number], items, shared) for number, items in loaded}
    return [found.get(number) or _check(tree, listing, (), shared) for number, listing in enumerate(listings)]


def _check(tree: Tree, listing: Listing, loaded: Iterable[_Record], shared: Shared) -> FolderVerdict:
    verdict = FolderVerdict([], [], [], [], [], [], [])
    unbound = set(listing.files)
    unjudged = set()  # folders whose record could not be read, so that nobody knows which files it binds
    basis: run.Basis | None = None
    closed: list[run.Closed] = []
    withholding: dict[str, Receipt] = {}
    for path, what in listing.irregular.items():
        if not layout.is_editor_lock(path):
            verdict.problems.append(failed(path, "file.link", f"This is {what}. A ledger holds only regular files."))
    for _, path, blob, found in loaded:
        unbound -= {path, path + layout.SIGNATURE}
        if isinstance(found, Invalid):
            if path.endswith("/review.json"):
                # Anyone can add one, so a bad one must not spoil the ledger. Nor does it count as present: otherwise
                # any record could be put out of sight by giving it this name.
                verdict.problems.append(notice(path, "review.invalid", f"{found} The review is ignored."))
            else:
                verdict.problems.append(failed(path, found.code, str(found)))
                verdict.refused.append(blob)
                unjudged.add(layout.beside(path, ""))
            continue
        unbound.difference_update(found.bound)
        verdict.entries.append(found.entry)
        verdict.problems.extend(found.problems)
        verdict.missing.extend(found.missing)
        if found.spoilt:
            unjudged.add(layout.beside(path, ""))
        if found.record and found.record.corpus_files:
            verdict.stored.extend((found.entry.sha256, id) for id in found.record.corpus_files)
        if isinstance(found.record, Prior):
            verdict.problems.extend(prior.check(found.entry, found.record, shared.priors))
            verdict.stored.extend((found.entry.sha256, id) for id in shared.priors.lacking(found.entry, found.record))
        elif isinstance(found.record, Start):
            basis, problems = run.check_start(found.entry, found.record, shared.priors, found.evidence.get(CLAIM))
            verdict.problems.extend(problems)
        elif isinstance(found.record, Receipt) and basis:
            closed.append(run.check_receipt(basis, found.entry, found.record, found.evidence))
            if found.record.not_retained and withheld(found.record):
                withholding[found.entry.sha256] = found.record
        elif isinstance(found.record, Receipt) and not _follows_later_format(found.entry, verdict.entries):
            verdict.problems.append(failed(found.entry, "run.no_start", "There is no valid start beside this receipt."))
    opened, problems = run.check_disclosure(tree, basis, verdict.entries, withholding)
    if opened:
        closed = [opened.get(item.closing.entry.sha256, item) for item in closed]
        verdict.entries[:] = [opened[it.sha256].closing.entry if it.sha256 in opened else it for it in verdict.entries]
    verdict.problems.extend([*problems, *(problem for item in closed for problem in item.problems)])
    if basis:
        verdict.runs.append(run.assemble(tree, basis, closed))
    verdict.unbound.extend(
        path
        for path in sorted(unbound - layout.STARTER_FILES)
        if not (layout.is_draft(path) or layout.is_litter(path) or layout.beside(path, "") in unjudged)
    )
    return verdict


def _follows_later_format(entry: Entry, beside: list[Entry]) -> bool:
    return any(other.type == "unknown" and other.sha256 in entry.parents for other in beside)


def _records(tree: Tree, listings: list[Listing], context: Context) -> Iterator[_Record]:
    """Check each record by itself. A batch takes one step before the next, which keeps the processor's caches warm."""
    files = [set(listing.files) for listing in listings]
    for batch in _load(tree, listings, context.algorithm):
        ready: list[_Record] = []
        size = 0
        for number, path, blob, item in batch:
            found = item if isinstance(item, Invalid) else record.check(item, context, tree, files[number])
            ready.append((number, path, blob, found))
            size += 0 if isinstance(found, Invalid) else sum(map(len, found.evidence.values()))
            if size >= _BATCH_BYTES:
                yield from ready
                ready, size = [], 0
        yield from ready


def _load(tree: Tree, listings: list[Listing], algorithm: str) -> Iterator[Iterable[_Read]]:
    """Load the records in batches of a bounded size. Within a folder, a start comes before its receipts."""
    batch: list[tuple[int, entries.SignedFile]] = []
    size = 0
    for number, listing in enumerate(listings):
        files = set(listing.files)
        for path in sorted((path for path in files if _is_record(path, files)), reverse=True):
            data, signature = None, path + layout.SIGNATURE
            try:
                data = tree.read(path, limits.FILE_BYTES)
                signed = tree.read(signature, limits.SIGNATURE_BYTES) if signature in files else None
            except Unreadable as error:
                yield _load_batch(batch, algorithm)
                batch, size = [], 0
                refusal = Invalid("file.unreadable", f"This record or its signature cannot be read: {error}.")
                yield [(number, path, "" if data is None else blob_id(data, algorithm), refusal)]
                continue
            batch.append((number, (path, data, signed)))
            if (size := size + len(data)) >= _BATCH_BYTES:
                yield _load_batch(batch, algorithm)
                batch, size = [], 0
    yield _load_batch(batch, algorithm)


def _load_batch(batch: list[tuple[int, entries.SignedFile]], algorithm: str) -> Iterator[_Read]:
    loaded = entries.load_all([file for _, file in batch], algorithm)
    for (number, (path, data, _)), item in zip(batch, loaded, strict=True):
        yield number, path, blob_id(data, algorithm) if isinstance(item, Invalid) else item.entry.blob, item


def _is_record(path: str, files: set[str]) -> bool:
    return (
        path.endswith(".json")
        and (path + layout.SIGNATURE in files or layout.is_record(path))
        and not (layout.is_draft(path) or layout.is_litter(path))
    )
