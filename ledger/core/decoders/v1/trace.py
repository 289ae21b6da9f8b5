"""The one audit of a run's trace against its limits, whatever the runtime."""

from collections import Counter

from ledger.core.decoders.v1.reading import Reading
from ledger.core.decoders.v1.values import brief
from ledger.core.format.receipt import Failure, Session
from ledger.core.format.runtime import AgentSpec, RuntimeReport, ToolCall

# A receipt stays readable. The audit covers everything, and the trace holds it.
LISTED = 200
NAME_LENGTH = 200
ARGUMENTS_LENGTH = 500


def audit(spec: AgentSpec, reading: Reading) -> Failure | None:
    """Return the first breach of the spec's limits. A call counts even if the runtime denied it."""
    used = [call.name for call in reading.calls if not call.builtin]
    names = {*used, *reading.counted_tools}
    if spec.allowed_tools is not None and (denied := sorted(names - set(spec.allowed_tools))):
        arguments = next((call.arguments for call in reading.calls if call.name == denied[0] and not call.builtin), "")
        return _breach(
            "agent.tool_not_allowed",
            f"The agent called {brief(denied[0], NAME_LENGTH)}({brief(arguments, 100)}), "
            f"but the allowed tools are: {brief(', '.join(spec.allowed_tools)) or 'none'}.",
        )
    for code, name, found, what in (
        ("agent.tool_limit", "max_tool_calls", max(len(used), reading.counted or 0), "tool calls"),
        ("agent.turn_limit", "max_turns", reading.turns, "model responses"),
        ("runtime.token_limit", "max_tokens", reading.longest_turn, "tokens in one response"),
    ):
        limit = getattr(spec, name)
        if limit is not None and found is not None and found > limit:
            return _breach(code, f"The trace shows {found} {what}, but {name} is {limit}.")
    asked = Counter(call.id for call in reading.calls if call.id is not None)
    if stray := [name for name, times in Counter(reading.responses).items() if name is None or times > asked[name]]:
        message = f"A tool response bears the id {brief(stray[0], NAME_LENGTH)}, which matches no call in the trace."
        return _breach("runtime.trace_mismatch", message)
    return None


def report(reading: Reading) -> RuntimeReport:
    responses = Counter(name for name in reading.responses if name is not None)
    listed = []
    for call in reading.calls[:LISTED]:
        answered = call.id is not None and responses[call.id] > 0
        responses[call.id or ""] -= answered
        listed.append(
            ToolCall(
                id=None if call.id is None else brief(call.id, NAME_LENGTH),
                name=brief(call.name, NAME_LENGTH),
                arguments=brief(call.arguments, ARGUMENTS_LENGTH),
                answered=answered,
            )
        )
    return RuntimeReport(
        model=brief(reading.model, NAME_LENGTH) if reading.model else None,
        usage=reading.usage,
        turns=reading.turns,
        builtin_tools=reading.builtin_tools,
        tool_call_count=len(reading.calls) if reading.traced else reading.counted,
        tool_calls=listed if listed or reading.traced else None,
        retries=None if reading.retries is None else reading.retries[:LISTED],
    )


def sessions(reading: Reading) -> list[Session]:
    """Return the ids that the runtime gave. One that could not be recorded as it is, is left out."""
    names = [
        name
        for name in dict.fromkeys(reading.sessions)
        if name and len(name) <= NAME_LENGTH and name.strip(" \t\r\n") and name == brief(name)
    ]
    return [Session(role="judgment", id=name, source="runtime") for name in names[:LISTED]]


def _breach(code: str, message: str) -> Failure:
    return Failure(code=code, party="agent" if code.startswith("agent.") else "runtime", message=message)
