"""Each receipt answers its start, and says what the frozen inputs and the raw answer give."""

from collections.abc import Iterable

from ledger.core import decoders, gaps, rules
from ledger.core.conclusion import Conclusion, conclude, has_trace, verdict
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.frozen import Frozen, Unavailable
from ledger.core.format.receipt import Failure, Finding
from ledger.core.format.records import Prior, Receipt, Start
from ledger.core.verifier.entries import Closing, Entry, Run
from ledger.core.verifier.intake import Taken
from ledger.core.verifier.state import Audit

_SOUND = ("admitted", "no_findings")
_EXCUSES = ("evidence.sealed", "evidence.withdrawn", "evidence.not_retained", "record.unknown_format")


def check(audit: Audit, folder: Iterable[Taken]) -> None:
    """Check the records in one run's folder, which come with the start first."""
    start = run = prior = None
    for entry, record, evidence in folder:
        if isinstance(record, Start):
            start, prior = record, _prior_of(audit, entry, record)
            run = Run(start.run, start.kind, entry.names[0], entry, bool(start.superseded_by))
            audit.runs[run.id] = run
        elif not isinstance(record, Receipt):
            continue
        elif start and run:
            result = record.trial.result if record.trial else None
            closing = Closing(entry, record.outcome, record.failure is not None, result)
            run.receipts.append(closing)
            if objection := _disagreement(run.start, start, entry, record):
                audit.problems.fail(entry, "run.mismatch", objection)
            elif prior and "sealed" not in (entry.seal, run.start.seal) and (frozen := audit.frozen(run.prior)):
                if (record.corpus_sha256, record.prompt_sha256) != (prior.corpus_sha256, prior.prompt_sha256):
                    audit.problems.fail(entry, "run.mismatch", "Its corpus or prompt hash is not its prior's.")
                elif start.kind == "judgment":
                    closing.recomputed = _recompute(audit, entry, prior, frozen, start, record, evidence)
        elif not any(id in audit.entries and audit.entries[id].type == "unknown" for id in entry.parents):
            audit.problems.fail(entry, "run.no_start", "There is no valid start beside this receipt.")


def _prior_of(audit: Audit, entry: Entry, start: Start) -> Prior | None:
    """Return the start's prior if its runs can be recomputed. Whatever prevents that is reported here or elsewhere."""
    other = audit.entries.get(start.prior_sha256)
    if other is None or other.type == "unknown":
        return None
    prior, plan = other.kept, start.agent
    if not isinstance(prior, Prior):
        audit.problems.fail(entry, "run.mismatch", "What it names as its prior is not a prior.")
    elif (entry.seal == "none") != (other.seal == "none"):
        audit.problems.fail(entry, "run.mismatch", "A run is sealed if and only if its prior is.")
    elif (start.kind == "trial") != (start.trial is not None):
        audit.problems.fail(entry, "run.mismatch", "Its kind does not agree with its `trial`.")
    elif plan and not decoders.supports(plan):
        message = "Its kind of agent or its decoder is unknown to this version. Upgrade evidence-ledger."
        audit.problems.unchecked(entry, "record.unknown_format", message)
    elif entry.seal != "sealed" and start.kind == "judgment" and not _within_settings(prior, start):
        audit.problems.fail(entry, "run.mismatch", "Its agent or its time limit contradicts what the prior froze.")
    elif rules.supports(prior.rules, prior.prompt_builder):
        return prior
    return None


def _within_settings(prior: Prior, start: Start) -> bool:
    if (settings := prior.settings) is None:
        return True
    plan, limit = start.agent, settings.limits.timeout
    # With no plan, the operator's script drove the agent, and no clock was on it.
    if plan and limit is not None and (start.timeout is None or start.timeout > limit):
        return False
    if (frozen := settings.agent) is None:
        return True
    kind = (plan and plan.spec.kind) or "command"
    # A frozen limit on tools must not be escaped by running a kind of agent whose tools nobody sees.
    auditable = frozen.model_dump(exclude_none=True).keys() <= decoders.KINDS[kind].settings
    return auditable and (decoders.agrees(frozen, plan.spec) if plan else frozen.kind in (None, kind))


def _disagreement(start_entry: Entry, start: Start, entry: Entry, receipt: Receipt) -> str | None:
    if receipt.parents != [start_entry.sha256]:
        return "Its one parent is not the start that lies beside it."
    if (receipt.kind, receipt.prior_sha256, receipt.prior_commit) != (
        start.kind,
        start.prior_sha256,
        start.prior_commit,
    ):
        return "It names another kind of run or another prior than its start does."
    if (entry.seal == "none") != (start_entry.seal == "none"):
        return "A receipt is sealed if and only if its start is."
    if entry.seal == start_entry.seal and any(session not in receipt.sessions for session in start.sessions):
        return "It leaves out a session that its start names."
    return None


def _recompute(
    audit: Audit, entry: Entry, prior: Prior, frozen: Frozen, start: Start, receipt: Receipt, evidence: dict[str, bytes]
) -> bool:
    problems = audit.problems
    source = layout.TRACE if has_trace(start.agent) else layout.RESPONSE
    withheld = {item.name for item in receipt.not_retained if item.reason == "held_secret"}
    bound = {item.name: item.sha256 for item in receipt.evidence}
    if source in bound and source not in evidence:
        return False  # missing, withdrawn or altered, and reported as that
    if source not in bound and source in withheld:
        message = f"{source} held a secret and was not kept, so the outcome was not recomputed."
        problems.unchecked(entry, "evidence.not_retained", message)
        return False
    stop = receipt.failure if receipt.execution.stopped else None
    try:
        found = conclude(frozen, start.agent, evidence.get(source), receipt.execution.exit_code, stop, explain=False)
    except Unavailable as error:
        id = frozen.files[error.args[0]].sha256
        if layout.corpus_path(id) in withheld:
            message = "A cited file held a secret and was not kept, so the outcome was not recomputed."
            problems.unchecked(entry, "evidence.not_retained", message)
        elif id not in receipt.corpus_files and id not in prior.corpus_files:
            problems.fail(entry, "receipt.mismatch", "It does not store a corpus file that its findings cite.")
        return False
    wrong = _differences(found, receipt, bound.get(layout.RESPONSE))
    if wrong:
        message = f"Recomputed from the evidence, the outcome is {found.outcome}; these differ: {', '.join(wrong)}."
        problems.fail(entry, "receipt.mismatch", message)
        return False
    expected = gaps.of_run(prior, frozen, start, found, sessions=bool(receipt.sessions))
    if expected != [(gap.code, gap.finding) for gap in receipt.not_established]:
        problems.fail(entry, "receipt.not_established", "Its `not_established` is not what the evidence gives.")
        return False
    return True


def _differences(found: Conclusion, receipt: Receipt, response: str | None) -> list[str]:
    answer = found.decoded.answer
    answered = None if answer is None else sha256(answer)
    agree = {
        "outcome": found.outcome == receipt.outcome,
        "failure": _cause(found.failure) == _cause(receipt.failure),
        "execution": receipt.execution.stopped <= (receipt.failure is not None),
        "response_sha256": answered == receipt.response_sha256 == response,
        "sessions": found.decoded.sessions == [item for item in receipt.sessions if item.source == "runtime"],
        "runtime": found.decoded.report == receipt.runtime,
        "unwrapped": found.unwrapped == receipt.unwrapped,
        "findings": verdict(found.violations, found.findings) == verdict(receipt.violations, receipt.findings),
        "claims": _claims(found.findings) == _claims(receipt.findings),
        "not_retained": found.outcome not in _SOUND or all(it.name != layout.RESPONSE for it in receipt.not_retained),
        "trial": receipt.trial is None,
    }
    return [name for name, same in agree.items() if not same]


def _claims(findings: list[Finding]) -> list[object]:
    """Python takes `true` for 1. Of an admitted claim only `extra` can hold either, so that one is spelled out."""
    return [repr(item.claim) if type(item.claim) is dict and "extra" in item.claim else item.claim for item in findings]


def _cause(failure: Failure | None) -> tuple[str, str] | None:
    return (failure.code, failure.party) if failure else None


def check_closed(audit: Audit) -> None:
    """Each run has one receipt that stands, and there is a run at all."""
    problems = audit.problems
    runs = audit.counted_runs()
    for run in runs:
        closings = run.closings
        if not closings:
            message = "This run has no receipt. If its recorder has died, `ledger recover` closes it."
            problems.unchecked(run.start, "run.open", message)
        elif len(closings) > 1:
            outcomes = ", ".join(closing.outcome for closing in closings)
            problems.unchecked(run.start, "run.conflict", f"This run has several receipts ({outcomes}).")
    if not any(run.kind == "judgment" for run in runs):
        problems.unchecked(None, "ledger.no_runs", "The ledger holds no run, so there is nothing to verify.")


def check_accounted(audit: Audit) -> None:
    """The net below all other checks: a receipt that was not recomputed never passes in silence.

    Only its own reason excuses it. Any other problem might be one that the reader allows.
    """
    failed = any(item.state == "failed" for items in audit.problems.by_owner.values() for item in items)
    for run in audit.counted_runs():
        prior = audit.entries.get(run.prior)
        for closing in run.closings:
            if prior and not prior.counted:  # its problems were set aside with it
                closing.recomputed = False
            if not (closing.recomputed or failed or _excused(audit, run, closing)):
                audit.problems.unchecked(closing.entry, "run.unchecked", "This receipt was not recomputed.")


def _excused(audit: Audit, run: Run, closing: Closing) -> bool:
    named = [audit.entries[id] for id in run.start.names]  # the prior, and the receipt that a trial tries
    inputs = (closing.entry, run.start, *named)
    return any(problem.code in _EXCUSES for entry in inputs for problem in audit.problems.of(entry))
