"""From a runtime's reading to what a receipt says."""

from collections.abc import Iterable

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import trace
from ledger.core.decoders.v1.reading import Reading
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentPlan

TRUNCATED = Failure(
    code="agent.truncated",
    party="agent",
    message="The answer was cut off at a token limit. Allow more tokens or a larger context, or present fewer files.",
)
CONTEXT_EXCEEDED = Failure(
    code="runtime.context_exceeded",
    party="runtime",
    message='The prompt does not fit the model\'s context. Present fewer files, or use presentation = "workspace".',
)


def conclude(output: Output, reading: Reading, gaps: Iterable[str]) -> Decoded:
    spec, exited = output.plan.spec, None
    if output.exit_code and output.exit_code not in (spec.accept_exit or ()):
        exited = Failure(code="agent.exit", party="agent", message=f"The agent exited with status {output.exit_code}.")
    # The runtime's own account says more than an exit status, unless it is only that there is no account.
    silent = failed_with(reading, "runtime.incomplete")
    failure = (exited if silent else None) or reading.failure or exited or trace.audit(spec, reading)
    if failure is None and not reading.answer:
        failure = Failure(code="agent.no_answer", party="agent", message="The run ended without an answer.")
    return Decoded(
        # Broken Unicode stays broken, for the rules to reject.
        answer=reading.answer.encode("utf-8", "surrogatepass") if reading.answer else None,
        failure=failure,
        sessions=trace.sessions(reading),
        report=trace.report(reading),
        traced=reading.traced,
        gaps=list(gaps),
    )


def failed_with(reading: Reading, code: str) -> bool:
    return reading.failure is not None and reading.failure.code == code


def refusal(why: str) -> Failure:
    return Failure(code="agent.refusal", party="agent", message=f"The model refused: {why}")


def gaps_of_program(plan: AgentPlan) -> list[str]:
    """Return what may have reached the model beside the frozen prompt."""
    applies = {
        "system_prompt": True,
        "local_instructions": plan.spec.local_instructions,
        "operator_command": not plan.standard_command,
    }
    return [code for code in applies if applies[code]]
