"""Holding a trial's receipt to what its version of the rules makes of the recorded exits."""

from ledger.core.format import layout
from ledger.core.format.records import Receipt
from ledger.core.format.trial import PATCH, TrialReport
from ledger.core.trials import relay
from ledger.core.trials.base import Evidence, Mismatch, Trial
from ledger.core.trials.task import Exit


def follows(trial: Trial, receipt: Receipt, report: TrialReport, evidence: Evidence) -> bool:
    """Return False if evidence is not at hand, and raise `Mismatch` if the report does not follow from it."""
    if len(report.steps) != len(trial.steps):
        raise Mismatch("Its steps are not those that the finding and the prior call for.")
    if report.isolation.sandbox in ("none", "trueforge") and report.isolation.network == "blocked":
        raise Mismatch("It claims isolation that its sandbox cannot give.")
    bound = {item.name: item.sha256 for item in receipt.evidence}
    if report.isolation.sandbox == "trueforge" and layout.TRACE not in bound:
        raise Mismatch("It does not keep the relay's events.")
    if any(name not in (None, *bound) for step in report.steps for name in (step.output, step.tests)):
        raise Mismatch("It does not keep the output that it names.")
    if (exits := trial.recorded_exits(receipt, report, evidence)) is None:
        return False
    found = trial.report(report.run, exits, report.isolation)
    if wrong := [name for name in TrialReport.model_fields if getattr(found, name) != getattr(report, name)]:
        raise Mismatch(f"Recomputed from the exits, the result is {found.result}; these differ: {', '.join(wrong)}.")
    if bound.get(PATCH) != found.patch_sha256:
        raise Mismatch("Its evidence is not the patch that it names.")
    return True


def relayed_exits(trial: Trial, receipt: Receipt, evidence: Evidence) -> list[Exit] | None:
    """Read the exits from the relay's events, or return None if those are not at hand."""
    from ledger.core.trials.v1.relay import RelayError

    if (trace := evidence(layout.TRACE)) is None:
        return None
    files = {path: (file.sha256, file.executable) for path, file in trial.files.items()}
    try:
        session, exits = relay(trial.rules).read(trace, files, [step.task for step in trial.steps])
    except RelayError as error:
        raise Mismatch(f"Its events give no result. {error}") from None
    if [item.id for item in receipt.sessions if item.role == "relay"] != [session]:
        raise Mismatch("Its relay session is not the one that its events show.")
    return exits
