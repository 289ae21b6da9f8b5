"""The kinds of agent that decoder 2 knows. What a released decoder version decides never changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import decoding as v1


@dataclass(frozen=True)
class Kind:
    """`settings` are the fields of `AgentSpec` that it applies or audits. `decode` takes any bytes."""

    settings: frozenset[str]
    decode: Callable[[Output], Decoded]


def _as_version_1(output: Output) -> Decoded:
    return v1.decode(output.plan, output.data, output.exit_code)


_PROGRAM = frozenset({"kind", "model", "accept_exit"})
_TOOLS = frozenset({"allowed_tools", "max_tool_calls"})
_SERVER = _TOOLS | {"kind", "model", "max_turns", "max_tokens", "temperature"}
KINDS: Final = {
    "command": Kind(_PROGRAM, _as_version_1),
    "claude": Kind(_PROGRAM | _TOOLS | {"max_turns"}, _as_version_1),
    "codex": Kind(_PROGRAM | _TOOLS, _as_version_1),
    "gemini": Kind(_PROGRAM | _TOOLS, _as_version_1),
    "openai": Kind(_SERVER, _as_version_1),
    "trueforge": Kind(_SERVER | {"allowed_settings"}, _as_version_1),
}


def decode(output: Output) -> Decoded:
    return KINDS[output.plan.kind].decode(output)
