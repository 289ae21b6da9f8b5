"""Approving the patch of a demonstrated repair, and applying it. `apply` is all that ever writes to the corpus."""

import logging
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ledger import wording
from ledger.cases import evidence
from ledger.cases.casebook import Casebook
from ledger.core.errors import UsageError
from ledger.core.format.base import Record, Result, sha256
from ledger.core.format.prior import Unavailable
from ledger.core.format.records import Approval, Receipt, Start
from ledger.core.format.trial import TrialPlan, TrialReport
from ledger.core.protocols.trials.plan import FileChange, Mismatch
from ledger.core.verify import trials
from ledger.core.verify.entries import Entry
from ledger.options import finding_id
from ledger.runs import subjects
from ledger.store import copies, files, naming
from ledger.store.audit import examine
from ledger.store.reading import open_reading
from ledger.store.records import OpenPrior, RecordStore, Signed
from ledger.store.repository import Repository
from ledger.store.secrets.credentials import Credentials
from ledger.store.writer import Writer

R = TypeVar("R", bound=Record)

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Approved(Result):
    """`sha256` and `path` are the approval's. `commit` is None if the patch had been approved already."""

    sha256: str
    path: str
    commit: str | None
    trial: str
    patch_sha256: str
    patch: str


@dataclass(frozen=True)
class Applied(Result):
    """`files` are those that were written, from the corpus folder, and `file` is the first."""

    file: str
    trial: str
    approval: str
    patch_sha256: str
    files: list[str]


@dataclass(frozen=True)
class _Proposal:
    trial: str
    receipt: str
    prior: OpenPrior
    changes: Mapping[str, FileChange]
    patch: bytes
    approval: Entry | None


def approve(writer: Writer, run: str, finding: str | None) -> Approved:
    with writer.recording():
        proposal = _find(writer.repo, run, finding)
        shown = proposal.trial, sha256(proposal.patch), proposal.patch.decode()
        if earlier := proposal.approval:
            return Approved(earlier.sha256, earlier.path, None, *shown)
        new = writer.sign(Approval, sealed=proposal.prior.sealed, subject=proposal.receipt, patch_sha256=shown[1])
        return Approved(
            new.sha256, new.path, writer.record(f"Approve the patch of trial {proposal.trial}", new), *shown
        )


def apply(repo: Repository, run: str, finding: str | None, corpus: Path | None) -> Applied:
    """It needs no key: the approval is the authority."""
    proposal = _find(repo, run, finding)
    if proposal.approval is None:
        message = f"This patch is not approved. Read it, then run `ledger approve {proposal.trial}`."
        raise UsageError("proposal.not_approved", message)
    if (folder := copies.folder_of(repo, proposal.prior, corpus)) is None:
        raise UsageError("corpus.unavailable", "The prior does not say where its corpus lies. Give --corpus.")
    targets = {}
    for path, change in proposal.changes.items():
        target, file = folder / path, proposal.prior.frozen.files[path]
        current = files.read_or_none(target) if os.path.realpath(target) == str(target) else None
        if current and file.masked and file.presented(current):
            change = FileChange(current, Credentials.of([(file, current)]).restore(change.after))
        targets[target] = change
        if current != change.before:
            why = (
                "already holds this repair"
                if current == change.after
                else "is missing, or lies behind a link"
                if current is None
                else "has changed since it was frozen. Put it back, or freeze and run again"
            )
            raise UsageError("proposal.target_changed", f"Nothing was written: {target} {why}.")
    with files.disk_errors():
        _write_all(targets)
    written = list(proposal.changes)
    return Applied(written[0], proposal.trial, proposal.approval.sha256, sha256(proposal.patch), written)


def _write_all(targets: Mapping[Path, FileChange]) -> None:
    """Write both versions of every file beside it first. What is left are renames, which can be undone."""
    with ExitStack() as cleanup:
        staged = {target: [_beside(target, data, cleanup) for data in change] for target, change in targets.items()}
        with ExitStack() as undo:
            for target, (before, after) in staged.items():
                os.replace(after, target)
                undo.callback(os.replace, before, target)
            undo.pop_all()


def _beside(target: Path, data: bytes, cleanup: ExitStack) -> Path:
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=".ledger-")
    os.close(handle)
    cleanup.callback(Path(name).unlink, missing_ok=True)
    files.write(Path(name), data, sync=True)
    shutil.copymode(target, name)
    return Path(name)


def _find(repo: Repository, reference: str, finding: str | None) -> _Proposal:
    """Take a case, a run or a trial. Of several demonstrations, prefer the last approved, a frozen, and the newest."""
    store = RecordStore(repo.root)
    if reference.startswith("C-") and finding is None:
        with open_reading(repo.home) as (_, reading):
            claimed = Casebook.of_ledger(reading).find(reference).claimed
            reference, finding = claimed.run, claimed.finding
    named = store.find_run(reference).record
    audit = examine(store.root)
    judged = named.trial.run if named.trial else named.run
    related = [
        (plan, run, closing)
        for run in audit.counted_runs()
        if run.kind == "trial"
        and (plan := audit.record(run.start, Start).trial)
        and plan.run == judged
        and not plan.retest
        for closing in run.closings
    ]
    chosen = [
        (plan, run, closing)
        for plan, run, closing in related
        if named.run in (judged, run.id) and (finding is None or plan.finding == finding_id(finding))
    ]
    shown = [item for item in chosen if item[2].trial_result == "demonstrated"]
    if not shown:
        results = ", ".join(dict.fromkeys(item[2].trial_result or item[2].outcome for item in chosen))
        so_far = f"Its trials ended: {results}." if results else f"Run `ledger trial {judged}` first."
        raise UsageError("proposal.none", f"Only a demonstrated repair is proposed, and there is none. {so_far}")
    if len(ids := sorted({plan.finding for plan, _, _ in shown})) > 1:
        raise UsageError("proposal.ambiguous", f"{', '.join(ids)} each have a proposal. Name one.")
    approvals = {approval.subject: entry for entry, approval in audit.kept(Approval)}
    approved = {subject: entry.created for subject, entry in approvals.items()}
    shown.sort(key=lambda it: (approved.get(it[2].entry.sha256, ""), it[0].frozen, it[1].start.created, it[1].id))
    plan, run, closing = shown[-1]
    approval = approvals.get(closing.entry.sha256)
    problems = [*audit.problems_of(run), *(audit.problems_of(audit.runs[judged]) if judged in audit.runs else [])]
    for problem in [*problems, *(audit.problems.of(approval) if approval else [])]:
        if problem.code != "evidence.sealed":  # the operator holds the openings, and they are checked below
            raise _unsound(f"{problem.path}: {problem.message}")
    opened = subjects.trial_of(store, _signed(store, closing.entry, Receipt))
    receipt, report = opened.receipt, opened.receipt.trial
    try:
        patch = opened.trial.patch()
        follows = report and trials.follows(opened.trial, receipt, report, opened.evidence)
    except Unavailable as error:
        raise _unsound(f"The frozen bytes of {error.args[0]} are missing.") from None
    except Mismatch as error:
        raise _unsound(str(error)) from None
    signed = [store.whole(_signed(store, approval, Approval)).patch_sha256] if approval else []
    if not report or not follows or {report.patch_sha256, *signed} != {sha256(patch)}:
        raise _unsound("Its patch or its result does not follow from its evidence.")
    repair = plan.finding, plan.challenge
    others = {closing.trial_result for it, _, closing in related if (it.finding, it.challenge) == repair}
    _warn(repo, plan, report, others)
    return _Proposal(run.id, closing.entry.sha256, opened.prior, opened.trial.changes, patch, approval)


def _signed(store: RecordStore, entry: Entry, model: type[R]) -> Signed[R]:
    item: Signed[R] | None = store.record(entry.path, model)
    if item is None or item.sha256 != entry.sha256:
        raise _unsound(f"{entry.path} changed while it was being read.")
    return item


def _unsound(why: str) -> UsageError:
    return UsageError("proposal.unsound", f"This proposal does not verify. {why} See `ledger verify`.")


def _warn(repo: Repository, plan: TrialPlan, report: TrialReport, results: set[str | None]) -> None:
    if not plan.frozen:
        log.warning("The repair was demonstrated by a reproducer, which was not frozen.")
    if report.suite not in (None, "passed"):
        log.warning(wording.SUITE_TEXT[report.suite])
    for result in sorted({"breaks", "not_fixed"} & results):
        log.warning("Another trial of this repair ended %s.", result)
    with open_reading(repo.home) as (_, reading):
        findings = (it.finding(plan.finding) for it in naming.find_run(reading, plan.run).receipts)
        for by, record in dict.fromkeys((it.by, it.record) for it in evidence.of(findings).disputes):
            log.warning("A %s disputes this finding. See `ledger show %s`.", by, plan.run if by == "review" else record)
