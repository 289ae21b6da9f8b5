"""Claude Code in print mode."""

from typing import Any

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import claude, values
from ledger.core.decoders.v1.reading import events
from ledger.core.decoders.v2 import audit

# The tools that can show a file's content. An MCP server's may too.
READERS = ("Read", "Grep", "Bash", "PowerShell", "Agent", "Task")


def decode(output: Output) -> Decoded:
    reading, (found, _) = claude.read(output.data, output.plan.spec), events(output.data)
    responses = {
        values.text(event, "message", "id") or number
        for number, event in enumerate(found)
        if event.get("type") == "assistant"
        and event.get("parent_tool_use_id") is None
        and values.at(event, "message", "model") != "<synthetic>"  # the program's own error message
    }
    reading.turns = None if reading.turns is None else len(responses)
    if audit.failed_with(reading, "runtime.error"):
        result = [event for event in found if event.get("type") == "result"][-1]
        if result.get("api_error") == "max_output_tokens":
            reading.failure = audit.TRUNCATED
        elif result.get("terminal_reason") == "prompt_too_long":
            reading.failure = audit.CONTEXT_EXCEEDED
    if output.frozen.settings.presentation == "workspace" and any(map(_offers_no_reader, found)):
        message = f"The prompt only lists the files, and the model had none of the tools {', '.join(READERS)}."
        reading.fail("agent.cannot_read", "operator", message)
    return audit.conclude(output, reading, audit.gaps_of_program(output.plan))


def _offers_no_reader(event: dict[str, Any]) -> bool:
    tools = event.get("tools")
    if (event.get("type"), event.get("subtype")) != ("system", "init") or not isinstance(tools, list):
        return False
    return not any(isinstance(tool, str) and (tool in READERS or tool.startswith("mcp__")) for tool in tools)
