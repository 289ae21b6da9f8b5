"""A correction follows one rejected run of the same prior and agent, no more often than the prior allows."""

from collections import Counter
from collections.abc import Iterator

from ledger.core.format.records import Prior, Start
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Run
from ledger.core.verifier.problems import Found, failed


def check(audit: Audit) -> Iterator[Found]:
    corrections = [run for run in audit.counted_runs() if run.corrects]
    followers = Counter(run.corrects for run in corrections)
    for run in corrections:
        if followers[run.corrects] > 1:
            yield failed(run.start, "run.correction", "Another run corrects the same run.")
        elif objection := _objection(audit, run):
            yield failed(run.start, "run.correction", objection)


def _objection(audit: Audit, run: Run) -> str | None:
    start = audit.record(run.start, Start)
    assert start.corrects
    if start.corrects.receipt not in start.parents:
        return "The receipt that it corrects is not among its parents."
    if start.corrects.receipt not in audit.entries:
        return None  # reported as a missing parent
    before = audit.runs.get(start.corrects.run)
    closing = (
        next((it for it in before.receipts if it.entry.sha256 == start.corrects.receipt), None) if before else None
    )
    if before is None or closing is None or closing.outcome != "rejected":
        return "What it corrects is not the receipt of a rejected run."
    if (run.kind, run.prior) != ("judgment", before.prior):
        return "It is not a run of the same prior as the run that it corrects."
    if "sealed" not in (run.start.seal, before.start.seal) and start.agent != audit.record(before.start, Start).agent:
        return "Its agent is not that of the run that it corrects."
    prior = audit.entries[run.prior].kept if run.prior in audit.entries else None
    if isinstance(prior, Prior) and prior.settings:
        earlier: Run | None = run
        for _ in range(prior.settings.limits.corrections):
            earlier = audit.runs.get(earlier.corrects or "") if earlier else None
        if earlier and earlier.corrects:
            return "Its prior does not allow so many corrections."
    return None
