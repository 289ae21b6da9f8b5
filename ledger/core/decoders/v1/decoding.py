"""From what a runtime printed to an answer or a failure. What a released decoder version decides never changes."""

from ledger.core.decoders.decoded import Decoded
from ledger.core.decoders.v1.kinds import KINDS
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentPlan, AgentSpec


def decode(plan: AgentPlan, output: bytes, exit_code: int | None) -> Decoded:
    """Read a supported plan's output, whatever its bytes, and audit it against the plan's limits."""
    spec, kind = plan.spec, plan.spec.kind or "command"
    exited = _exit_failure(spec, exit_code)
    if kind == "command":
        return Decoded(output, exited)
    # Most runs are plain commands, which should not pay for loading these.
    from ledger.core.decoders.v1 import claude, codex, gemini, openai, trace, trueforge

    readers = {
        "claude": claude.read,
        "codex": codex.read,
        "gemini": gemini.read,
        "openai": openai.read,
        "trueforge": trueforge.read,
    }
    if KINDS[kind].server and spec.allowed_tools is None:  # a server is offered no tools
        spec = spec.model_copy(update={"allowed_tools": []})
    reading = readers[kind](output, spec)
    # The runtime's own account says more than an exit status, unless it is only that there is no account.
    silent = reading.failure is not None and reading.failure.code == "runtime.incomplete"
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
    )


def _exit_failure(spec: AgentSpec, exit_code: int | None) -> Failure | None:
    if not exit_code or exit_code in (spec.accept_exit or ()):
        return None
    hint = f" If it does that when it has findings, run it with --accept-exit {exit_code}."
    message = f"The agent exited with status {exit_code}.{hint if spec.kind in (None, 'command') else ''}"
    return Failure(code="agent.exit", party="agent", message=message)
