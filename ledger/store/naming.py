"""The one way to name a run, and a finding of it."""

from __future__ import annotations

from ledger.core.errors import CheckFailed, LedgerError, UsageError
from ledger.core.format import layout
from ledger.options import finding_id
from ledger.store.reading import Reading, RunView, not_found
from ledger.wording import short


def find_run(read: Reading, reference: str) -> RunView:
    """Take a run's id, the start of it or of its last part, the hash or path of one of its records, or `latest`."""
    text = reference.strip().lower()
    if text == "latest":
        if (latest := next(read.runs(newest_first=True), None)) is None:
            raise _no_run(read, reference, None)
        return latest
    if inside := layout.RUN_ID.search(text):
        text = inside[0]
    ids = _matching(text, list(read.kinds)) or _matching(text, list(read.audit.runs))
    if not ids and len(text) >= 8:
        for run in read.audit.runs.values():
            if any(entry.sha256.startswith(text) for entry in (run.start, *(it.entry for it in run.receipts))):
                ids.append(run.id)
    if len(ids) > 1:
        raise _no_single_run(reference, ids)
    if ids and (found := read.run(ids[0])):
        return found
    raise _no_run(read, reference, ids[0] if ids else text)


def _no_run(read: Reading, reference: str, text: str | None) -> LedgerError:
    found = read.verification
    for problem in found.problems if text else ():
        folder = (problem.path or "").split("/")[4:5]
        if _matching(text or "", folder) and (problem.path or "").startswith(layout.RECEIPTS):
            error = CheckFailed if found.result == "failed" else LedgerError
            return error("run.unreadable", f"Run {folder[0]} cannot be shown. {problem.path}: {problem.message}")
    return not_found(_no_single_run(reference, []), found.result)


def find_finding(run: RunView, reference: str) -> str:
    return finding_among(run.id, [it.id for receipt in run.receipts for it in receipt.record.findings], reference)


def finding_among(run: str, ids: list[str], reference: str) -> str:
    if (id := finding_id(reference)) not in ids:
        held = f"It has {ids[0]}{f' to {ids[-1]}' if ids[-1] != ids[0] else ''}." if ids else "It has no findings."
        raise UsageError("finding.unknown", f'Run {run} has no finding "{reference}". {held}')
    return id


def _matching(reference: str, ids: list[str]) -> list[str]:
    return [id for id in ids if len(reference) >= 4 and (id.startswith(reference) or short(id).startswith(reference))]


def _no_single_run(reference: str, ids: list[str]) -> UsageError:
    if ids:
        return UsageError("run.ambiguous", f'"{reference}" could be any of {", ".join(ids[:5])}. Give more of the id.')
    return UsageError("run.unknown", f'There is no run "{reference}". `ledger log` lists the runs.')
