"""The flat fields that several exports share. `docs/exports.md` lists these fields, and they only ever grow."""

from collections import Counter
from typing import Any

from ledger.core import gaps
from ledger.core.format import sshsig
from ledger.core.format.receipt import Gap
from ledger.query import rows
from ledger.query.model import FindingView, PriorView, ReceiptView, RunView
from ledger.query.selection import Selection

_OF_AN_OPEN_RUN = [Gap(code="no_result", text="Anything about the code. The run has no receipt.")]


def verification(selection: Selection) -> dict[str, Any]:
    """The verifier's result. It is of the whole ledger, so the counts show what a selection leaves out."""
    found = selection.reading.verification
    return {
        "result": found.result,
        "ledger": found.ledger,
        "heads": found.heads,
        "runs": found.runs,
        "exported_runs": len(selection.ids),
        "problems": dict(Counter(problem.code for problem in found.problems)),
        "not_established": [{"code": gap.code, "text": gap.text} for gap in found.not_established],
    }


def closings(run: RunView) -> list[ReceiptView | None]:
    """The receipts that stand, or None for an open run, which must be shown too."""
    return [*run.receipts] or [None]


def basis(run: RunView, receipt: ReceiptView | None) -> str:
    return receipt.basis if receipt else "invalid" if run.invalid else "unchecked"


def run_gaps(receipt: ReceiptView | None) -> list[Gap]:
    """What is not established of a run as a whole."""
    if receipt is None:
        return _OF_AN_OPEN_RUN
    found = receipt.gaps_by_finding[None]
    # A receipt that could not be recomputed may name nothing that holds of the run.
    return found or [Gap(code="completeness", text=gaps.TEXT["completeness"])]


def of_code(prior: PriorView | None) -> dict[str, Any]:
    source = prior.source if prior else None
    return {
        "code_origin": source.origin if source else None,
        "code_commit": prior.code_commit if prior else None,
        "code_differs": source.differs if source else None,
    }


def of_run(run: RunView, receipt: ReceiptView | None) -> dict[str, Any]:
    record = receipt.record if receipt else None
    failure = record.failure if record else None
    sealed = receipt.sealed if receipt else run.sealed
    plan = None if sealed else run.start.agent
    entry = receipt.entry if receipt else run.entry
    return {
        "run": run.id,
        "outcome": receipt.outcome if receipt and not run.invalid else run.outcome,
        "recorded_outcome": receipt.outcome if receipt else None,
        "set_aside": [item.entry.path for item in run.set_aside],
        "basis": basis(run, receipt),
        "problems": list(dict.fromkeys(problem.code for problem in run.problems)),
        "sealed": sealed,
        "prior": run.prior.name if run.prior else None,
        "prior_sha256": run.prior_sha256,
        "started": run.entry.created,
        "signer": sshsig.fingerprint(entry.signer),
        "agent": plan.spec.kind if plan else None,
        "model": run.model,
        "corrects": run.corrects,
        **of_code(run.prior),
        "lost_reviews": [item.path for item in run.lost_reviews],
        "receipt": receipt.entry.path if receipt else None,
        "receipt_sha256": receipt.entry.sha256 if receipt else None,
        "failure_code": failure.code if failure else None,
        "failure_party": failure.party if failure else None,
        "failure_message": failure.message if failure and not sealed else None,
        "violations": [item.code for item in record.violations if item.finding is None] if record else [],
        "not_established": [gap.code for gap in run_gaps(receipt)],
    }


def trial_results(finding: FindingView) -> list[str]:
    """One word a trial: its result, else its outcome, or `invalid` or `unchecked` if that was not recomputed."""
    return [trial_result(trial, receipt) for trial in finding.trials for receipt in closings(trial)]


def trial_result(trial: RunView, receipt: ReceiptView | None) -> str:
    if trial.invalid or receipt is None:
        return "invalid" if trial.invalid else "open"
    if receipt.record.trial is None:
        return receipt.outcome
    return receipt.record.trial.result if receipt.basis in ("recomputed", "attested") else "unchecked"


def of_finding(finding: FindingView) -> dict[str, Any]:
    claim = finding.claim
    return {
        "finding": finding.id,
        "admitted": finding.state == "admitted",
        "violations": [item.code for item in finding.record.violations],
        "not_established": [gap.code for gap in finding.gaps],
        "path": finding.path or claim.path or None,
        "repository_path": finding.repository_path,
        "line": finding.line,
        "condition": claim.condition or None,
        "novelty": claim.novelty or None,
        "known_condition_id": claim.known_condition_id or None,
        "exact_bytes": claim.quote or None,
        "why_it_matters": claim.why_it_matters or None,
        "evidence": claim.evidence,
        "confidence_basis": claim.confidence_basis or None,
        "agent_not_established": claim.not_established,
        "repair": claim.repair.after if claim.repair else None,
        "extra": claim.extra,
        "trials": trial_results(finding),
        "probes": finding.probes,
        "reviews": [item.review.verdict for item in finding.reviews if item.counts],
        "uncounted_reviews": [item.review.verdict for item in finding.reviews if not item.counts],
        "elsewhere": list(dict.fromkeys(note for item in rows.elsewhere(finding) for note in item.notes)),
        "overlaps": [item.text for item in finding.overlaps],
        "severity": claim.severity or None,
        "rule": claim.rule or None,
        "case": finding.case.id if finding.case else None,
        "status": finding.case.status if finding.case else None,
        "inherited": finding.inherited.status if finding.inherited else None,
    }
