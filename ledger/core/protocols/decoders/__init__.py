"""From what a runtime printed to an answer or a failure. Each kind has a module, whose `decode` takes any bytes."""

from importlib import import_module
from typing import Any, Final

from ledger.core.format.prior import Frozen
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols.decoders.trace import Decoded, Output
from ledger.core.protocols.versions import DECODERS

_PROGRAM: Final = frozenset({"kind", "model", "accept_exit"})
_TOOLS: Final = frozenset({"allowed_tools", "max_tool_calls"})
_AGENT: Final = _PROGRAM | _TOOLS | {"local_instructions"}
_SERVER: Final = _TOOLS | {"kind", "model", "max_turns", "max_tokens", "temperature"}
# The fields of `AgentSpec` that each kind applies or audits.
KINDS: Final = {
    "command": _PROGRAM,
    "claude": _AGENT | {"max_turns"},
    "codex": _AGENT,
    "gemini": _AGENT,
    "openai": _SERVER,
    "sarif": frozenset({"kind", "accept_exit"}),
    "trueforge": _SERVER | {"allowed_settings"},
}


def supports(plan: AgentPlan) -> bool:
    """Tell whether a run that was started so can be decoded."""
    switches = DECODERS.get(plan.decoder)
    return switches is not None and plan.kind in KINDS and (plan.kind != "sarif" or switches.reads_sarif)


def settings_of(plan: AgentPlan | None) -> frozenset[str]:
    """Return the settings that a supported plan's kind applies or audits. With no plan, the caller drove the agent."""
    if plan is None:
        return _PROGRAM
    return KINDS[plan.kind] if DECODERS[plan.decoder].audits_instructions else KINDS[plan.kind] - {"local_instructions"}


def decode(plan: AgentPlan, output: bytes, exit_code: int | None, frozen: Frozen) -> Decoded:
    """Read a supported plan's output, whatever its bytes, and audit it against the plan's limits."""
    printed = Output(plan, output, exit_code, frozen)
    if plan.kind == "command":
        return Decoded(output, printed.bad_exit())
    decoded: Decoded = import_module(f"{__name__}.{plan.kind}").decode(printed)  # a run loads only its own
    return decoded


def agrees(frozen: AgentSpec | None, used: AgentSpec) -> bool:
    """Tell whether a run kept every setting that its prior froze."""
    return frozen is None or all(same(value, getattr(used, name)) for name, value in given(frozen).items())


def given(spec: AgentSpec) -> dict[str, Any]:
    return spec.model_dump(exclude_none=True)


def same(one: object, other: object) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return set(one) == set(other)
    return one == other
