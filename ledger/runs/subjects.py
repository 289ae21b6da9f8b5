"""Finding the receipt and the finding that a trial or a review is about."""

from dataclasses import dataclass
from functools import partial

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Receipt
from ledger.core.protocols.challenge.answer import amended
from ledger.core.protocols.conclusion import with_results
from ledger.core.protocols.trials import examination
from ledger.core.protocols.trials.plan import Trial, attachment_name
from ledger.core.verify.trials import EvidenceReader
from ledger.store import naming
from ledger.store.records import OpenPrior, RecordStore, Signed, whole_receipt
from ledger.store.writer import Writer


def receipt_of(writer: Writer, reference: str) -> Signed[Receipt]:
    """Return the one receipt that stands for an agent's run."""
    start = writer.store.find_run(reference).record
    if plan := start.trial or start.challenge:
        raise UsageError("run.is_trial", f"{start.run} is a {start.kind}. Name the run that it is about: {plan.run}.")
    found = [item for item in writer.store.receipts(start.run) if writer.accepted(item)]
    found = [item for item in found if item.record.outcome != "abandoned"] or found[:1]
    if not found:
        raise UsageError("run.open", f"Run {start.run} has no receipt that counts. See `ledger show {start.run}`.")
    if len(found) > 1:
        raise UsageError("run.conflict", f"Run {start.run} has several receipts, so its findings are in doubt.")
    return found[0]


def listed(item: Signed[Receipt]) -> Receipt:
    """Return a receipt with the ids of its findings, which even a sealed one gives."""
    return with_results(item.record, None, None, None)


@dataclass(frozen=True)
class RecordedTrial:
    """A recorded trial, opened. `signed` is its receipt as published, and `subject` the receipt that it tried."""

    signed: Signed[Receipt]
    receipt: Receipt
    subject: Signed[Receipt]
    prior: OpenPrior
    trial: Trial
    evidence: EvidenceReader

    @property
    def opening(self) -> str:
        """Where its opening lies once it is revealed."""
        return layout.beside(self.signed.path, layout.OPENING)


def trial_of(store: RecordStore, item: Signed[Receipt]) -> RecordedTrial:
    """Open the trial that a receipt closes, with the operator's sealed material where it is needed."""
    receipt, begun = store.whole(item), store.find_run(item.record.run)
    start = store.whole(begun)
    plan = start.trial
    assert plan is not None
    prior = store.open_prior(store.find_prior(start.prior_sha256))
    subject = next((it for it in store.receipts(plan.run) if it.sha256 == plan.subject), None)
    if subject is None:
        raise UsageError("evidence.missing", f"The receipt of run {plan.run} is missing. Run `ledger recover`.")
    listed = enumerate(plan.reproducer.files if plan.reproducer else [], 1)
    attached = {file.name: store.evidence(begun.path, start, attachment_name(number)) for number, file in listed}
    finding = finding_of(whole_receipt(store, subject), plan.finding)
    if plan.challenge:
        written = store.receipts(store.find_run(plan.challenge).record.run)
        finding = amended(finding, store.whole(next(it for it in written if it.sha256 == plan.challenge)))
    trial = examination.trial(plan.rules, prior.frozen, finding, plan.reproducer, attached, plan.suite)
    return RecordedTrial(item, receipt, subject, prior, trial, partial(store.evidence, item.path, receipt))


def finding_of(receipt: Receipt, text: str) -> Finding:
    findings = {finding.id: finding for finding in receipt.findings}
    return findings[naming.finding_among(receipt.run, list(findings), text)]
