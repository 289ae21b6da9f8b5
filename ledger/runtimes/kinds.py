"""How flags join a frozen `[agent]` table, and which settings a kind of agent refuses."""

import json
from urllib.parse import urlsplit

from ledger.core.decoders.v1.kinds import KINDS, given, same
from ledger.core.format.errors import UsageError, suggestion
from ledger.core.format.runtime import AgentSpec
from ledger.network.urls import is_http

_FLAGS = {"kind": "--agent", "allowed_tools": "--allow-tool"}


def check_spec(spec: AgentSpec, presentation: str = "inline") -> None:
    """Refuse an unknown kind, and a setting that the kind could neither apply nor audit."""
    for tool in spec.allowed_tools or ():
        if set(tool) & set("(),* \0"):
            raise UsageError(
                "agent.unsupported_setting",
                f"The allowed tool {_show(tool)} is a pattern or a list. Calls are checked by exact name, "
                'so give each name by itself, such as "Read".',
            )
    if spec.kind is None:
        return
    if spec.kind not in KINDS:
        raise UsageError(
            "agent.unknown_kind",
            f"There is no agent kind {_show(spec.kind)}.{suggestion(spec.kind, KINDS)} "
            f"The kinds are {', '.join(KINDS)}.",
        )
    for name in given(spec):
        if name not in KINDS[spec.kind].settings:
            able = ", ".join(key for key, kind in KINDS.items() if name in kind.settings)
            raise UsageError(
                "agent.unsupported_setting",
                f'An agent of the kind "{spec.kind}" can neither apply nor check {name}, so it would be no control. '
                f"Leave it out, or use --agent with a kind that can: {able}.",
            )
    if presentation == "workspace" and (
        KINDS[spec.kind].url_variable or spec.max_tool_calls == 0 or spec.allowed_tools == []
    ):
        raise UsageError(
            "agent.cannot_read",
            f'With presentation = "workspace" the prompt only lists the files, and this {spec.kind} agent has no tool '
            'to read them with. Use presentation = "inline", or an agent that can read files.',
        )


def resolve(
    frozen: AgentSpec | None, flags: AgentSpec, command: list[str], base_url: str | None, presentation: str = "inline"
) -> AgentSpec:
    """Return the settings of one run: the prior's, with the flags supplying what it leaves open."""
    check_spec(AgentSpec(kind=flags.kind))
    settings = given(frozen) if frozen else {}
    for name, value in given(flags).items():
        if not same(settings.setdefault(name, value), value):
            flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
            raise UsageError(
                "agent.contradicts_prior",
                f"{flag} gives {_show(value)}, but the prior freezes agent.{name} = {_show(settings[name])}. "
                "Leave the flag out, or change the draft and freeze it again.",
            )
    name = settings.setdefault("kind", "command")
    spec = AgentSpec(**settings)
    check_spec(spec, presentation)
    if variable := KINDS[name].url_variable:
        _check_server(spec, command, base_url, variable)
    elif base_url is not None:
        raise UsageError("agent.unsupported_setting", "--base-url needs --agent openai or --agent trueforge.")
    elif name == "command" and not command:
        raise UsageError(
            "agent.incomplete",
            "There is no agent to run. Put its command after `--`, or name a kind with --agent "
            f"({', '.join(key for key in KINDS if key != 'command')}).",
        )
    return spec


def endpoint(kind: str | None, base_url: str | None) -> str | None:
    """Return a server's URL. It comes from the operator alone, never from a prior: a key may be sent to it."""
    import os

    variable = KINDS[kind or "command"].url_variable
    return (base_url or os.environ.get(variable) or None) if variable else None


def _check_server(spec: AgentSpec, command: list[str], base_url: str | None, variable: str) -> None:
    if command:
        raise UsageError(
            "agent.unsupported_setting",
            f'An agent of the kind "{spec.kind}" is a server, and runs no command. Remove what follows `--`.',
        )
    url = endpoint(spec.kind, base_url)
    if url is None:
        raise UsageError("agent.incomplete", f"Say where the {spec.kind} server is, with --base-url or {variable}.")
    source = "--base-url" if base_url else variable
    # The URL is not quoted back, because a mistyped one may hold a key.
    if not is_http(url):
        raise UsageError(
            "agent.bad_url", f"{source} must be an http:// or https:// URL, such as http://localhost:8080."
        )
    if "@" in urlsplit(url).netloc:
        raise UsageError(
            "agent.bad_url",
            f"{source} holds a user name or password. Put the key in {variable.replace('BASE_URL', 'API_KEY')}.",
        )
    if spec.model is None:
        raise UsageError(
            "agent.incomplete", "Name the model, with --model or with `model` in the draft's [agent] table."
        )


def _show(value: object) -> str:
    return json.dumps(value)[:200]
