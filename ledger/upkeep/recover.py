"""Making the ledger whole after a crash, or after an accident in git."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import layout, receipt
from ledger.core.format.receipt import Failure
from ledger.runs.attempt import Attempt, close_ended, find_run, unpublished_receipts
from ledger.runs.results import Recovery, RunResult
from ledger.store import branch, files, restore
from ledger.store.journal import Change, Journal
from ledger.store.records import RecordStore
from ledger.store.repository import Repository
from ledger.store.spool import Spool
from ledger.store.writer import Writer

log = logging.getLogger("ledger")


def recover(repo: Repository, key: Path | None, runs: Sequence[str], source: str | None) -> Recovery:
    """A key is needed only if there is a receipt to sign."""
    commit = source and repo.git.resolve(source)
    if source is not None and not commit:
        raise UsageError("git.unknown_ref", f"--from {source}: git knows no such commit. Fetch it first.")
    journal, store = Journal(repo), RecordStore(repo.root)
    writer = cache(lambda: Writer(repo, key))
    closed = []
    revived = branch.restore(repo) if repo.checkout else None
    with journal.locked(), unpublished_receipts(repo):
        repo.require_idle(UsageError)
        journal.sweep()
        committed = [f"Bring back the branch {revived}"] if revived else []
        committed += [message for message, _ in journal.flush(_ledger_id(store))]
        plan = restore.plan(repo, source=commit)
        if plan.files:
            _keep_displaced(repo, plan.files)
            journal.add(plan.ledger, Change("Restore the ledger's records", plan.files))
            journal.flush(plan.ledger)
        named = [find_run(store, repo, reference) for reference in runs]
        here = [spool.run for spool in Spool.all(repo) if _in_flight(spool, plan.ledger)]
        for run in dict.fromkeys([*here, *named]):
            if (result := _close(writer, store, Spool(repo, run), named=run in named)) is not None:
                closed.append(result)
        left = [id for id in store.run_ids() if not any((repo.root / layout.run_folder(id)).glob("*/receipt.json"))]
    left = [id for id in left if (repo.root / layout.start_path(id)).exists()]
    return Recovery(committed, sorted(plan.files), closed, left, sorted(plan.lost))


def _close(writer: Callable[[], Writer], store: RecordStore, spool: Spool, *, named: bool) -> RunResult | None:
    """Give a run the receipt that it is due, if any."""
    state = spool.state
    outcomes = {item.record.outcome for item in store.receipts(spool.run) if store.accepted(item)}
    if state is None or not spool.claim():  # it is another machine's, or its recorder lives
        # A living recorder keeps its spool, and its own receipt will override this one.
        return _abandon(writer(), spool.run, keep_spool=state is not None) if named and not outcomes else None
    try:
        if spool.read("ended.json") and (result := close_ended(writer(), spool.run)) is not None:
            return result
        if not named and spool.read("ended.json"):
            return None
        finished = outcomes - {"abandoned"}
        if state["detached"] and not named and not finished:
            return None
        # Whoever gave the run up elsewhere did not have its output.
        if not outcomes or (not finished and (spool.read("output") or spool.read("stderr"))):
            return _abandon(writer(), spool.run, keep_spool=False)
        spool.remove()
        return None
    finally:
        spool.release()


def _ledger_id(store: RecordStore) -> str | None:
    try:
        return store.read_keys().ledger
    except UsageError:  # `init` was cut short, or the first record is among what was lost
        return None


def _in_flight(spool: Spool, ledger: str) -> bool:
    """Tell whether the spool is a run of this ledger. One whose start was never committed launched nothing."""
    state = spool.state
    if state and (state["ledger"] != ledger or spool.commit):
        return bool(state["ledger"] == ledger)
    spool.remove()
    return False


def _abandon(writer: Writer, run: str, *, keep_spool: bool) -> RunResult:
    attempt = Attempt.resume(writer, run)
    attempt.remote = None
    message = "The run had no receipt, and `ledger recover` closed it. Whatever output was spooled is kept."
    stop = Failure(code=receipt.ABANDONED, message=message, party="ledger")
    try:
        return attempt.conclude({"stop": stop.to_json(), "execution": {}}, keep_spool=keep_spool)
    finally:
        attempt.spool.release()


def _keep_displaced(repo: Repository, restored: dict[str, bytes]) -> None:
    for path, data in restored.items():
        if copy := files.keep_displaced(repo.state, repo.root / path, data):
            log.warning("%s had been altered. That version is kept at %s.", path, copy)


def close_dead(writer: Writer) -> None:
    """After a kill, give each run whose recorder has died here the receipt that it is due."""
    if Spool.all(writer.repo):
        for result in recover(writer.repo, writer.key, (), None).closed:
            log.warning("The recorder of run %s had died. The run is recorded as %s.", result.run, result.outcome)
