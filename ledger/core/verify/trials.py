"""Each trial's result follows from its recorded exits, and each approval signs a patch that was demonstrated."""

from collections.abc import Callable, Iterator
from functools import partial

from ledger.core.format import layout
from ledger.core.format.prior import Unavailable
from ledger.core.format.receipt import outcome_of
from ledger.core.format.records import Approval, Prior, Receipt, Start, ancestry
from ledger.core.format.trial import PATCH, TrialPlan, TrialReport
from ledger.core.protocols import gaps
from ledger.core.protocols.challenge.answer import amended
from ledger.core.protocols.trials import examination
from ledger.core.protocols.trials.plan import Mismatch, Trial, attachment_name, exits_of
from ledger.core.protocols.trials.retest import Retest
from ledger.core.protocols.trials.tasks import Exit
from ledger.core.protocols.versions import OLDEST_IN_FORMAT, TRIALS
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, RunEntry, RunReceipt
from ledger.core.verify.problems import Found, failed, unchecked

# Returns the bytes of the receipt's evidence of that name, or None if they are not at hand.
EvidenceReader = Callable[[str], bytes | None]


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


def open_trial(audit: Audit, run: RunEntry) -> Trial | None:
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
    if plan.rules not in TRIALS:
        raise UnknownRules("Its trial rules are unknown to this version. Upgrade evidence-ledger.")
    if start.format >= 3 and plan.rules < OLDEST_IN_FORMAT[start.format].trial:
        raise Mismatch("Its trial rules are not of the version that its release recorded, but of an older one.")
    if plan.challenge and not plan.retest:
        if (written := _written_by(audit, plan)) is None:
            return None
        finding = amended(finding, written)
    repeated = _repeated(audit, plan)
    # Only a receipt that was recomputed is known to hold well-formed claims.
    judged = audit.runs[plan.run].receipts if plan.run in audit.runs else ()
    sound = entry.counted and any(closing.entry == entry and closing.recomputed for closing in judged)
    if not sound or run.start.seal == "sealed" or (frozen := audit.frozen(run.prior)) is None:
        return None
    if plan.retest:
        if repeated is None:
            return None
        if not TRIALS[plan.rules].retests:
            raise Mismatch("Its version of the trial protocol has no retests.")
        trial: Trial = Retest(plan.rules, *repeated, frozen)
    elif (attached := _attached(audit, run.start, start, plan)) is None:
        return None
    elif start.format < 3 and plan.rules != frozen.rules:  # those formats tied the two
        raise Mismatch("Its trial rules are not of the version that its prior froze.")
    else:
        trial = examination.trial(plan.rules, frozen, finding, plan.reproducer, attached, plan.suite)
    try:
        expected = trial.copies, trial.reproducer, trial.reproducer is None
        if (plan.copies, plan.reproducer, plan.frozen) != expected:
            raise Mismatch("Its copies or its `frozen` mark are not what the finding and the prior give.")
        _ = trial.steps  # refuses a reproducer that may not be used
    except Unavailable:
        return None
    return trial


def _written_by(audit: Audit, plan: TrialPlan) -> Receipt | None:
    """Return the challenge that wrote the trial's repair and reproducer, if it was recomputed."""
    if (entry := audit.entries.get(plan.challenge or "")) is None or entry.type == "unknown" or entry.seal == "sealed":
        return None
    receipt = audit.record(entry, Receipt) if entry.type == "Receipt" else None
    run = audit.runs.get(receipt.run) if receipt else None
    about = audit.record(run.start, Start).challenge if run else None
    if not (receipt and run and about and receipt.challenge and receipt.challenge.reproducer):
        raise Mismatch("What it names as its challenge wrote no reproducer.")
    if (about.subject, about.finding) != (plan.subject, plan.finding):
        raise Mismatch("Its reproducer was written for another finding.")
    return receipt if any(it.entry == entry and it.recomputed for it in run.receipts) else None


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


def _check_trial(audit: Audit, run: RunEntry) -> Iterator[Found | Entry]:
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


def _recompute(audit: Audit, closing: RunReceipt, plan: TrialPlan, trial: Trial | None) -> bool:
    receipt = audit.record(closing.entry, Receipt)
    report, failure = receipt.trial, receipt.failure
    outcome = outcome_of(failure) if failure else "tried"
    if (receipt.outcome, report is None, receipt.execution.stopped) != (outcome, bool(failure), bool(failure)):
        raise Mismatch("A trial ends either `tried`, with a result, or in a failure that its signer attests.")
    if receipt.findings or receipt.violations or receipt.unwrapped or receipt.response_sha256 or receipt.runtime:
        raise Mismatch("A trial's receipt holds no answer and no findings.")
    if report and _identity(report) != (plan.run, plan.finding, plan.frozen, plan.sandbox):
        raise Mismatch("It names another finding, command or sandbox than its start does.")
    if trial is None or closing.entry.seal == "sealed":
        return False
    if report and not follows(trial, receipt, report, partial(audit.evidence, closing.entry, receipt)):
        return False
    expected = trial.gaps(report) if report else gaps.OF_FAILED_TRIAL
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


def follows(trial: Trial, receipt: Receipt, report: TrialReport, evidence: EvidenceReader) -> bool:
    """Return False if evidence is not at hand, and raise `Mismatch` if the report does not follow from it."""
    if len(report.steps) > len(trial.steps) or (len(report.steps) < len(trial.steps) and not trial.protocol.examines):
        raise Mismatch("Its steps are not those that the finding and the prior call for.")
    if report.isolation.overstated:
        raise Mismatch("It claims isolation that its sandbox cannot give.")
    bound = {item.name: item.sha256 for item in receipt.evidence}
    if report.isolation.sandbox == "trueforge" and trial.steps and layout.TRACE not in bound:
        raise Mismatch("It does not keep the relay's events.")
    if any(name not in (None, *bound) for step in report.steps for name in (step.output, step.tests)):
        raise Mismatch("It does not keep the output that it names.")
    if (exits := _recorded_exits(trial, receipt, report, evidence)) is None:
        return False
    found = trial.report(report.run, exits, report.isolation)
    if wrong := [name for name in TrialReport.model_fields if getattr(found, name) != getattr(report, name)]:
        raise Mismatch(f"Recomputed from the exits, the result is {found.result}; these differ: {', '.join(wrong)}.")
    if bound.get(PATCH) != found.patch_sha256:
        raise Mismatch("Its evidence is not the patch that it names.")
    return True


def _relayed_exits(trial: Trial, receipt: Receipt, evidence: EvidenceReader) -> list[Exit] | None:
    """Read the exits from the relay's events, or return None if those are not at hand."""
    from ledger.core.protocols.trials import relay

    if not trial.steps:
        return []
    if (trace := evidence(layout.TRACE)) is None:
        return None
    files = {path: (file.sha256, file.executable) for path, file in trial.files.items()}
    try:
        session, exits = relay.read(trial.version, trace, files, [step.task for step in trial.steps])
    except relay.RelayError as error:
        raise Mismatch(f"Its events give no result. {error}") from None
    if [item.id for item in receipt.sessions if item.role == "relay"] != [session]:
        raise Mismatch("Its relay session is not the one that its events show.")
    return exits


def _recorded_exits(trial: Trial, receipt: Receipt, report: TrialReport, evidence: EvidenceReader) -> list[Exit] | None:
    if not trial.protocol.reads_output:
        if report.isolation.sandbox == "trueforge":
            return _relayed_exits(trial, receipt, evidence)
        # Only whether there was output matters to the report.
        return [Exit(step.ended, step.exit_code, b"." if step.output else b"") for step in report.steps]
    found = exits_of(report.steps, evidence)
    if found is not None and report.isolation.sandbox == "trueforge":
        if (relayed := _relayed_exits(trial, receipt, evidence)) is None:
            return None
        by_name = {step.task.name: end for step, end in zip(trial.steps, relayed, strict=False)}
        shown = [end for _, end in trial.conduct(lambda step: by_name[step.task.name])]
        if list(map(_gist, shown)) != list(map(_gist, found)):
            raise Mismatch("Its exits or its tests are not those that the relay's events show.")
    return found


def _gist(end: Exit) -> object:
    """Leave out the text, which is masked in other ways in the events."""
    statuses = None if end.tests is None else [line.partition(b" ")[0] for line in end.tests.split(b"\n")]
    return end.ended, end.code, end.in_setup, statuses, end.notes
