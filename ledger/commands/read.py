"""Verifying a ledger in order to read it, which the index makes quick, and finding a run in it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger.arguments import StrPath, finding_id
from ledger.commands.compare import with_commits
from ledger.commands.locate import is_url, located
from ledger.commands.reader_policy import read_policy
from ledger.commands.verify import examine
from ledger.core.format import layout
from ledger.core.format.errors import CheckFailed, LedgerError, UsageError
from ledger.core.format.sources import Unreadable
from ledger.core.verifier.checks import Progress
from ledger.query.index import Index
from ledger.query.model import RunView
from ledger.query.not_found import not_found
from ledger.query.reading import Reading
from ledger.storage.record_store import RUN_ID, match_runs, no_single_run


@contextmanager
def reading(
    source: StrPath = ".",
    *,
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    timestamp_roots: StrPath | None = None,
    log_policy: StrPath | None = None,
    progress: Progress | None = None,
) -> Iterator[tuple[Path, Reading]]:
    """Verify a ledger, and yield its folder and what it holds."""
    policy = read_policy(pins, signers, reviewers, (), timestamp_roots, log_policy=log_policy)
    with located(source) as root:
        try:
            index = Index() if is_url(os.fspath(source)) else Index.of(root)
            yield root, Reading(with_commits(examine(root, policy, progress, index), root, index), index)
        except Unreadable as error:
            raise LedgerError("file.changed", f"{error}. Try again when nothing else is changing the ledger.") from None


def find_run(read: Reading, reference: str) -> RunView:
    """Take a run's id, the start of it or of its last part, the hash or path of one of its records, or `latest`."""
    text = reference.strip().lower()
    if text == "latest":
        if (latest := next(read.runs(newest_first=True), None)) is None:
            raise _no_run(read, reference, None)
        return latest
    if inside := RUN_ID.search(text):
        text = inside[0]
    runs = read.audit.runs
    ids = match_runs(text, list(runs))
    if not ids and len(text) >= 8:
        for run in runs.values():
            if any(entry.sha256.startswith(text) for entry in (run.start, *(it.entry for it in run.receipts))):
                ids.append(run.id)
    if len(ids) > 1:
        raise no_single_run(reference, ids)
    if ids and (found := read.run(ids[0])):
        return found
    raise _no_run(read, reference, ids[0] if ids else text)


def _no_run(read: Reading, reference: str, text: str | None) -> LedgerError:
    found = read.verification
    for problem in found.problems if text else ():
        folder = (problem.path or "").split("/")[4:5]
        if match_runs(text or "", folder) and (problem.path or "").startswith(layout.RECEIPTS):
            error = CheckFailed if found.result == "failed" else LedgerError
            return error("run.unreadable", f"Run {folder[0]} cannot be shown. {problem.path}: {problem.message}")
    return not_found(no_single_run(reference, []), found.result)


def find_finding(run: RunView, reference: str) -> str:
    id = finding_id(reference.strip())
    ids = list(dict.fromkeys(finding.id for receipt in run.receipts for finding in receipt.findings))
    if id not in ids:
        held = f"It has {ids[0]}{f' to {ids[-1]}' if len(ids) > 1 else ''}." if ids else "It has no findings."
        raise UsageError("finding.unknown", f'Run {run.id} has no finding "{reference}". {held}')
    return id
