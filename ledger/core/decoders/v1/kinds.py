"""The kinds of agent that decoder 1 knows, and the settings that each can honour."""

from dataclasses import dataclass
from typing import Any, Final

from ledger.core.format.runtime import AgentSpec


@dataclass(frozen=True)
class Kind:
    """`settings` are those that it applies or audits."""

    settings: frozenset[str]
    server: bool = False


_PROGRAM = frozenset({"kind", "model", "accept_exit"})
_TOOLS = frozenset({"allowed_tools", "max_tool_calls"})
_SERVER = _TOOLS | {"kind", "model", "max_turns", "max_tokens", "temperature"}
KINDS: Final = {
    "command": Kind(_PROGRAM),
    "claude": Kind(_PROGRAM | _TOOLS | {"max_turns"}),
    "codex": Kind(_PROGRAM | _TOOLS),
    "gemini": Kind(_PROGRAM | _TOOLS),
    "openai": Kind(_SERVER, server=True),
    "trueforge": Kind(_SERVER | {"allowed_settings"}, server=True),
}


def agrees(frozen: AgentSpec | None, used: AgentSpec) -> bool:
    """Tell whether a run kept every setting that its prior froze."""
    return frozen is None or all(same(value, getattr(used, name)) for name, value in given(frozen).items())


def given(spec: AgentSpec) -> dict[str, Any]:
    return spec.model_dump(exclude_none=True)


def same(one: object, other: object) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return set(one) == set(other)
    return one == other
