"""`ledger retest`: running a demonstrated case's command on the newest frozen code."""

from collections.abc import Collection
from dataclasses import dataclass

from ledger.commands import read, triage
from ledger.commands.trial import Request, open_start
from ledger.commands.trial_run import TrialResult, TrialRun
from ledger.core import trials
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Unavailable
from ledger.core.format.graph import ancestry
from ledger.core.format.records import Receipt
from ledger.core.trials.base import Mismatch
from ledger.query import case_rows
from ledger.query.case_rows import CaseRow
from ledger.query.model import FindingView
from ledger.recording import lineage, subjects
from ledger.recording.interrupts import Interrupts
from ledger.recording.writer import Writer
from ledger.storage import copies, files
from ledger.storage.record_store import OpenPrior, Signed


@dataclass(frozen=True)
class Retested(TrialResult):
    """`case` is the case as it stands after the retest."""

    case: CaseRow | None = None


def retest(writer: Writer, case: str, request: Request, *, redeliver: bool) -> Retested:
    with read.reading(writer.place.root) as (_, reading):
        found = triage.find(reading.cases, case)
        demonstration = _demonstration(writer, [reading.cases.finding(item) for item in found.occurrences])
    result = _run(writer, demonstration, request, redeliver)
    with read.reading(writer.place.root) as (_, reading):
        return Retested(**vars(result), case=case_rows.row(reading.cases.find(found.id)))


def _run(writer: Writer, demonstration: Signed[Receipt], request: Request, redeliver: bool) -> TrialResult:
    place = writer.place
    shown = subjects.trial_of(writer.store, demonstration)
    report = shown.receipt.trial
    assert report is not None
    prior = _newest(writer, shown.prior)
    if shown.prior.sealed and not prior.sealed and not (place.root / shown.opening).exists():
        message = "That trial is sealed, and a retest of open code would publish its command. Reveal it first."
        raise UsageError("prior.sealed", message)
    code = copies.of_prior(place, prior, request.corpus)
    trial = trials.retest(shown.trial, report.tests.fixed if report.tests else [], prior.frozen)
    try:
        _ = trial.steps
    except (Mismatch, Unavailable) as error:
        raise UsageError("retest.unusable", f"The command cannot be run on the newest code. {error}") from None
    # The newest prior knows best which tools its code needs.
    tooled = prior.frozen if prior.frozen.settings.verification else shown.prior.frozen
    options = request.setup.options(
        place.code.root, tooled, own=True, key=writer.key, checkout=code.checkout, rules=trial.rules
    )
    copy = code.load()
    with Interrupts(redeliver=redeliver) as interrupts, files.disk_errors():
        attempt = open_start(writer, prior, shown.subject, trial, request, retest=shown.signed.sha256)
        return TrialRun(attempt, trial, request.setup.sandbox, options).run(copy, interrupts)


def _demonstration(writer: Writer, occurrences: Collection[FindingView]) -> Signed[Receipt]:
    """Prefer a trial that named its tests, then a frozen command, then the latest."""
    found = [
        (bool(report.tests and report.tests.fixed), report.frozen, run.id, receipt.entry.path)
        for finding in occurrences
        for run in finding.trials
        for receipt in run.receipts
        if receipt.basis in ("recomputed", "sealed") and (report := receipt.record.trial)
        if report.result == "demonstrated"
    ]
    if not found or (item := writer.store.record(max(found)[-1], Receipt)) is None:
        message = "No trial has demonstrated this case, so no command is known to show it. Run `ledger trial` first."
        raise UsageError("retest.not_demonstrated", message)
    return item


def _newest(writer: Writer, tried: OpenPrior) -> OpenPrior:
    name = tried.whole.name
    newest = lineage.open_for_run(writer, name)
    before = {item.sha256: item.record.predecessors for item in lineage.versions(writer, name)}
    follows = tried.signed.sha256 in ancestry([newest.signed.sha256], lambda id: before.get(id, ()))
    # A pull request's prior has no successors. Code from before it would pass for want of the fault.
    if not follows and not (tried.whole.base and newest.whole.created > tried.whole.created):
        message = f"No version of {name} was frozen after the one that was tried. Freeze the code, then retest."
        raise UsageError("retest.unusable", message)
    return newest
