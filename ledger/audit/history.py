"""The work tree against git history: nothing that was ever committed is gone, and in what order it came."""

from collections.abc import Iterator
from contextlib import suppress

from ledger.audit import entries
from ledger.audit.entries import Entry, Invalid, Order, Run
from ledger.audit.links import merge
from ledger.audit.state import Audit
from ledger.format import layout
from ledger.format.sources import History, Unreadable

_CLONE = "Verify a full clone instead: `git clone URL`, or `ledger verify URL`."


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
    """`present` are the blob ids of record files that are in the work tree but were refused."""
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
        for path, commit, item in _vanished(found, history):
            _report(audit, history, path, commit, item)
    except Unreadable as error:
        problems.unchecked(None, "history.unreadable", f"Git could not read all of history: {error}. {_CLONE}")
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


def _vanished(found: _Pass, history: History) -> Iterator[tuple[str, str, entries.Loaded]]:
    """Yield each validly signed record that history holds and the work tree lacks."""
    signed = {key: found.signatures[hash(key[0])].split() for key in found.absent if hash(key[0]) in found.signatures}
    blobs = iter(history.blobs([id for (_, blob), signatures in signed.items() for id in (blob, *signatures)]))
    seen = set()
    for (path, blob), signatures in signed.items():
        data = next(blobs)
        for signature in [next(blobs) for _ in signatures]:
            if data is not None and blob not in seen:
                with suppress(Invalid):
                    yield path, found.absent[path, blob], entries.load(path, data, signature)
                    seen.add(blob)


def _report(audit: Audit, history: History, path: str, commit: str, item: entries.Loaded) -> None:
    keys, entry, problems = audit.keys, item.entry, audit.problems
    here = path.removeprefix(history.prefix)
    where = f"Commit {commit[:12]} holds"
    if entry.type == "Genesis":
        if path.startswith(f"{history.prefix}{layout.KEYS}/"):
            message = f"{where} the first record of another ledger in this folder, and it is gone."
            problems.fail(here, "history.ledger_replaced", message)
        else:
            problems.notice(path, "history.other_ledger", f"{where} another ledger, which was not judged.")
    elif keys and item.fields.get("ledger") == keys.ledger:
        if keys.ever_listed(entry.signer):
            message = f"{where} this signed record, and it is gone. If that was an accident, run `ledger recover`."
            problems.fail(here, "history.record_missing", message)
        elif entry.type == "Review":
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
