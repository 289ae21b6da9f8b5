"""The work tree against git history: nothing that was ever committed is gone, and in what order it came."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from ledger.core.format import layout, records
from ledger.core.format.records import Genesis, KeyChange
from ledger.core.format.sources import History, Unreadable
from ledger.core.verifier import entries
from ledger.core.verifier.entries import Entry, Invalid, Order, Run
from ledger.core.verifier.links import merge
from ledger.core.verifier.state import Audit

_CLONE = "Verify a full clone instead: `git clone URL`, or `ledger verify URL`."
# Every version of a record is tried with every signature that ever lay beside it, which a hostile history can square.
_SPARE_TRIES = 100_000


class _Pass:
    """What one pass over the commits finds."""

    def __init__(self, audit: Audit, history: History, present: set[str]) -> None:
        self.bit = {
            entry.blob: 1 << n for n, entry in enumerate(e for e in audit.entries.values() if e.type == "Prior")
        }
        # For each present record: the first commit that holds it, and the priors committed before that.
        self.first: dict[str, tuple[int, int] | None] = {entry.blob: None for entry in audit.entries.values()}
        self.absent: dict[tuple[str, str], str] = {}
        # By the hash of the record's path, which takes less room. A collision only adds a signature to try.
        self.signatures: dict[int, str] = {}
        masks: dict[str, int] = {}
        for number, commit in enumerate(history.commits()):
            before = mask = merge(0, [masks.get(parent, 0) for parent in commit.parents])
            for path, blob in commit.files:
                if blob in self.first:
                    self.first[blob] = self.first[blob] or (number, before)
                    mask = mask | self.bit[blob] if blob in self.bit else mask
                elif path.endswith(".json.sig"):
                    known = self.signatures.get(key := hash(path.removesuffix(layout.SIGNATURE)), "")
                    self.signatures[key] = known if blob in known else f"{known} {blob}"
                elif path.endswith(".json") and blob not in present:
                    self.absent.setdefault((path, blob), commit.id)
            masks[commit.id] = mask


def check(audit: Audit, history: History, present: set[str]) -> None:
    """`present` are the blob ids of record files that are in the work tree, and have failed already."""
    problems = audit.problems
    if history.state == "absent":
        message = f"There is no git history here, so a deleted run would not show. {_CLONE} {history.reason}"
        problems.unchecked(None, "history.absent", message.strip())
        return
    if history.state == "shallow":
        message = "This clone is shallow, so a deleted run may not show. Run `git fetch --unshallow`."
        problems.unchecked(None, "history.shallow", message)
    try:
        found = _Pass(audit, history, present)
        _report(audit, history, _vanished(found, history, audit.keys.ledger if audit.keys else None))
    except Unreadable as error:
        problems.unchecked(
            None, "history.unreadable", f"History could not be read to its end: {str(error).rstrip('.')}. {_CLONE}"
        )
        return
    uncommitted = [entry for entry in audit.entries.values() if found.first[entry.blob] is None]
    if uncommitted and len(uncommitted) == len(audit.entries):
        problems.unchecked(None, "history.absent", f"This repository's history holds none of the ledger. {_CLONE}")
        return
    for entry in uncommitted:
        message = "No commit holds this record, so nobody else has it. `ledger recover` commits it."
        problems.unchecked(entry, "history.uncommitted", message)
    if history.state == "full":
        for run in audit.runs.values():
            run.order = _order(found, audit.entries.get(run.prior), run)


def _vanished(found: _Pass, history: History, ledger: str | None) -> Iterator[tuple[str, str, entries.Loaded]]:
    """Yield each validly signed record of this ledger, or first record of any, that the work tree lacks."""
    signed = [(path, blob) for path, blob in found.absent if hash(path) in found.signatures]
    # Other tools keep signed JSON in repositories too, in many versions, so signatures are tried only on ours.
    contents = history.blobs([blob for _, blob in signed])
    ours = [key for key, data in zip(signed, contents, strict=True) if _claims(data, ledger)]
    tries = {path: found.signatures[hash(path)].split() for path, _ in ours}
    if sum(len(tries[path]) - 1 for path, _ in ours) > _SPARE_TRIES:
        raise Unreadable("it holds too many versions of one record and its signature")
    blobs = iter(history.blobs([id for path, blob in ours for id in (blob, *tries[path])]))
    for path, blob in ours:
        data, item = next(blobs), None
        for signature in islice(blobs, len(tries[path])):
            with suppress(Invalid):
                item = item or entries.load(path, data or b"", signature)
        if item:
            yield path, found.absent[path, blob], item


def _claims(data: bytes | None, ledger: str | None) -> bool:
    try:
        fields = records.load(data or b"")
    except ValueError:
        return False
    return fields.get("type") == "Genesis" or (ledger is not None and fields.get("ledger") == ledger)


def _report(audit: Audit, history: History, vanished: Iterable[tuple[str, str, entries.Loaded]]) -> None:
    problems, keys = audit.problems, audit.keys
    key_records = (entry.kept for entry in audit.entries.values() if isinstance(entry.kept, Genesis | KeyChange))
    roots = {key for record in key_records for key in record.root_keys}
    # A record that lay at several paths is reported once, at the last.
    last = {item.entry.sha256: (path, commit, item.entry.type, item.entry.signer) for path, commit, item in vanished}
    for path, commit, type, signer in last.values():
        here, where = path.removeprefix(history.prefix), f"Commit {commit[:12]} holds"
        if type == "Genesis" and path.startswith(f"{history.prefix}{layout.KEYS}/"):
            message = f"{where} this first record, and it is gone: the ledger in this folder was replaced."
            problems.fail(here, "history.ledger_replaced", message)
        elif type == "Genesis":
            problems.notice(path, "history.other_ledger", f"{where} another ledger, which was not judged.")
        elif type == "KeyChange" and signer not in roots:
            continue  # it never counted and fails while it is there, so removing it has to be the cure
        elif keys and keys.ever_listed(signer):
            message = f"{where} this signed record, and it is gone. If that was an accident, run `ledger recover`."
            problems.fail(here, "history.record_missing", message)
        elif type == "Review" and here not in audit.tree.files:
            problems.notice(here, "review.removed", f"{where} this review by an outsider, and it is gone.")


def _order(found: _Pass, prior: Entry | None, run: Run) -> Order:
    start = found.first[run.start.blob]
    receipts = [found.first[closing.entry.blob] for closing in run.closings]
    if prior is None or prior.blob not in found.bit or start is None or None in receipts:
        return "unknown"
    number, priors_before = start
    later = [receipt[0] for receipt in receipts if receipt]
    if any(other < number for other in later):
        return "out_of_order"
    if priors_before & found.bit[prior.blob]:
        return "same_commit" if number in later else "separate"
    frozen = found.first[prior.blob]
    return "same_commit" if frozen and frozen[0] == number else "out_of_order"
