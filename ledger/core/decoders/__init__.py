"""From what a runtime printed to an answer or a failure, by the version of the decoders that the run's start names."""

from collections.abc import Callable, Mapping
from typing import Final, NamedTuple

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import decoding as v1
from ledger.core.decoders.v1 import kinds as v1_kinds
from ledger.core.decoders.v1.kinds import agrees
from ledger.core.decoders.v2 import decoding as v2
from ledger.core.decoders.v2.gaps import TEXT as GAP_TEXT
from ledger.core.format.frozen import Frozen
from ledger.core.format.runtime import AgentPlan

__all__ = ["DECODER", "GAP_TEXT", "KINDS", "Decoded", "agrees", "caveat", "decode", "settings_of", "supports"]


class _Version(NamedTuple):
    kinds: Mapping[str, v1_kinds.Kind | v2.Kind]
    decode: Callable[[Output], Decoded]


_VERSIONS: Final = {
    1: _Version(v1_kinds.KINDS, lambda output: v1.decode(output.plan, output.data, output.exit_code)),
    2: _Version(v2.KINDS, v2.decode),
}

# What new runs use.
DECODER: Final = max(_VERSIONS)
KINDS: Final = _VERSIONS[DECODER].kinds


# What a receipt does not say, because its decoder did not know it.
_CAVEATS: Final = {
    (1, "claude"): "Local instructions, and files named with @, may have reached the model without a tool call.",
    (1, "codex"): "Local instructions may have reached the model, and it may have used tools that are not counted.",
    (1, "gemini"): "Local instructions may have reached the model, and Gemini CLI may have altered the prompt.",
    (1, "openai"): "It was not checked whether the server cut the prompt.",
}


def caveat(plan: AgentPlan) -> str | None:
    """Return a warning for views. No verdict depends on it."""
    return _CAVEATS.get((plan.decoder, plan.kind))


def supports(plan: AgentPlan) -> bool:
    """Tell whether a run that was started so can be decoded."""
    return plan.decoder in _VERSIONS and plan.kind in _VERSIONS[plan.decoder].kinds


def settings_of(plan: AgentPlan | None) -> frozenset[str]:
    """Return the settings that a supported plan's kind applies or audits. With no plan, the caller drove the agent."""
    return (_VERSIONS[plan.decoder].kinds[plan.kind] if plan else v1_kinds.KINDS["command"]).settings


def decode(plan: AgentPlan, output: bytes, exit_code: int | None, frozen: Frozen) -> Decoded:
    """Read a supported plan's output, whatever its bytes, and audit it against the plan's limits."""
    return _VERSIONS[plan.decoder].decode(Output(plan, output, exit_code, frozen))
