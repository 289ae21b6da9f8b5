"""Starting an agent's program or talking to its server. `core.protocols.decoders` reads what it said."""

import json
from importlib import import_module

from ledger.agents.base import Runtime
from ledger.core.errors import UsageError, suggestion
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.decoders import KINDS, given, same

_FLAGS = {"kind": "--agent", "allowed_tools": "--allow-tool"}


def of(spec: AgentSpec) -> Runtime:
    """Return the runtime of a known kind: `RUNTIME`, in the module that bears the kind's name."""
    runtime: Runtime = import_module(f"ledger.agents.{spec.kind}").RUNTIME
    return runtime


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
        if name not in KINDS[spec.kind]:
            able = ", ".join(key for key, kind in KINDS.items() if name in kind)
            raise UsageError(
                "agent.unsupported_setting",
                f'An agent of the kind "{spec.kind}" can neither apply nor check {name}, so it would be no control. '
                f"Leave it out, or use --agent with a kind that can: {able}.",
            )
    if presentation == "workspace" and not of(spec).can_read(spec):
        raise UsageError(
            "agent.cannot_read",
            f'With presentation = "workspace" the prompt only lists the files, and this {spec.kind} agent has no tool '
            'to read them with. Scan with --parts, use presentation = "inline", or take an agent that can read files. '
            'Names in allowed_tools must be exact, such as "Read".',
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
    settings.setdefault("kind", "command")
    spec = AgentSpec(**settings)
    check_spec(spec, presentation)
    of(spec).check(spec, command, base_url)
    return spec


def _show(value: object) -> str:
    return json.dumps(value)[:200]
