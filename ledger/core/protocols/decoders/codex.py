"""`codex exec --json`. Shapes are those of the Codex SDK's thread events."""

from typing import Any

from ledger.core.format.receipt import Failure
from ledger.core.protocols.decoders import trace, values
from ledger.core.protocols.decoders.trace import Decoded, Output, Trace, TracedCall, events, total, usage

# Any other item is a tool call, so that a kind which Codex adds later is counted.
_NOT_TOOLS = ("agent_message", "reasoning", "todo_list", "plan", "error")
_NOT_ARGUMENTS = ("id", "type", "status", "aggregated_output", "exit_code", "result", "error", "agents_states")


# It names the cause of a failed turn only in words.
_CAUSES = {
    "reason: content_filter": trace.refusal("content_filter"),
    "reason: max_output_tokens": trace.TRUNCATED,
    "ran out of room in the model's context window": trace.CONTEXT_EXCEEDED,
}


def _read(found: list[dict[str, Any]], whole: bool) -> Trace:
    reading = Trace(traced=True)
    running: dict[str | None, int] = {}
    spent = []
    completed = False
    error = None
    for event in found:
        kind, item = event.get("type"), values.mapping(event, "item")
        if kind == "thread.started":
            reading.sessions.append(values.text(event, "thread_id"))
        elif kind == "turn.started":
            completed, reading.answer = False, None
        elif kind == "turn.completed":
            # An `error` before this was a notice, such as that of a reconnection.
            completed, error = True, None
            spent.append(event.get("usage"))
        elif kind == "turn.failed":
            reading.fail("runtime.error", "runtime", f"Codex reported an error: {values.complaint(event)}")
        elif kind == "error":
            error = values.complaint(event)
        elif kind == "item.completed" and item.get("type") == "agent_message":
            reading.answer = values.text(item, "text")
        elif kind in ("item.started", "item.updated", "item.completed") and item.get("type") not in _NOT_TOOLS:
            # One call is several events under one id; some kinds of item are only ever completed.
            call = _call(item)
            place = running.setdefault(call.id, len(reading.calls))
            reading.calls[place : place + 1] = [call]
            if kind == "item.completed":
                reading.responses.append(call.id)
                del running[call.id]
    reading.usage = usage(total(spent, "input_tokens"), total(spent, "output_tokens"))
    if error is not None:
        reading.fail("runtime.error", "runtime", f"Codex reported an error: {error}")
    if not completed:
        reading.incomplete("Codex", "exec --json")
    if not whole:
        reading.damaged()
    return reading


def _call(item: dict[str, Any]) -> TracedCall:
    name = values.text(item, "type") or ""
    arguments: Any = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
    if name == "mcp_tool_call":
        name, arguments = f"mcp__{values.text(item, 'server')}__{values.text(item, 'tool')}", item.get("arguments")
    return TracedCall(values.text(item, "id"), name, arguments)


def decode(output: Output) -> Decoded:
    found, whole = events(output.data)
    reading, switches = _read(found, whole), output.switches
    # Its `exec` tool cannot be switched off, and leaves no event. Nor do `view_image` and sub-agents.
    reading.traced &= not switches.codex_untraced
    failed = [event for event in found if event.get("type") == "turn.failed"]
    if switches.names_causes and failed:
        message = values.text(failed[0], "error", "message") or ""
        reading.failure = next((_CAUSES[words] for words in _CAUSES if words in message), reading.failure)
    elif switches.names_causes and output.exit_code and [event.get("type") for event in found] == ["thread.started"]:
        message = "Codex ended before it began a turn, so it sent no prompt. The receipt's stderr.txt says why."
        reading.failure = Failure(code="runtime.error", party="runtime", message=message)
    return trace.conclude(output, reading, trace.gaps_of_program(output))
