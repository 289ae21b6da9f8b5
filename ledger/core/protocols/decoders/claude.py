"""Claude Code in print mode. Shapes are those of the Claude Agent SDK's message types."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import Lines, Retry
from ledger.core.protocols.decoders import trace, values
from ledger.core.protocols.decoders.trace import Decoded, Output, Trace, TracedCall, events, total, usage
from ledger.core.protocols.parts import count_lines

ANSWER_TOOL = "StructuredOutput"
_NUMBERED = re.compile(r" *([1-9][0-9]{0,8})[\t\u2192]")


# Those that show no more of a file than the trace does. A search hit is no read.
_SEEN = ("Read", "Grep", "Glob", "Agent", "Task", "TodoWrite", "WebFetch", "WebSearch")
# The tools that can show a file's content. An MCP server's may too.
READERS = ("Read", "Grep", "Bash", "PowerShell", "Agent", "Task")


def _read(found: list[dict[str, Any]], whole: bool) -> Trace:
    reading = Trace(sessions=[values.text(event, "session_id") for event in found])
    turns: set[str | int] = set()
    offered: dict[str | None, Any] = {}
    delivered = None
    result = None
    for number, event in enumerate(found):
        kind, main = event.get("type"), event.get("parent_tool_use_id") is None
        if kind == "system" and event.get("subtype") == "init":
            reading.model = values.text(event, "model")
            reading.retries = reading.retries or []
        elif kind == "system" and event.get("subtype") == "api_retry":
            waited = values.count(event, "retry_delay_ms") or 0
            reading.retries = reading.retries or []
            reading.retries.append(Retry(status=values.count(event, "error_status"), waited_milliseconds=waited))
        elif kind == "result":
            result = event
        elif kind == "assistant" and main:
            result = None
            # One response arrives as several events, one for each block.
            turns.add(values.text(event, "message", "id") or number)
            if (model := values.text(event, "message", "model")) and model != "<synthetic>":
                reading.model = model
        for block in values.objects(event, "message", "content") if kind in ("assistant", "user") else ():
            shape, name = values.text(block, "type") or "", values.text(block, "name") or ""
            if shape == "tool_use" and name == ANSWER_TOOL and main:
                offered[values.text(block, "id")] = block.get("input")
            elif shape.endswith("tool_use"):
                reading.calls.append(TracedCall(values.text(block, "id"), name, block.get("input")))
            elif shape.endswith("tool_result"):
                answers = values.text(block, "tool_use_id")
                if answers not in offered:
                    reading.responses.append(answers)
                elif not block.get("is_error"):
                    delivered = offered[answers]
    # `--output-format json` without `--verbose` prints the result alone.
    reading.traced = bool(turns)
    reading.turns = len(turns) or None
    if result is None:
        reading.incomplete("Claude Code", "--print --output-format stream-json --verbose")
    else:
        _conclude(reading, result, delivered)
    if not whole:
        reading.damaged()
    return reading


def _conclude(reading: Trace, result: dict[str, Any], delivered: Any) -> None:
    models = values.mapping(result, "modelUsage")
    reading.model = reading.model or ", ".join(models) or None
    spent = [result.get("usage")]
    reading.usage = usage(
        total(spent, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        total(spent, "output_tokens"),
        values.amount(result, "total_cost_usd"),
    )
    if not reading.traced:
        for denial in values.objects(result, "permission_denials"):
            name = values.text(denial, "tool_name") or ""
            reading.calls.append(TracedCall(values.text(denial, "tool_use_id"), name, denial.get("tool_input")))
    subtype, stop = result.get("subtype"), result.get("stop_reason")
    if subtype == "error_max_turns":
        reading.fail("agent.turn_limit", "agent", "Claude Code reached its limit of turns before it answered.")
    elif subtype == "error_max_structured_output_retries":
        reading.fail("agent.no_answer", "agent", "The model kept answering in a shape that Claude Code refused.")
    elif stop == "refusal":
        reading.fail("agent.refusal", "agent", f"The model refused: {values.brief(result.get('result'))}")
    elif stop in ("max_tokens", "model_context_window_exceeded"):
        reading.failure = reading.failure or trace.TRUNCATED
    elif subtype != "success" or result.get("is_error"):
        reason = result.get("result") or result.get("errors") or subtype
        reading.fail("runtime.error", "runtime", f"Claude Code reported an error: {values.brief(reason)}")
    else:
        structured = delivered if result.get("structured_output") is None else result["structured_output"]
        as_text = None if structured is None else json.dumps(structured, indent=2, ensure_ascii=False)
        reading.answer = as_text or values.text(result, "result")


def decode(output: Output) -> Decoded:
    found, whole = events(output.data)
    reading, switches = _read(found, whole), output.switches
    if switches.claude_real_turns and reading.turns is not None:
        responses = {
            values.text(event, "message", "id") or number
            for number, event in enumerate(found)
            if event.get("type") == "assistant"
            and event.get("parent_tool_use_id") is None
            and values.at(event, "message", "model") != "<synthetic>"  # the program's own error message
        }
        reading.turns = len(responses)
    if switches.names_causes and trace.failed_with(reading, "runtime.error"):
        result = [event for event in found if event.get("type") == "result"][-1]
        if result.get("api_error") == "max_output_tokens":
            reading.failure = trace.TRUNCATED
        elif result.get("terminal_reason") == "prompt_too_long":
            reading.failure = trace.CONTEXT_EXCEEDED
    if switches.lists_reads:
        _note_reads(output, found, reading)
    if switches.knows_gateways and any(event.get("subtype") == "error_max_budget_usd" for event in found[-1:]):
        reading.failure = Failure(code="agent.budget", party="operator", message="Claude Code reached --max-cost.")
    if switches.claude_needs_reader and output.frozen.lists_only and any(map(_offers_no_reader, found)):
        message = f"The prompt only lists the files, and the model had none of the tools {', '.join(READERS)}."
        reading.fail("agent.cannot_read", "operator", message)
    return trace.conclude(output, reading, trace.gaps_of_program(output))


def _note_reads(output: Output, found: list[dict[str, Any]], reading: Trace) -> None:
    """The result of a call in the last response comes too late: the model has answered without it."""
    said = [at for at, it in enumerate(found) if it.get("type") == "assistant" and not it.get("parent_tool_use_id")]
    last = values.text(found[said[-1]], "message", "id") if said else None
    end = next((at for at in said if last and values.text(found[at], "message", "id") == last), len(found))
    asked = {call.id: values.at(call.arguments, "file_path") for call in reading.calls if call.name == "Read"}
    reading.unseen_reads = not reading.traced or any(call.name not in _SEEN for call in reading.calls)
    disturbed = False  # another tool may have changed the copy, or the working folder
    for event in found[:end]:
        for block in values.objects(event, "message", "content"):
            if block.get("type") == "tool_use":
                disturbed = disturbed or block.get("name") not in (*_SEEN, ANSWER_TOOL)
            elif (id := values.text(block, "tool_use_id")) in asked and not block.get("is_error"):
                parts = (values.text(it, "text") or "" for it in values.objects(block, "content"))
                text = values.text(block, "content") or "".join(parts)
                length = values.count(event, "tool_use_result", "file", "totalLines")
                if file := reading.file_read(output, asked[id]):
                    reading.reads += _lines_shown(file, text, length, disturbed)


def _lines_shown(file: CorpusFile, text: str, length: int | None, disturbed: bool) -> Iterator[Lines]:
    """A result numbers its lines, and counts one more after the last line end. A sub-agent's gives no `length`."""
    numbers, lines = list[int](), list[str]()
    for line in text.split("\n"):
        if not (numbered := _NUMBERED.match(line)) or (numbers and int(numbered[1]) != numbers[-1] + 1):
            break
        numbers.append(int(numbered[1]))
        lines.append(line[numbered.end() :])
    shown = "\n".join(lines).encode("utf-8", "surrogatepass")
    if whole := [count_lines(it) for it in (shown, shown + b"\n") if sha256(it) == file.sha256]:
        yield Lines(path=file.path, first=1, last=whole[0], total=whole[0])
    elif numbers:
        total = max(length or numbers[-1] + 1, numbers[-1])  # without a length, the file may go on
        yield Lines(path=file.path, first=numbers[0], last=numbers[-1], total=total, shortened=disturbed)


def _offers_no_reader(event: dict[str, Any]) -> bool:
    tools = event.get("tools")
    if (event.get("type"), event.get("subtype")) != ("system", "init") or not isinstance(tools, list):
        return False
    return not any(isinstance(tool, str) and (tool in READERS or tool.startswith("mcp__")) for tool in tools)
