"""`ledger retest`: running a demonstrated case's command on the newest frozen code."""

from dataclasses import dataclass

from ledger.cases import rows, triage
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.model import Occurrence
from ledger.cases.rows import CaseRow
from ledger.core.errors import UsageError
from ledger.core.format.prior import Unavailable
from ledger.core.format.records import Receipt, ancestry
from ledger.core.protocols.trials import paths
from ledger.core.protocols.trials.plan import Mismatch
from ledger.core.protocols.trials.retest import Retest
from ledger.core.protocols.versions import NEWEST_TRIAL
from ledger.options import RetestOptions
from ledger.runs import priors, subjects
from ledger.runs.interrupts import Interrupts
from ledger.sandboxes.setup import settings_for
from ledger.store import copies, files
from ledger.store.reading import open_reading
from ledger.store.records import OpenPrior, Signed
from ledger.store.writer import Writer
from ledger.trials.trial import TrialResult, TrialRun, open_start


@dataclass(frozen=True)
class Retested(TrialResult):
    """`case` is the case as it stands after the retest, and `finding` the one whose test ran, as RUN:ID."""

    case: CaseRow | None = None
    finding: str | None = None


def retest(writer: Writer, case: str, options: RetestOptions) -> Retested:
    with open_reading(writer.repo.home) as (_, reading):
        found = triage.find(book := Casebook.of_ledger(reading), case)
        demonstration, finding = _demonstration(writer, found, triage.occurrence(book, case) if ":" in case else None)
    result = _run(writer, demonstration, options)
    with open_reading(writer.repo.home) as (_, reading):
        return Retested(**vars(result), case=rows.row(Casebook.of_ledger(reading).find(found.id)), finding=finding)


def _run(writer: Writer, demonstration: Signed[Receipt], options: RetestOptions) -> TrialResult:
    repo = writer.repo
    shown = subjects.trial_of(writer.store, demonstration)
    report = shown.receipt.trial
    assert report is not None
    prior = _newest(writer, shown.prior)
    if shown.prior.sealed and not prior.sealed and not (repo.root / shown.opening).exists():
        message = "That trial is sealed, and a retest of open code would publish its command. Reveal it first."
        raise UsageError("prior.sealed", message)
    code = copies.of_prior(repo, prior, options.corpus)
    trial = Retest(NEWEST_TRIAL, shown.trial, report.tests.fixed if report.tests else [], prior.frozen)
    try:
        _ = trial.steps
    except (Mismatch, Unavailable) as error:
        raise UsageError("retest.unusable", f"The command cannot be run on the newest code. {error}") from None
    # The newest prior knows best which tools its code needs.
    tooled = prior.frozen if prior.frozen.settings.verification else shown.prior.frozen
    fitted = settings_for(
        options,
        repo.code.root,
        tooled.settings,
        own=True,
        key=writer.key,
        checkout=code.checkout,
        files=paths.files(prior.frozen),
    )
    copy = code.load()
    with Interrupts(redeliver=writer.pass_signals) as interrupts, files.disk_errors():
        attempt = open_start(writer, prior, shown.subject, trial, options, retest=shown.signed.sha256)
        return TrialRun(attempt, trial, options.sandbox, fitted).run(copy, interrupts)


def _demonstration(writer: Writer, case: CaseView, named: Occurrence | None) -> tuple[Signed[Receipt], str]:
    """Return the receipt of the trial whose test is to run, and its finding. The tuple is the order of preference."""
    stood = case.evidence.trial if case.evidence.word == "withstood" else None
    found = [
        (
            bool(stood and stood.run == run.id),
            bool(named and named.id == item.id),
            bool(report.tests and report.tests.fixed),
            report.frozen,
            max((it.created for it in receipt.approvals), default=""),
            run.entry.created,
            receipt.entry.path,
            f"{item.run}:{item.finding}",
        )
        for item in case.occurrences
        for run in case.book.finding(item).trials
        for receipt in run.receipts
        if receipt.basis in ("recomputed", "sealed") and (report := receipt.record.trial)
        if report.result == "demonstrated"
    ]
    *_, path, finding = max(found, default=("", ""))
    if not path or (signed := writer.store.record(path, Receipt)) is None:
        message = "No trial has demonstrated this case, so no command is known to show it. Run `ledger trial` first."
        raise UsageError("retest.not_demonstrated", message)
    return signed, finding


def _newest(writer: Writer, tried: OpenPrior) -> OpenPrior:
    name = tried.whole.name
    newest = priors.open_for_run(writer, name)
    before = {item.sha256: item.record.predecessors for item in priors.versions(writer, name)}
    follows = tried.signed.sha256 in ancestry([newest.signed.sha256], lambda id: before.get(id, ()))
    # A pull request's prior has no successors. Code from before it would pass for want of the fault.
    if not follows and not (tried.whole.base and newest.whole.created > tried.whole.created):
        message = f"No version of {name} was frozen after the one that was tried. Freeze the code, then retest."
        raise UsageError("retest.unusable", message)
    return newest
