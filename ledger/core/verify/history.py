"""The work tree against git history: nothing that was ever committed is gone, and in what order it came.

Anyone can get a file into history, through a pull request that adds it and takes it out again. So only what a key of
this ledger signed can fail it, and a first record that this ledger took the place of.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ledger.core.format import layout, records
from ledger.core.format.records import Genesis, KeyChange, Review, ancestry
from ledger.core.verify import entries
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, Invalid, Order, RunEntry
from ledger.core.verify.links import merge
from ledger.core.verify.problems import Found, failed, notice, unchecked
from ledger.core.verify.record import is_malformed_review
from ledger.core.verify.tree import History, Unreadable

_CLONE = "Verify a full clone instead: `git clone URL`, or `ledger verify URL`."
# A record is committed with its signature. Trying all pairs of one path would let anyone square the work.
NEAREST = 8


class CommittedFile(NamedTuple):
    """A JSON file as the commit `number` brought it. `priors` has a bit for each prior committed before that."""

    number: int
    priors: int
    path: str
    blob: str


class HistoryScan(NamedTuple):
    """What one pass over the commits finds. It needs only the priors, so it can go on beside the checks of the runs."""

    commits: list[str]
    bits: dict[str, int]
    first: dict[str, CommittedFile]
    again: list[CommittedFile]
    # "NUMBER:BLOB ..." by the hash of the record's path, which takes less room. A collision only adds one to try.
    signatures: dict[int, str]


class Vanished(NamedTuple):
    version: CommittedFile
    signature: str
    loaded: entries.Loaded


def scan(history: History, priors: Iterable[str] = ()) -> HistoryScan | Unreadable:
    """`priors` are the blob ids of the priors."""
    found = HistoryScan([], {blob: 1 << number for number, blob in enumerate(priors)}, {}, [], {})
    ids, bits, first, again, signatures = found
    masks: dict[str, int] = {}
    try:
        for number, (id, parents, files) in enumerate(history.commits()):
            one = len(parents) == 1
            before = mask = masks.get(parents[0], 0) if one else merge(0, [masks.get(it, 0) for it in parents])
            for path, blob in files:
                if path.endswith(".json"):
                    version = CommittedFile(number, before, path, blob)
                    if first.setdefault(blob, version) is not version:
                        again.append(version)
                    mask = mask | bits[blob] if blob in bits else mask
                elif path.endswith(".json.sig"):
                    key = hash(path[:-4])
                    signatures[key] = f"{signatures.pop(key, '')} {number}:{blob}"
            masks[id] = mask
            ids.append(id)
    except Unreadable as error:
        return error
    return found


def check(
    audit: Audit, history: History, found: HistoryScan | Unreadable, refused: Collection[str]
) -> tuple[list[Found], dict[str, Order]]:
    """Return the problems and each run's order. `refused` are blob ids of records that are here, and have failed."""
    if history.state == "absent":
        message = f"There is no git history here, so a deleted run would not show. {_CLONE} {history.reason}"
        return [unchecked(None, "history.absent", message.strip())], {}
    problems = []
    if history.state == "shallow":
        message = "This clone is shallow, so a deleted run may not show. Run `git fetch --unshallow`."
        problems.append(unchecked(None, "history.shallow", message))
    try:
        if isinstance(found, Unreadable):
            raise found
        present = {entry.blob for entry in audit.entries.values()}.union(refused)
        gone = vanished(history, found, present, audit.keys.ledger if audit.keys else None)
        problems += _judge(audit, history, found, gone)
    except Unreadable as error:
        message = f"History could not be read to its end: {str(error).rstrip('.')}. {_CLONE}"
        return [*problems, unchecked(None, "history.unreadable", message)], {}
    uncommitted = [entry for entry in audit.entries.values() if entry.blob not in found.first]
    if uncommitted and len(uncommitted) == len(audit.entries):
        message = f"This repository's history holds none of the ledger. {_CLONE}"
        return [*problems, unchecked(None, "history.absent", message)], {}
    message = "No commit holds this record, so nobody else has it. `ledger recover` commits it."
    problems += [unchecked(entry, "history.uncommitted", message) for entry in uncommitted]
    runs = audit.runs.values() if history.state == "full" else ()
    return problems, {run.id: _order(found, audit.entries.get(run.prior), run) for run in runs}


def vanished(history: History, found: HistoryScan, present: Collection[str], ledger: str | None) -> Iterator[Vanished]:
    """Yield each validly signed record of this ledger, or first record of any, whose blob is not `present`."""
    absent = [it for it in (*found.first.values(), *found.again) if it.blob not in present]
    signed = sorted(it for it in absent if hash(it.path) in found.signatures)
    # Other tools keep signed JSON in repositories too, in many versions, so signatures are tried only on ours.
    contents = history.blobs([it.blob for it in signed])
    ours = [it for it, data in zip(signed, contents, strict=True) if _claims(data, ledger)]
    beside = {path: _signatures(found, path) for path in {it.path for it in ours}}
    tries = [_nearest(beside[it.path], it.number) for it in ours]
    blobs = iter(history.blobs([id for it, ids in zip(ours, tries, strict=True) for id in (it.blob, *ids)]))
    for version, ids in zip(ours, tries, strict=True):
        data, item = next(blobs), None
        for id, signature in zip(ids, islice(blobs, len(ids)), strict=True):
            with suppress(Invalid):
                item = item or Vanished(version, id, entries.load(version.path, data or b"", signature))
        if item:
            yield item


def _signatures(found: HistoryScan, path: str) -> list[tuple[int, str]]:
    pairs = (word.split(":") for word in found.signatures[hash(path)].split())
    return [(int(number), blob) for number, blob in pairs]


def _nearest(signatures: list[tuple[int, str]], number: int) -> list[str]:
    at = bisect_left(signatures, (number, ""))
    near = signatures[at : at + NEAREST] + signatures[max(at - NEAREST, 0) : at]
    return list(dict.fromkeys(blob for _, blob in near))


def _claims(data: bytes | None, ledger: str | None) -> bool:
    try:
        fields = records.load(data or b"")
    except ValueError:
        return False
    return fields.get("type") == "Genesis" or (ledger is not None and fields.get("ledger") == ledger)


def _judge(audit: Audit, history: History, found: HistoryScan, gone: Iterable[Vanished]) -> Iterator[Found]:
    keys = audit.keys
    key_records = (entry.kept for entry in audit.others if isinstance(entry.kept, Genesis | KeyChange))
    roots = {key for record in key_records for key in record.root_keys}
    versions = [(item.version, item.loaded.entry._replace(kept=_review(item))) for item in gone]
    replaced = _replaced(audit, history, found, [it for it in versions if it[1].type == "Genesis"])
    # A record that lay at several paths is reported once, at the last.
    for version, entry in {entry.sha256: (version, entry) for version, entry in versions}.values():
        version = replaced.get(entry.sha256, version)
        here, where = version.path.removeprefix(history.prefix), f"Commit {found.commits[version.number][:12]} holds"
        what = f"review of run {entry.kept.run}" if isinstance(entry.kept, Review) else "record"
        if entry.sha256 in replaced:
            message = f"{where} this first record, and it is gone: the ledger in this folder was replaced."
            yield failed(here, "history.ledger_replaced", message)
        elif entry.type == "Genesis":
            yield notice(version.path, "history.other_ledger", f"{where} another ledger, which was not judged.")
        elif entry.type == "KeyChange" and entry.signer not in roots:
            continue  # it never counted and fails while it is there, so removing it has to be the cure
        elif keys and keys.ever_listed(entry.signer):
            message = f"{where} this signed {what}, and it is gone. If that was an accident, run `ledger recover`."
            yield failed(here, "history.record_missing", message)
        elif entry.type == "Review" and not is_malformed_review(entry.kept):  # which never counted
            # Also if it was overwritten, since what lies there now need not say of which run.
            yield notice(here, "review.removed", f"{where} this {what} by an outsider, and it is gone.")


def _review(item: Vanished) -> Review | None:
    return item.loaded.record if isinstance(item.loaded.record, Review) else None


def _replaced(
    audit: Audit, history: History, found: HistoryScan, firsts: list[tuple[CommittedFile, Entry]]
) -> dict[str, CommittedFile]:
    """Return the first records, by hash, that lay in this ledger's folder and were not merely passing through.

    One that came while this ledger was here counts only if its key is ours and this ledger was put back after it.
    Any other counts if its key is ours, or this ledger came after it, or it lay on the branch's own line of commits.
    """
    folder = f"{history.prefix}{layout.KEYS}/"
    here = [(version, entry) for version, entry in firsts if version.path.startswith(folder)]
    own = audit.entries.get(audit.keys.ledger) if audit.keys else None
    ours = [it for it in (*found.first.values(), *found.again) if own and it.blob == own.blob] if here else []
    arrivals = {found.commits[it.number] for it in ours if it.path.startswith(folder)}
    if not (audit.keys and arrivals):
        return {entry.sha256: version for version, entry in here}
    parents: dict[str, list[str]] = {}
    after = set()
    for id, before, _ in history.commits():
        parents[id] = before
        if id in arrivals or any(parent in after for parent in before):
            after.add(id)
    earlier = ancestry((id for arrival in arrivals for id in parents[arrival]), lambda id: parents.get(id, ()))
    line = ancestry(found.commits[-1:], lambda id: parents.get(id, ())[:1])
    replaced = {}
    for version, entry in here:
        commit, listed = found.commits[version.number], audit.keys.ever_listed(entry.signer)
        if (listed and commit in earlier) if commit in after else (listed or commit in earlier or commit in line):
            replaced[entry.sha256] = version
    return replaced


def _order(found: HistoryScan, prior: Entry | None, run: RunEntry) -> Order:
    start = found.first.get(run.start.blob)
    receipts = [found.first.get(closing.entry.blob) for closing in run.closings]
    if prior is None or prior.blob not in found.bits or start is None or None in receipts:
        return "unknown"
    later = [receipt.number for receipt in receipts if receipt]
    if later and min(later) < start.number:
        return "out_of_order"
    if start.priors & found.bits[prior.blob]:
        return "same_commit" if start.number in later else "separate"
    frozen = found.first.get(prior.blob)
    return "same_commit" if frozen and frozen.number == start.number else "out_of_order"
