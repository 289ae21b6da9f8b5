"""Each challenger was told of the very finding that its start names, and of nothing else."""

from collections.abc import Iterator
from functools import partial

from ledger.core.format import strictjson
from ledger.core.format.challenge import CLAIM, Challenged, ChallengePlan
from ledger.core.format.records import Receipt, Start
from ledger.core.protocols.challenge import material
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import RunEntry
from ledger.core.verify.problems import Found, failed


def check(audit: Audit) -> Iterator[Found]:
    for run in audit.counted_runs():
        start = audit.record(run.start, Start) if run.kind == "challenge" else None
        if start and start.challenge and (objection := _objection(audit, run, start, start.challenge)):
            yield failed(run.start, "challenge.mismatch", objection)


def _objection(audit: Audit, run: RunEntry, start: Start, plan: ChallengePlan) -> str | None:
    """What is missing, sealed or unknown is reported as that."""
    if (entry := audit.entries.get(plan.subject)) is None or entry.type == "unknown":
        return None
    subject = audit.record(entry, Receipt) if entry.type == "Receipt" else None
    if not subject or (subject.kind, subject.run, subject.prior_sha256) != ("judgment", plan.run, run.prior):
        return "Its subject is not a receipt of the run and the prior that it names."
    finding = next((item for item in subject.findings if item.id == plan.finding and item.admitted), None)
    if finding is None:
        return f"Its subject has no admitted finding {plan.finding}."
    judged = audit.runs.get(plan.run)
    sound = judged and any(it.entry == entry and it.recomputed for it in judged.receipts) and finding.claim
    if not (judged and sound) or (data := audit.evidence(run.start, start, CLAIM)) is None:
        return None
    try:
        told = Challenged.model_validate(strictjson.loads(data))
    except ValueError:
        return None
    if told != material.challenged(finding, told.trial) or (told.trial is None) != (plan.trial is None):
        return "The claim that its challenger was shown is not that finding's."
    if plan.finder != material.agent_name(audit.record(judged.start, Start), subject.runtime, subject.named_model):
        return "It names another finder than the finding's receipt does."
    if (tried := audit.entries.get(plan.trial or "")) is None or tried.type == "unknown" or tried.seal == "sealed":
        return None
    receipt = audit.record(tried, Receipt) if tried.type == "Receipt" else None
    if not (receipt and receipt.trial) or (receipt.trial.run, receipt.trial.finding) != (plan.run, plan.finding):
        return "What it names as its trial is no trial of that finding."
    shown = material.shown_trial(receipt.trial, partial(audit.evidence, tried, receipt))
    return None if shown in (None, told.trial) else "The trial that its challenger was shown is not the recorded one."
