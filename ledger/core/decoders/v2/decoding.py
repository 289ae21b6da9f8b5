"""The kinds of agent that decoder 2 knows. What a released decoder version decides never changes."""

from collections.abc import Callable
from importlib import import_module
from typing import Final, NamedTuple

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import decoding as v1


class Kind(NamedTuple):
    """`settings` are the fields of `AgentSpec` that it applies or audits. `decode` takes any bytes."""

    settings: frozenset[str]
    decode: Callable[[Output], Decoded]


def _as_version_1(output: Output) -> Decoded:
    return v1.decode(output.plan, output.data, output.exit_code)


def _by_own_module(output: Output) -> Decoded:
    """A run loads only the decoder of its kind."""
    decoded: Decoded = import_module(f"ledger.core.decoders.v2.{output.plan.kind}").decode(output)
    return decoded


_PROGRAM = frozenset({"kind", "model", "accept_exit"})
_TOOLS = frozenset({"allowed_tools", "max_tool_calls"})
_AGENT = _PROGRAM | _TOOLS | {"local_instructions"}
_SERVER = _TOOLS | {"kind", "model", "max_turns", "max_tokens", "temperature"}
KINDS: Final = {
    "command": Kind(_PROGRAM, _as_version_1),
    "claude": Kind(_AGENT | {"max_turns"}, _by_own_module),
    "codex": Kind(_AGENT, _by_own_module),
    "gemini": Kind(_AGENT, _by_own_module),
    "openai": Kind(_SERVER, _by_own_module),
    "sarif": Kind(frozenset({"kind", "accept_exit"}), _by_own_module),
    "trueforge": Kind(_SERVER | {"allowed_settings"}, _as_version_1),
}


def decode(output: Output) -> Decoded:
    return KINDS[output.plan.kind].decode(output)
