"""`log`, `show` and `report`. Each rests on a verification of the whole ledger, which the index makes quick."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.arguments import StrPath, finding_id, several
from ledger.commands.compare import with_commits
from ledger.commands.verify import examine, is_url, located, read_policy
from ledger.core.format import layout
from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.sources import Unreadable
from ledger.core.verifier.checks import Progress
from ledger.query import details, excerpts, filters, rows
from ledger.query.index import Index
from ledger.query.model import RunView
from ledger.query.reading import Reading
from ledger.storage.record_store import RUN_ID, match_runs, no_single_run

if TYPE_CHECKING:
    from ledger.commands.report_folder import Reported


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


def log(
    source: StrPath = ".",
    *,
    prior: Iterable[str] = (),
    outcome: Iterable[str] = (),
    path: Iterable[StrPath] = (),
    since: str | date | None = None,
    until: str | date | None = None,
    limit: int | None = None,
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    timestamp_roots: StrPath | None = None,
    progress: Progress | None = None,
) -> rows.Log:
    """List the runs, newest first. `prior`, `outcome` and `path` each take one value or several."""
    now = datetime.now(UTC)
    first, last = filters.instant(since, "--since", now), filters.instant(until, "--until", now)
    if first and last and first > last:
        raise UsageError("filter.date", f"--since {since} is after --until {until}, so no run could match. Swap them.")
    if limit is not None and limit < 0:
        raise UsageError("usage", "--limit takes a number of runs, which cannot be negative.")
    outcomes, paths = filters.outcomes(several(outcome)), tuple(map(filters.plain_path, several(path)))
    with reading(
        source, pins=pins, signers=signers, reviewers=reviewers, timestamp_roots=timestamp_roots, progress=progress
    ) as (_, read):
        priors = frozenset(id for reference in several(prior) for id in filters.priors(read, reference))
        wanted = filters.Filter(priors, outcomes, paths, first, last)
        listed, total, matched = [], 0, 0
        for run in read.runs(None, newest_first=True):
            total += 1
            if wanted.passes(run):
                matched += 1
                if limit is None or matched <= limit:
                    listed.append(rows.row(run))
        return rows.Log(read.verification.result, read.verification.problems, total, matched, listed)


def show(
    source: StrPath,
    run: str,
    finding: str | None = None,
    *,
    context: int = excerpts.CONTEXT,
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    timestamp_roots: StrPath | None = None,
    progress: Progress | None = None,
) -> details.Shown:
    """Describe one run, or one finding of it. `context` counts the lines around each quote."""
    if context < 0:
        raise UsageError("usage", "--context takes a number of lines, which cannot be negative.")
    with reading(
        source, pins=pins, signers=signers, reviewers=reviewers, timestamp_roots=timestamp_roots, progress=progress
    ) as (_, read):
        found = find_run(read, run)
        only = None if finding is None else find_finding(found, finding)
        return details.Shown(read.verification.result, read.verification.problems, details.detail(found, context, only))


def report(
    source: StrPath,
    out: StrPath,
    *,
    title: str | None = None,
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    timestamp_roots: StrPath | None = None,
    log_policy: StrPath | None = None,
    progress: Progress | None = None,
    writing: Progress | None = None,
) -> Reported:
    """Write a static site into `out`, which is new, empty or an earlier report."""
    from ledger.commands import report_folder
    from ledger.render.report import pages
    from ledger.storage.checkout import Checkout

    folder = report_folder.Folder(out)
    with reading(
        source,
        pins=pins,
        signers=signers,
        reviewers=reviewers,
        timestamp_roots=timestamp_roots,
        log_policy=log_policy,
        progress=progress,
    ) as (root, read):
        origin = pages.Origin()
        with suppress(LedgerError):  # an archive has no git, which is one of its problems
            if checkout := Checkout.around(root, fetching=False):
                origin = pages.Origin(checkout.origin(), checkout.head, checkout.prefix)
        written = folder.write(pages.build(read, title, origin, writing))
        report_folder.warn_if_in_corpus(folder.path, root, read)
        found = read.verification
        runs = len(read.audit.counted_runs())
        return report_folder.Reported(found.result, found.problems, os.path.join(out, "index.html"), runs, written)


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
    """A run that was deleted or spoilt must not look like a slip of the keyboard."""
    found = read.verification
    for problem in found.problems if text else ():
        folder = (problem.path or "").split("/")[4:5]
        if match_runs(text or "", folder) and (problem.path or "").startswith(layout.RECEIPTS):
            error = LedgerError("run.unreadable", f"Run {folder[0]} cannot be shown. {problem.path}: {problem.message}")
            error.exit_code = 1 if found.result == "failed" else 3
            return error
    unknown = no_single_run(reference, [])
    if found.result != "failed":
        return unknown
    error = LedgerError(unknown.code, f"{unknown.message} This ledger FAILS verification: see `ledger verify`.")
    error.exit_code = 1
    return error


def find_finding(run: RunView, reference: str) -> str:
    id = finding_id(reference.strip())
    ids = list(dict.fromkeys(finding.id for receipt in run.receipts for finding in receipt.findings))
    if id not in ids:
        held = f"It has {ids[0]}{f' to {ids[-1]}' if len(ids) > 1 else ''}." if ids else "It has no findings."
        raise UsageError("finding.unknown", f'Run {run.id} has no finding "{reference}". {held}')
    return id
