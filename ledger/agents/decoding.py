"""From what a runtime printed to an answer or a failure. What a released decoder version decides never changes."""

from typing import Final

from ledger.agents.base import Decoded
from ledger.agents.kinds import KINDS
from ledger.format.receipt import Failure
from ledger.format.runtime import AgentPlan, AgentSpec

DECODER: Final = 1


def supports(plan: AgentPlan) -> bool:
    """Tell whether this version can decode a run that was started so."""
    return plan.decoder == DECODER and (plan.spec.kind or "command") in KINDS


def decode(plan: AgentPlan, output: bytes, exit_code: int | None) -> Decoded:
    """Read a supported plan's output, whatever its bytes, and audit it against the plan's limits."""
    return Decoded(output, _exit_failure(plan.spec, exit_code))


def _exit_failure(spec: AgentSpec, exit_code: int | None) -> Failure | None:
    if not exit_code or exit_code in (spec.accept_exit or ()):
        return None
    return Failure(
        code="agent.exit",
        party="agent",
        message=f"The agent exited with status {exit_code}. "
        f"If it does that when it has findings, run it with --accept-exit {exit_code}.",
    )
