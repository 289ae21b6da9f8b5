"""Each trial's result follows from its recorded exits, and each approval signs a patch that was demonstrated."""

from collections.abc import Iterator

from ledger.core import gaps
from ledger.core.format import codes, layout
from ledger.core.format.frozen import Unavailable
from ledger.core.format.records import Approval, Receipt, Start
from ledger.core.format.trial import PATCH, TrialPlan, TrialReport
from ledger.core.trials.task import Exit
from ledger.core.trials.v1 import planning, results
from ledger.core.trials.v1.planning import Case
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Closing, Entry, Run
from ledger.core.verifier.problems import Found, failed, unchecked


class Mismatch(ValueError):
    """A trial's records contradict what they name."""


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


def open_case(audit: Audit, run: Run) -> Case | None:
    """Return what a trial tried, or None if something is sealed or missing, which is reported elsewhere."""
    start = audit.record(run.start, Start)
    if (plan := start.trial) is None or (entry := audit.entries.get(plan.subject)) is None or entry.type == "unknown":
        return None
    subject = audit.record(entry, Receipt) if entry.type == "Receipt" else None
    if not subject or (subject.kind, subject.run, subject.prior_sha256) != ("judgment", plan.run, run.prior):
        raise Mismatch("Its subject is not a receipt of the run and the prior that it names.")
    finding = next((item for item in subject.findings if item.id == plan.finding and item.admitted), None)
    if finding is None:
        raise Mismatch(f"Its subject has no admitted finding {plan.finding}.")
    if "sealed" not in (entry.seal, run.start.seal) and any(
        session not in start.sessions for session in subject.sessions
    ):
        raise Mismatch("It leaves out a session of the run that it tries.")
    if plan.rules != planning.RULES:
        raise UnknownRules("Its trial rules are unknown to this version. Upgrade evidence-ledger.")
    # Only a receipt that was recomputed is known to hold well-formed claims.
    judged = audit.runs[plan.run].receipts if plan.run in audit.runs else ()
    sound = entry.counted and any(closing.entry == entry and closing.recomputed for closing in judged)
    if not sound or run.start.seal == "sealed" or (frozen := audit.frozen(run.prior)) is None:
        return None
    if (attached := _attached(audit, run.start, start, plan)) is None:
        return None
    case = Case(frozen, finding, plan.reproducer, attached)
    try:
        if (plan.copies, plan.frozen) != (case.copies, plan.reproducer is None):
            raise Mismatch("Its copies or its `frozen` mark are not what the finding and the prior give.")
    except Unavailable:
        return None
    return case


def _attached(audit: Audit, entry: Entry, start: Start, plan: TrialPlan) -> dict[str, bytes] | None:
    bound = {item.name: item.sha256 for item in start.evidence}
    attached = {}
    for number, file in enumerate(plan.reproducer.files if plan.reproducer else [], 1):
        if bound.get(name := planning.attachment_name(number)) != file.sha256:
            raise Mismatch("It does not keep a file of its reproducer.")
        if (data := audit.evidence(entry, start, name)) is None:
            return None
        attached[file.name] = data
    return attached


def _check_trial(audit: Audit, run: Run) -> Iterator[Found | Entry]:
    case = None
    try:
        case = open_case(audit, run)
    except UnknownRules as error:
        yield unchecked(run.start, "record.unknown_format", str(error))
    except Mismatch as error:
        yield failed(run.start, "trial.mismatch", str(error))
        return
    plan, prior = audit.record(run.start, Start).trial, audit.entries.get(run.prior)
    for closing in run.receipts:
        try:
            if plan and closing.entry.counted and _recompute(audit, closing, plan, case) and prior and prior.counted:
                yield closing.entry
        except Mismatch as error:
            yield failed(closing.entry, "trial.mismatch", str(error))


def _recompute(audit: Audit, closing: Closing, plan: TrialPlan, case: Case | None) -> bool:
    receipt = audit.record(closing.entry, Receipt)
    report, failure = receipt.trial, receipt.failure
    outcome = codes.outcome_of(failure) if failure else "tried"
    if (receipt.outcome, report is None, receipt.execution.stopped) != (outcome, bool(failure), bool(failure)):
        raise Mismatch("A trial ends either `tried`, with a result, or in a failure that its signer attests.")
    if receipt.findings or receipt.violations or receipt.unwrapped or receipt.response_sha256 or receipt.runtime:
        raise Mismatch("A trial's receipt holds no answer and no findings.")
    if report and _identity(report) != (plan.run, plan.finding, plan.frozen, plan.sandbox):
        raise Mismatch("It names another finding, command or sandbox than its start does.")
    if case is None or closing.entry.seal == "sealed":
        return False
    if report and not _follows(audit, closing.entry, receipt, report, case):
        return False
    expected = [(gap.code, gap.finding) for gap in results.gaps(case, report)] if report else gaps.OF_FAILED_TRIAL
    if expected != [(gap.code, gap.finding) for gap in receipt.not_established]:
        raise Mismatch("Its `not_established` is not what its exits give.")
    return True


def _identity(report: TrialReport) -> tuple[str, str, bool, str]:
    return report.run, report.finding, report.frozen, report.isolation.sandbox


def _follows(audit: Audit, entry: Entry, receipt: Receipt, report: TrialReport, case: Case) -> bool:
    bound = {item.name: item.sha256 for item in receipt.evidence}
    if len(report.steps) != len(case.steps):
        raise Mismatch("Its steps are not those that the finding and the prior call for.")
    if report.isolation.sandbox in ("none", "trueforge") and report.isolation.network == "blocked":
        raise Mismatch("It claims isolation that its sandbox cannot give.")
    if report.isolation.sandbox != "trueforge":
        # Only whether there was output matters to the report.
        exits = [Exit(step.ended, step.exit_code, b"." if step.output else b"") for step in report.steps]
    elif layout.TRACE not in bound:
        raise Mismatch("It does not keep the relay's events.")
    elif (trace := audit.evidence(entry, receipt, layout.TRACE)) is None:
        return False
    else:
        exits = _relayed(trace, receipt, case)
    found = results.report(case, report.run, exits, report.isolation)
    if wrong := [name for name in TrialReport.model_fields if getattr(found, name) != getattr(report, name)]:
        raise Mismatch(f"Recomputed from the exits, the result is {found.result}; these differ: {', '.join(wrong)}.")
    if bound.get(PATCH) != found.patch_sha256 or any(step.output not in (None, *bound) for step in found.steps):
        raise Mismatch("Its evidence is not the output and the patch that it names.")
    return True


def _relayed(trace: bytes, receipt: Receipt, case: Case) -> list[Exit]:
    from ledger.core.trials.v1 import relay

    files = {path: (file.sha256, file.executable) for path, file in case.frozen.files.items()}
    try:
        session, exits = relay.read(trace, files, [step.task for step in case.steps])
    except relay.RelayError as error:
        raise Mismatch(f"Its events give no result. {error}") from None
    if [item.id for item in receipt.sessions if item.role == "relay"] != [session]:
        raise Mismatch("Its relay session is not the one that its events show.")
    return exits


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
