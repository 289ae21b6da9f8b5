"""Gemini CLI in headless mode. Shapes are those of its `json` and `stream-json` output types."""

from typing import Any

from ledger.core.decoders.v1 import values
from ledger.core.decoders.v1.reading import Call, Reading, events, total, usage
from ledger.core.format.runtime import AgentSpec


def read(output: bytes, spec: AgentSpec) -> Reading:
    found, whole = events(output)
    reading = Reading(sessions=[values.text(event, "session_id") for event in found])
    if len(found) == 1 and "type" not in found[0] and found[0].keys() & {"response", "error"}:
        _summary(reading, found[0])
    else:
        _stream(reading, found)
    if not whole:
        reading.damaged()
    return reading


def _stream(reading: Reading, found: list[dict[str, Any]]) -> None:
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
            reading.calls.append(Call(values.text(event, "tool_id"), name, event.get("parameters")))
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


def _summary(reading: Reading, summary: dict[str, Any]) -> None:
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


def _error(reading: Reading, event: dict[str, Any]) -> None:
    reading.fail("runtime.error", "runtime", f"Gemini CLI reported an error: {values.complaint(event)}")
