"""Gemini CLI in headless mode. Shapes are those of its `json` and `stream-json` output types."""

import re
from dataclasses import replace
from typing import Any

from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import Lines
from ledger.core.protocols.decoders import trace, values
from ledger.core.protocols.decoders.trace import Decoded, Output, Trace, TracedCall, events, total, usage

# Its system prompt orders this tool, which only sets a heading.
TOPIC = "update_topic"

# The tools that show no more of a file than the trace does.
_SEEN = (TOPIC, "read_file", "glob", "grep_search", "search_file_content", "list_directory", "write_todos")
_SOME = re.compile(r"Read lines ([0-9]{1,9})-([0-9]{1,9}) of ([0-9]{1,9})")
_ALL = ("Read all ", "Read SVG as text")
# It cuts what a tool gives the model at 64 KiB, heading included, and its trace does not say so.
_SURE_BYTES = 63 * 1024
_TURN_LIMIT = Failure(code="agent.turn_limit", party="agent", message="Gemini CLI reached its limit of turns.")
_NOT_ASKED = trace.CONTEXT_EXCEEDED.model_copy(
    update={
        "message": "Gemini CLI ended with no word from the model, as it does when the prompt overflows the context. "
        "Scan with --parts, or with a smaller `part_bytes`."
    }
)
# By the start of an error's message.
_CAUSES = {
    "Reached max session turns": _TURN_LIMIT,
    "Maximum session turns exceeded": _TURN_LIMIT,
    "Model response was truncated": trace.TRUNCATED,
    "The model response was blocked": trace.refusal("its response was blocked."),
}


def _read(found: list[dict[str, Any]], whole: bool) -> Trace:
    reading = Trace(sessions=[values.text(event, "session_id") for event in found])
    if len(found) == 1 and "type" not in found[0] and found[0].keys() & {"response", "error"}:
        _summary(reading, found[0])
    else:
        _stream(reading, found)
    if not whole:
        reading.damaged()
    return reading


def _stream(reading: Trace, found: list[dict[str, Any]]) -> None:
    said: list[str] = []
    result = None
    for event in found:
        kind = event.get("type")
        if kind == "init":
            reading.model = values.text(event, "model")
            reading.traced = True
        elif kind == "message" and event.get("role") == "assistant":
            said = said if event.get("delta") else []
            said.append(values.text(event, "content") or "")
            result = None
        elif kind == "tool_use":
            name = values.text(event, "tool_name") or ""
            reading.calls.append(TracedCall(values.text(event, "tool_id"), name, event.get("parameters")))
            said, result = [], None  # what came before a call was commentary
        elif kind == "tool_result":
            reading.responses.append(values.text(event, "tool_id"))
        elif kind == "error" and event.get("severity") != "warning":
            _error(reading, event)  # the result may still say "success"
        elif kind == "result":
            result = event
    if result is None:
        reading.incomplete("Gemini CLI", "--output-format stream-json")
        return
    if result.get("status") != "success" or result.get("error"):
        _error(reading, result)
    stats = values.mapping(result, "stats")
    reading.answer = _joined(said)
    reading.model = ", ".join(values.mapping(stats, "models")) or reading.model
    reading.usage = usage(values.count(stats, "input_tokens"), values.count(stats, "output_tokens"))
    if (counted := values.count(stats, "tool_calls") or 0) > len(reading.calls):
        # A sub-agent's calls are counted, but not streamed.
        reading.traced, reading.counted = False, counted


def _summary(reading: Trace, summary: dict[str, Any]) -> None:
    if summary.get("error") is not None:
        _error(reading, summary)
    models = values.mapping(summary, "stats", "models")
    tokens = [values.at(model, "tokens") for model in models.values()]
    reading.answer = values.text(summary, "response")
    reading.model = ", ".join(models) or None
    reading.usage = usage(total(tokens, "prompt"), total(tokens, "candidates"))
    tools = values.mapping(summary, "stats", "tools")
    reading.counted = values.count(tools, "totalCalls")
    reading.counted_tools = list(values.mapping(tools, "byName"))


def _joined(chunks: list[str]) -> str:
    # A chunk may end between the halves of a surrogate pair.
    return "".join(chunks).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def _error(reading: Trace, event: dict[str, Any]) -> None:
    reading.fail("runtime.error", "runtime", f"Gemini CLI reported an error: {values.complaint(event)}")


def decode(output: Output) -> Decoded:
    found, whole = events(output.data)
    reading, switches = _read(found, whole), output.switches
    if switches.gemini_topic_tool:
        reading.builtin_tools = [TOPIC]
        reading.calls = [replace(call, builtin=call.name == TOPIC) for call in reading.calls]
        reading.counted_tools = [name for name in reading.counted_tools if name != TOPIC]
    if switches.lists_reads:
        _note_reads(output, found, reading)
    stats = values.mapping(found[-1], "stats") if found else {}
    if switches.gemini_counts_thoughts and reading.usage and (generated := _generated(stats)) is not None:
        reading.usage = usage(reading.usage.input_tokens, max(generated, reading.usage.output_tokens or 0))
    if switches.names_causes and trace.failed_with(reading, "runtime.error"):
        errors = [values.complaint(event) for event in found if event.get("error") or event.get("type") == "error"]
        causes = (_CAUSES[words] for error in errors for words in _CAUSES if error.startswith(words))
        reading.failure = next(causes, reading.failure)
    elif switches.names_causes and output.exit_code == 0 and _never_asked(found):
        reading.failure = _NOT_ASKED
    return trace.conclude(output, reading, trace.gaps_of_program(output))


def _note_reads(output: Output, found: list[dict[str, Any]], reading: Trace) -> None:
    """A result says which lines were read, and says nothing if all were."""
    asked = {call.id: call.arguments for call in reading.calls if call.name == "read_file"}
    reading.unseen_reads = not reading.traced or any(call.name not in _SEEN for call in reading.calls)
    for event in found:
        id, said = values.text(event, "tool_id"), values.text(event, "output") or ""
        if event.get("type") == "tool_result" and id in asked and event.get("status") == "success":
            file, some = reading.file_read(output, values.at(asked[id], "file_path")), _SOME.match(said)
            first, last, length = map(int, some.groups()) if some else (1, 1, 1)
            if file and 1 <= first <= last <= length and (some or not said or said.startswith(_ALL)):
                cut = said.endswith("shortened)") or file.size > _SURE_BYTES
                reading.reads.append(Lines(path=file.path, first=first, last=last, total=length, shortened=cut))


def _generated(stats: dict[str, Any]) -> int | None:
    """Count the model's thoughts with its output, as the other runtimes do."""
    whole, given = values.count(stats, "total_tokens"), values.count(stats, "input_tokens")
    if whole is not None and given is not None:
        return whole - given
    tokens = [values.at(model, "tokens") for model in values.mapping(stats, "models").values()]
    return total(tokens, "candidates", "thoughts")


def _never_asked(found: list[dict[str, Any]]) -> bool:
    """It exits so soon that its echo of the prompt, and the result after that, are mostly cut off."""
    rest = [event for event in found if (event.get("type"), event.get("role")) != ("message", "user")]
    kinds = [event.get("type") for event in rest]
    return kinds == ["init"] or (kinds == ["init", "result"] and values.count(rest[1], "stats", "input_tokens") == 0)
