"""The session that is asked for, and how it differs from the one that the server made.

TrueForge turns an omitted capability on and drops an unknown key in silence, so only what comes back counts.
"""

from collections.abc import Collection, Iterator
from typing import Any

from ledger.core.decoders.v1 import values

_OFF = {"enabled": False}
_ABSENT: Any = object()

# Sent by name, though a server from before the capability drops it.
_NEWER = frozenset({"config.web_search"})
# Fields that are not sent, and that do nothing while they are null or empty.
_IDLE_IF_EMPTY = frozenset(
    {
        "instructions",
        "mcp_servers",
        "messages",
        "model.params",
        "response_format",
        "response_format.json_schema.description",
        "skills",
        "config.sandbox.environment_name",
    }
)
# These tune compaction, which is compared and must be off.
_IDLE = frozenset(f"config.context_management.compaction.{name}" for name in ("trigger", "compaction_threshold_tokens"))


def minimal_spec(
    model: str,
    instructions: str | None = None,
    *,
    iteration_limit: int = 2,
    sandbox: bool = False,
    response_format: dict[str, Any] | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
) -> dict[str, Any]:
    """Return an agent spec with every optional capability switched off by name."""
    params = _present({"max_tokens": max_tokens, "temperature": temperature})
    return _present(
        {
            "model": _present({"name": model, "params": params or None}),
            "instructions": instructions,
            "response_format": response_format,
            "config": {
                "iteration_limit": iteration_limit,
                "sandbox": {"enabled": sandbox, "file_downloads": False},
                "dynamic_sub_agents": dict(_OFF),
                "context_management": {"compaction": dict(_OFF), "large_tool_response": dict(_OFF)},
                "generative_ui": dict(_OFF),
                "ask_user_questions": dict(_OFF),
                "web_search": dict(_OFF),
            },
        }
    )


def differences(sent: Any, session: Any, allowed: Collection[str] = ()) -> list[str]:
    """Describe each field in which a session, as the server returned it, is not the spec that was sent.

    Key order and the spelling of numbers do not count. `allowed` holds dotted names of fields that a server may add;
    it never excuses a change to a field that every server knows.
    """
    kind, resolved = values.at(session, "agent", "type"), values.at(session, "agent", "spec")
    if kind != "inline" or not isinstance(resolved, dict):
        return [f"agent: sent an inline spec, got {_show(values.at(session, 'agent'))}"]
    return list(_compare("", sent, resolved, allowed))


def _compare(path: str, sent: Any, got: Any, allowed: Collection[str]) -> Iterator[str]:
    if path in _NEWER and (got is _ABSENT or path in allowed):
        return
    if sent is _ABSENT and (path in allowed or _is_off(path, got)):
        return
    if isinstance(sent, dict) and isinstance(got, dict):
        for key in sorted(sent.keys() | got.keys()):
            below = f"{path}.{key}" if path else key
            yield from _compare(below, sent.get(key, _ABSENT), got.get(key, _ABSENT), allowed)
    elif isinstance(sent, list) and isinstance(got, list) and len(sent) == len(got):
        for index, (one, other) in enumerate(zip(sent, got, strict=True)):
            yield from _compare(f"{path}[{index}]", one, other, allowed)
    elif sent != got or isinstance(sent, bool) != isinstance(got, bool):
        yield f"{values.brief(path)}: sent {_show(sent)}, got {_show(got)}"


def _is_off(path: str, value: Any) -> bool:
    if path in _IDLE or (path in _IDLE_IF_EMPTY and value in (None, "", [], {})):
        return True
    return path.startswith("config.") and value == _OFF and value["enabled"] is False


def _show(value: Any) -> str:
    return "nothing" if value is _ABSENT else values.brief([value], 100)[1:].removesuffix("]")


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
