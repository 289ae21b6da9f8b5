"""A receipt as it would have been, had nothing been withheld. The recorder and the verifier both call this."""

from ledger.core.format import layout
from ledger.core.format.prior import Frozen
from ledger.core.format.records import Prior, Receipt, Start
from ledger.core.protocols import gaps
from ledger.core.protocols.conclusion import conclude, has_trace, verdict


def withheld(receipt: Receipt) -> dict[str, str | None]:
    """Map each file that held a secret, by the name that the receipt gives it, to its SHA-256."""
    return {item.name: item.sha256 for item in receipt.not_retained if item.reason == "held_secret"}


def restore(prior: Prior, frozen: Frozen, start: Start, receipt: Receipt, evidence: dict[str, bytes]) -> Receipt:
    """Fill in, from the disclosed `evidence`, what a receipt left out. Its own list of evidence stays as it is.

    Raises `ValueError` if the receipt said something that the evidence does not give, and `Unavailable`.
    """
    rest = [item for item in receipt.not_retained if item.reason != "held_secret"]
    source = layout.TRACE if has_trace(start.agent) else layout.RESPONSE
    if source not in withheld(receipt):  # only a cited file was
        return receipt.model_copy(update={"not_retained": rest})
    stop = receipt.failure if receipt.execution.stopped else None
    found = conclude(frozen, start.agent, evidence[source], receipt.execution.exit_code, stop)
    sessions = [item for item in receipt.sessions if item.source != "runtime"] + found.decoded.sessions
    causes = [failure and (failure.code, failure.party) for failure in (found.failure, receipt.failure)]
    agree = {
        "outcome": found.outcome == receipt.outcome,
        "failure": causes[0] == causes[1],
        "findings": verdict(found.violations, found.findings) == verdict(receipt.violations, receipt.findings),
        "claims": all(item.claim is None for item in receipt.findings),
        "runtime": receipt.runtime is None,
        "sessions": len(sessions) == len(receipt.sessions),
        "not_established": gaps.of_run(
            prior, frozen, start, found, sessions=bool(sessions), exposed=receipt.execution.key_exposed
        )
        == [(gap.code, gap.finding) for gap in receipt.not_established],
    }
    if wrong := [name for name, same in agree.items() if not same]:
        raise ValueError(f"the outcome is {found.outcome}; these differ: {', '.join(wrong)}")
    if found.challenge:
        from ledger.core.protocols.challenge import material, result

        same = material.same_model(start, found.decoded.report, receipt.named_model)
        report = result.report(frozen, found.challenge, same, prompt_unread=receipt.prompt_unread)
        receipt = receipt.model_copy(update={"challenge": report})
    return receipt.model_copy(
        update={
            "failure": found.failure,
            "sessions": sessions,
            "runtime": found.decoded.report,
            "violations": found.violations,
            "findings": found.findings,
            "not_retained": rest,
        }
    )
