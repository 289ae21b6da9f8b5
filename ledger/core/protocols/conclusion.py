"""From what an agent wrote to an outcome. The recorder and the verifier both call this, so they cannot differ."""

from dataclasses import dataclass, replace

from ledger.core.format import receipt
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Failure, Finding, Outcome, Violation
from ledger.core.format.runtime import AgentPlan
from ledger.core.protocols import decoders
from ledger.core.protocols.decoders import trace
from ledger.core.protocols.rules import judge

_NO_ANSWER = Failure(code="agent.no_answer", message="The agent gave no answer.", party="agent")


@dataclass(frozen=True)
class Conclusion:
    outcome: Outcome
    failure: Failure | None
    decoded: trace.Decoded
    unwrapped: list[str]
    violations: list[Violation]
    findings: list[Finding]


def has_trace(plan: AgentPlan | None) -> bool:
    """Tell whether the run's output is a runtime's trace, and not the answer itself."""
    return plan is not None and plan.kind != "command"


def conclude(
    frozen: Frozen,
    plan: AgentPlan | None,
    output: bytes | None,
    exit_code: int | None,
    stop: Failure | None,
    hints: judge.HintSource | None = None,
) -> Conclusion:
    """`output` is None if no agent was launched. `stop` is a failure that only the recorder saw."""
    if plan is None or output is None or (not has_trace(plan) and len(output) > frozen.settings.limits.answer_bytes):
        # The recorder ends an agent whose answer passes the limit, so its exit status says nothing.
        decoded = trace.Decoded(output)
    else:
        decoded = decoders.decode(plan, output, exit_code, frozen)
    failure = stop or decoded.failure
    if failure or decoded.answer is None:
        failure = failure or _NO_ANSWER
        return Conclusion(receipt.outcome_of(failure), failure, decoded, [], [], [])
    if decoded.limits:
        frozen = replace(frozen, settings=frozen.settings.model_copy(update={"limits": decoded.limits}))
    judged = judge.judge(decoded.answer, frozen, hints)
    return Conclusion(judged.outcome, None, decoded, judged.unwrapped, judged.violations, judged.findings)


def verdict(violations: list[Violation], findings: list[Finding]) -> object:
    """Reduce a judgment to what is compared: codes and places, but no message."""
    return (
        [(item.code, item.finding) for item in violations],
        [(it.id, it.admitted, it.path, it.line, it.related, [item.code for item in it.violations]) for it in findings],
    )
