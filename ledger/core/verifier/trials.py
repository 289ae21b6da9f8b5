"""Each trial's result follows from its recorded exits, and each approval signs a patch that was demonstrated."""

from collections.abc import Iterator
from functools import partial

from ledger.core import gaps, trials
from ledger.core.format import codes
from ledger.core.format.frozen import Unavailable
from ledger.core.format.graph import ancestry
from ledger.core.format.records import Approval, Prior, Receipt, Start
from ledger.core.format.trial import TrialPlan, TrialReport
from ledger.core.trials import recompute
from ledger.core.trials.base import Mismatch, Trial
from ledger.core.trials.v1.planning import attachment_name
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Closing, Entry, Run
from ledger.core.verifier.problems import Found, failed, unchecked


class UnknownRules(ValueError):
    """A trial follows rules of a later version."""


def check(audit: Audit) -> tuple[list[Found], set[str]]:
    """Return the problems, and the hashes of the receipts that were recomputed."""
    problems: list[Found] = []
    recomputed = set()
    for run in audit.counted_runs():
        if run.kind == "trial":
            for result in _check_trial(audit, run):
                if isinstance(result, Found):
                    problems.append(result)
                else:
                    recomputed.add(result.sha256)
    return problems, recomputed


def check_approvals(audit: Audit) -> Iterator[Found]:
    for entry, approval in audit.kept(Approval):
        if objection := _approval_objection(audit, entry, approval):
            yield failed(entry, "approval.mismatch", objection)


def open_trial(audit: Audit, run: Run) -> Trial | None:
    """Return what a trial tried, or None if something is sealed or missing, which is reported elsewhere."""
    start = audit.record(run.start, Start)
    if (plan := start.trial) is None or (entry := audit.entries.get(plan.subject)) is None or entry.type == "unknown":
        return None
    subject = audit.record(entry, Receipt) if entry.type == "Receipt" else None
    if not subject or (subject.kind, subject.run) != ("judgment", plan.run):
        raise Mismatch("Its subject is not a receipt of the run that it names.")
    if subject.prior_sha256 != run.prior and not (plan.retest and _is_later(audit, run.prior, subject.prior_sha256)):
        raise Mismatch("Its prior is not that of its subject, nor, in a retest, a later version of it.")
    finding = next((item for item in subject.findings if item.id == plan.finding and item.admitted), None)
    if finding is None:
        raise Mismatch(f"Its subject has no admitted finding {plan.finding}.")
    if "sealed" not in (entry.seal, run.start.seal) and any(
        session not in start.sessions for session in subject.sessions
    ):
        raise Mismatch("It leaves out a session of the run that it tries.")
    if plan.rules not in trials.VERSIONS:
        raise UnknownRules("Its trial rules are unknown to this version. Upgrade evidence-ledger.")
    repeated = _repeated(audit, plan)
    # Only a receipt that was recomputed is known to hold well-formed claims.
    judged = audit.runs[plan.run].receipts if plan.run in audit.runs else ()
    sound = entry.counted and any(closing.entry == entry and closing.recomputed for closing in judged)
    if not sound or run.start.seal == "sealed" or (frozen := audit.frozen(run.prior)) is None:
        return None
    if plan.retest:
        if repeated is None:
            return None
        trial = trials.retest(*repeated, frozen)
    elif (attached := _attached(audit, run.start, start, plan)) is None:
        return None
    elif plan.rules != frozen.rules:
        raise Mismatch("Its trial rules are not of the version that its prior froze.")
    else:
        trial = trials.of(plan.rules, frozen, finding, plan.reproducer, attached)
    try:
        expected = trial.rules, trial.copies, trial.reproducer, trial.reproducer is None
        if (plan.rules, plan.copies, plan.reproducer, plan.frozen) != expected:
            raise Mismatch("Its copies or its `frozen` mark are not what the finding and the prior give.")
        _ = trial.steps  # refuses a reproducer that may not be used
    except Unavailable:
        return None
    return trial


def _is_later(audit: Audit, id: str, than: str) -> bool:
    """A pull request's prior has no successors, so there the name has to do. What is missing is reported elsewhere."""
    priors = {entry.sha256: prior for entry, prior in audit.kept(Prior)}
    if id not in priors or than not in priors:
        return True
    if priors[than].base:
        return priors[id].name == priors[than].name
    earlier = ancestry([id], lambda it: priors[it].predecessors if it in priors else ())
    return than in earlier or not earlier <= priors.keys()


def _repeated(audit: Audit, plan: TrialPlan) -> tuple[Trial, list[str]] | None:
    """Return the trial that a retest repeats, and the tests that its repair fixed, if that trial is recomputed."""
    if plan.retest is None or (entry := audit.entries.get(plan.retest)) is None or entry.type == "unknown":
        return None
    receipt = audit.record(entry, Receipt) if entry.type == "Receipt" else None
    report = receipt and receipt.trial
    if (
        not receipt
        or not report
        or (report.result, report.run, report.finding) != ("demonstrated", plan.run, plan.finding)
    ):
        raise Mismatch("It does not repeat a trial that demonstrated its finding.")
    run = audit.runs.get(receipt.run)
    if run is None or (earlier := audit.record(run.start, Start).trial) is None or earlier.retest:
        return None
    closing = next((it for it in run.receipts if it.entry == entry and entry.counted), None)
    try:
        trial = open_trial(audit, run)
        if trial is None or closing is None or not _recompute(audit, closing, earlier, trial):
            return None
    except (Mismatch, UnknownRules):  # reported for that trial
        return None
    return trial, report.tests.fixed if report.tests else []


def _attached(audit: Audit, entry: Entry, start: Start, plan: TrialPlan) -> dict[str, bytes] | None:
    bound = {item.name: item.sha256 for item in start.evidence}
    attached = {}
    for number, file in enumerate(plan.reproducer.files if plan.reproducer else [], 1):
        if bound.get(name := attachment_name(number)) != file.sha256:
            raise Mismatch("It does not keep a file of its reproducer.")
        if (data := audit.evidence(entry, start, name)) is None:
            return None
        attached[file.name] = data
    return attached


def _check_trial(audit: Audit, run: Run) -> Iterator[Found | Entry]:
    trial = None
    try:
        trial = open_trial(audit, run)
    except UnknownRules as error:
        yield unchecked(run.start, "record.unknown_format", str(error))
    except Mismatch as error:
        yield failed(run.start, "trial.mismatch", str(error))
        return
    plan, prior = audit.record(run.start, Start).trial, audit.entries.get(run.prior)
    for closing in run.receipts:
        try:
            if plan and closing.entry.counted and _recompute(audit, closing, plan, trial) and prior and prior.counted:
                yield closing.entry
        except Mismatch as error:
            yield failed(closing.entry, "trial.mismatch", str(error))


def _recompute(audit: Audit, closing: Closing, plan: TrialPlan, trial: Trial | None) -> bool:
    receipt = audit.record(closing.entry, Receipt)
    report, failure = receipt.trial, receipt.failure
    outcome = codes.outcome_of(failure) if failure else "tried"
    if (receipt.outcome, report is None, receipt.execution.stopped) != (outcome, bool(failure), bool(failure)):
        raise Mismatch("A trial ends either `tried`, with a result, or in a failure that its signer attests.")
    if receipt.findings or receipt.violations or receipt.unwrapped or receipt.response_sha256 or receipt.runtime:
        raise Mismatch("A trial's receipt holds no answer and no findings.")
    if report and _identity(report) != (plan.run, plan.finding, plan.frozen, plan.sandbox):
        raise Mismatch("It names another finding, command or sandbox than its start does.")
    if trial is None or closing.entry.seal == "sealed":
        return False
    if report and not recompute.follows(trial, receipt, report, partial(audit.evidence, closing.entry, receipt)):
        return False
    expected = [(gap.code, gap.finding) for gap in trial.gaps(report)] if report else gaps.OF_FAILED_TRIAL
    if expected != [(gap.code, gap.finding) for gap in receipt.not_established]:
        raise Mismatch("Its `not_established` is not what its exits give.")
    return True


def _identity(report: TrialReport) -> tuple[str, str, bool, str]:
    return report.run, report.finding, report.frozen, report.isolation.sandbox


def _approval_objection(audit: Audit, entry: Entry, approval: Approval) -> str | None:
    subject = audit.entries.get(approval.subject)
    if subject is None or subject.type == "unknown":
        return None
    report = audit.record(subject, Receipt).trial if subject.type == "Receipt" else None
    if report is None or report.result != "demonstrated":
        return "Its subject is not the receipt of a trial that demonstrated a repair."
    if (entry.seal == "none") != (subject.seal == "none"):
        return "An approval is sealed if and only if its trial is."
    if "sealed" not in (entry.seal, subject.seal) and approval.patch_sha256 != report.patch_sha256:
        return "It signs another patch than the one that its trial proposed."
    return None
