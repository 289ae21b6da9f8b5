"""The trials, challenges and reviews of a claim's findings, and what they come to."""

from collections.abc import Iterable

from ledger.core.protocols.evidence import Answered, Tried, Weighed, weigh
from ledger.store.reading import RecordedFinding, RunView


def of(findings: Iterable[RecordedFinding]) -> Weighed:
    findings = list(findings)
    trials = [it for finding in findings for run in finding.trials for it in _tried(run)]
    challenges = [it for finding in findings for run in finding.challenges for it in _answered(run)]
    reviews = [(it.entry.sha256, it.review) for finding in findings for it in finding.reviews if it.counts]
    if len(findings) > 1:
        trials.sort(key=lambda it: it.created)
        challenges.sort(key=lambda it: it.created)
    return weigh(trials, challenges, reviews)


def _tried(run: RunView) -> list[Tried]:
    """A trial speaks for a claim only if anyone can derive its result."""
    plan = run.start.trial
    return [
        Tried(run.id, run.entry.created, it.entry.sha256, plan, report)
        for it in run.receipts
        if it.basis == "recomputed" and len(run.receipts) == 1
        if (report := it.record.trial) and plan and not plan.retest
    ]


def _answered(run: RunView) -> list[Answered]:
    """A dispute counts even if it is sealed or withheld, and agreement only if it was recomputed."""
    found, plan = [], run.start.challenge
    assert plan is not None
    for receipt in run.receipts:
        report = receipt.record.challenge
        counts = report and (report.result == "disputed" or receipt.basis == "recomputed")
        found.append(Answered(run.id, receipt.entry.created, receipt.entry.sha256, plan, report if counts else None))
    return found or [Answered(run.id, run.entry.created, None, plan, None)]
