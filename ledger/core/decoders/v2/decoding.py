"""The kinds of agent that decoder 2 knows. What a released decoder version decides never changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import decoding as v1
from ledger.core.decoders.v2 import claude, codex, gemini, openai, sarif


@dataclass(frozen=True)
class Kind:
    """`settings` are the fields of `AgentSpec` that it applies or audits. `decode` takes any bytes."""

    settings: frozenset[str]
    decode: Callable[[Output], Decoded]


def _as_version_1(output: Output) -> Decoded:
    return v1.decode(output.plan, output.data, output.exit_code)


_PROGRAM = frozenset({"kind", "model", "accept_exit"})
_TOOLS = frozenset({"allowed_tools", "max_tool_calls"})
_AGENT = _PROGRAM | _TOOLS | {"local_instructions"}
_SERVER = _TOOLS | {"kind", "model", "max_turns", "max_tokens", "temperature"}
KINDS: Final = {
    "command": Kind(_PROGRAM, _as_version_1),
    "claude": Kind(_AGENT | {"max_turns"}, claude.decode),
    "codex": Kind(_AGENT, codex.decode),
    "gemini": Kind(_AGENT, gemini.decode),
    "openai": Kind(_SERVER, openai.decode),
    "sarif": Kind(frozenset({"kind", "accept_exit"}), sarif.decode),
    "trueforge": Kind(_SERVER | {"allowed_settings"}, _as_version_1),
}


def decode(output: Output) -> Decoded:
    return KINDS[output.plan.kind].decode(output)
