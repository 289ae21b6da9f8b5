"""What runtimes do, and what must be recorded: an outcome, or the code and party of a failure."""

import json
from dataclasses import dataclass, field

from tests.agents.streams import ANSWER, EMPTY, TEXT, Claude, Codex, Gemini, completion, lines
from tests.trueforge_simulator import call, fail, say


@dataclass
class Case:
    kind: str
    name: str
    expected: str
    given: object
    settings: dict = field(default_factory=dict)
    exit_code: int = 0
    traced: bool | None = None

    def __str__(self):
        return f"{self.kind}: {self.name}"


def claude(name, expected, events, **options):
    return Case("claude", name, expected, events if isinstance(events, bytes) else lines(*events), **options)


def codex(name, expected, events, **options):
    return Case("codex", name, expected, events if isinstance(events, bytes) else lines(*events), **options)


def gemini(name, expected, events, **options):
    return Case("gemini", name, expected, events if isinstance(events, bytes) else lines(*events), **options)


def openai(name, expected, *replies, **settings):
    return Case("openai", name, expected, [r if isinstance(r, tuple) else (200, r) for r in replies], settings)


def trueforge(name, expected, script=None, settings=None, **hooks):
    return Case("trueforge", name, expected, {"script": script or [say(TEXT)], **hooks}, settings or {})


ERROR, INCOMPLETE = "runtime.error runtime", "runtime.incomplete runtime"
DAMAGED, MISMATCH = "runtime.bad_trace runtime", "runtime.trace_mismatch runtime"
NOT_ALLOWED, NO_ANSWER = "agent.tool_not_allowed agent", "agent.no_answer agent"
TOO_MANY, TRUNCATED, REFUSAL = "agent.tool_limit agent", "agent.truncated agent", "agent.refusal agent"
CONFIG = "runtime.config_mismatch runtime"

_C, _DONE = Claude, Claude.result(structured_output=ANSWER)
_BASH = _C.use("toolu_9", "Bash", {"command": "ls"})
_WHOLE = lines(*_C.success())

OVERFLOW = "runtime.context_exceeded runtime"


def _turn_failed(message):
    return [*Codex.start, {"type": "turn.failed", "error": {"message": message}}]


def _gemini_error(message):
    return [*Gemini.work(), Gemini.event("error", severity="error", message=message), Gemini.result()]


_TOPIC = Gemini.event("tool_use", tool_name="update_topic", tool_id="t", parameters={})

# What decoder 1 got wrong.
CORRECTED = [
    claude("out of output tokens", TRUNCATED, [_C.result(is_error=True, api_error="max_output_tokens")], exit_code=1),
    claude("a prompt too long", OVERFLOW, [_C.result(is_error=True, terminal_reason="prompt_too_long")], exit_code=1),
    codex("a content filter", REFUSAL, _turn_failed("Incomplete response returned, reason: content_filter")),
    codex("out of output tokens", TRUNCATED, _turn_failed("Incomplete response returned, reason: max_output_tokens")),
    codex("a full context", OVERFLOW, _turn_failed("Codex ran out of room in the model's context window.")),
    codex("a turn that never began", ERROR, Codex.start[:1], exit_code=1),
    gemini("a prompt that was never sent", OVERFLOW, lines(*Gemini.work()[:2])[:-20]),
    gemini("out of turns", "agent.turn_limit agent", _gemini_error("Maximum session turns exceeded")),
    gemini("out of output tokens", TRUNCATED, _gemini_error("Model response was truncated because it exceeded")),
    gemini("blocked", REFUSAL, _gemini_error("The model response was blocked due to safety settings.")),
    gemini(
        "the tool that its system prompt orders",
        "admitted",
        [Gemini.work()[0], _TOPIC, *Gemini.work()[1:], Gemini.result(tool_calls=2)],
        settings={"allowed_tools": ["read_file"], "max_tool_calls": 1},
    ),
]

PROGRAMS = [
    *CORRECTED,
    claude(
        "within its limits",
        "admitted",
        _C.success(),
        settings={"allowed_tools": ["Read"], "max_tool_calls": 1, "max_turns": 2},
        traced=True,
    ),
    claude("success with is_error", ERROR, [_C.init, _C.result(is_error=True, result=EMPTY)]),
    claude("its error outranks its exit", ERROR, [_C.result(is_error=True, result="Not logged in")], exit_code=1),
    claude("the answer only as a tool call", "admitted", [*_C.work(), _C.result(result="Done.")]),
    claude("the answer only as text", "no_findings", [_C.result(result=EMPTY)], traced=False),
    claude("prose for an answer", "rejected", [_C.result(result="It all looks fine.")]),
    claude("an answer tool call that was refused", NO_ANSWER, [*_C.work()[:-1], _C.gets("toolu_2", True), _C.result()]),
    claude("a verbose array", "admitted", json.dumps(_C.success(), indent=1).encode(), traced=True),
    claude("a banner first", "admitted", b"[INFO] starting\n" + _WHOLE, traced=True),
    claude("half a surrogate pair in a tool's output", "admitted", _WHOLE.replace(b'"ok"', rb'"\ud83d"')),
    claude("a key twice in the answer", "rejected", _WHOLE.replace(b'"repair":null', b'"repair":1,"repair":null')),
    claude("no result", INCOMPLETE, _C.work(), traced=False),
    claude("no result and a bad exit", "agent.exit agent", b"", exit_code=2),
    claude("an answer and a bad exit", "agent.exit agent", _WHOLE, exit_code=2),
    claude("plain text", INCOMPLETE, TEXT.encode()),
    claude("a damaged event", DAMAGED, _WHOLE.replace(b'"Read","input"', b'"Bash" "input"'), traced=False),
    claude("an event run into", DAMAGED, b"warning" + lines(_C.says("m", _BASH)) + _WHOLE, traced=False),
    claude("out of turns", "agent.turn_limit agent", [_C.result(subtype="error_max_turns", is_error=True)]),
    claude("a limit of turns not applied", "agent.turn_limit agent", _C.success(), settings={"max_turns": 1}),
    claude("a refusal", REFUSAL, [_C.result(stop_reason="refusal", result=EMPTY)]),
    claude("cut off", TRUNCATED, [_C.result(stop_reason="max_tokens", result=EMPTY)]),
    claude(
        "a sub-agent's tool",
        NOT_ALLOWED,
        [*_C.work(), _C.says("m", _BASH, parent="toolu_1"), _DONE],
        settings={"allowed_tools": ["Read"]},
    ),
    claude(
        "a denial without a trace",
        NOT_ALLOWED,
        [_DONE | {"permission_denials": [{"tool_name": "Bash"}]}],
        settings={"allowed_tools": ["Read"]},
    ),
    claude("too many calls", TOO_MANY, _C.success(), settings={"max_tool_calls": 0}),
    claude("a response to no call", MISMATCH, [*_C.work(), _C.gets("toolu_9"), _DONE]),
    codex("the last message", "admitted", Codex.success(), settings={"max_tool_calls": 1}, traced=False),
    codex("no terminal event", INCOMPLETE, Codex.work(), traced=False),
    codex("a second turn that never ends", INCOMPLETE, [*Codex.success(), {"type": "turn.started"}]),
    codex("a failed turn", ERROR, [*Codex.work(), {"type": "turn.failed", "error": {"message": "quota"}}]),
    codex("a fatal error", ERROR, [*Codex.work(), {"type": "error", "message": "stream closed"}]),
    codex("a reconnection", "admitted", [*Codex.work(), {"type": "error", "message": "Reconnecting"}, Codex.end]),
    codex("no message", NO_ANSWER, [*Codex.start, Codex.end]),
    codex(
        "an item of a new kind",
        NOT_ALLOWED,
        [*Codex.work(), Codex.item("item_4", "browser"), Codex.end],
        settings={"allowed_tools": ["command_execution"]},
    ),
    codex(
        "an MCP tool by name",
        "admitted",
        [*Codex.work(), Codex.item("i", "mcp_tool_call", server="s", tool="t"), Codex.end],
        settings={"allowed_tools": ["command_execution", "mcp__s__t"]},
    ),
    gemini("a stream", "admitted", Gemini.success(), settings={"allowed_tools": ["read_file"]}, traced=True),
    gemini("a summary", "admitted", b"Loaded cached credentials.\n" + Gemini.summary(), traced=False),
    gemini("a summary with an error", ERROR, Gemini.summary(error={"type": "Error", "message": "quota"})),
    gemini("a summary's count", TOO_MANY, Gemini.summary(), settings={"max_tool_calls": 1}),
    gemini("a summary's names", NOT_ALLOWED, Gemini.summary(), settings={"allowed_tools": ["glob"]}),
    gemini("an error result", ERROR, [*Gemini.work(), Gemini.result("error")]),
    gemini(
        "an error, then success",
        ERROR,
        [*Gemini.work(), Gemini.event("error", severity="error", message="x"), Gemini.result()],
    ),
    gemini(
        "a warning",
        "admitted",
        [*Gemini.work(), Gemini.event("error", severity="warning", message="x"), Gemini.result()],
    ),
    gemini(
        "calls that are counted but not shown", "admitted", [*Gemini.work(), Gemini.result(tool_calls=5)], traced=False
    ),
    gemini("no result", INCOMPLETE, Gemini.work()),
]

_NOW = {"Retry-After": "0"}
_ASKS = [{"id": "c", "type": "function", "function": {"name": "search", "arguments": "{}"}}]


def _config(**fields):
    return lambda spec: spec["config"].update(fields)


def _edit(index, **fields):
    return lambda events: events[index].update(fields)


_CLOCK = call("get_current_datetime")

SERVERS = [
    openai("an answer", "admitted", completion(), max_tokens=20),
    openai("content in parts", "admitted", completion([{"type": "text", "text": TEXT}])),
    openai("the schema ignored", "rejected", completion('{"findings": "none"}')),
    openai("a refusal", REFUSAL, completion(None, refusal="I cannot help with that.")),
    openai("a content filter", REFUSAL, completion(EMPTY, "content_filter")),
    openai("whole JSON, but cut off", TRUNCATED, completion(EMPTY, "length")),
    openai("no content", NO_ANSWER, completion(None)),
    openai("a tool call", NOT_ALLOWED, completion(EMPTY, "tool_calls", tool_calls=_ASKS)),
    openai("max_tokens not applied", "runtime.token_limit runtime", completion(), max_tokens=19),
    openai("an error under status 200", ERROR, {"error": {"message": "upstream"}}),
    openai("a web page", DAMAGED, (200, b"<html>")),
    openai("busy at first", "admitted", (429, {}, _NOW), (503, b"", _NOW), completion()),
    openai("busy for good", "runtime.http_error runtime", (500, {}, _NOW)),
    openai("a wrong key", "runtime.http_error operator", (401, {"error": {"message": "no"}})),
    trueforge("an answer", "admitted", settings={"max_tokens": 4096, "temperature": 0.0}),
    trueforge("the clock", "admitted", [_CLOCK, say(TEXT)], {"max_tool_calls": 0}, page=2),
    trueforge("the clock with no arguments", "admitted", [call("get_current_datetime", ""), say(TEXT)]),
    trueforge("the clock with arguments", NOT_ALLOWED, [call("get_current_datetime", '{"x":1}'), say(TEXT)]),
    trueforge("an unknown tool on a later page", NOT_ALLOWED, [call("other"), say(TEXT)], page=1),
    trueforge("done, but not JSON", "rejected", [say("not json")]),
    trueforge("out of iterations", "agent.turn_limit agent", [_CLOCK] * 3),
    trueforge("cut off", TRUNCATED, [say(TEXT[:20], "length")]),
    trueforge("a refusal", REFUSAL, [say([{"type": "refusal", "refusal": "No."}])]),
    trueforge("the provider fails", ERROR, [fail("Request failed (500)")]),
    trueforge("an unknown model", "runtime.http_error operator", settings={"model": "scripted/none"}),
    trueforge("a capability left on", CONFIG, on_create=_config(generative_ui={"enabled": True})),
    trueforge("a new capability that is off", "admitted", on_create=_config(memory={"enabled": False})),
    trueforge("a new capability that is on", CONFIG, on_create=_config(memory={"enabled": True})),
    trueforge(
        "a new field that the prior allows",
        "admitted",
        settings={"allowed_settings": ["config.memory"]},
        on_create=_config(memory=3),
    ),
    trueforge("patched during the turn", "runtime.config_changed runtime", on_turn=_config(iteration_limit=9)),
    trueforge("a response to no call", MISMATCH, [_CLOCK, say(TEXT)], on_events=_edit(2, tool_call_id="other")),
    trueforge("a call with no response", MISMATCH, [_CLOCK, say(TEXT)], on_events=lambda events: events.pop(2)),
    trueforge("a summary that the events do not bear out", MISMATCH, on_events=_edit(1, content=EMPTY)),
    trueforge("an earlier turn", MISMATCH, on_events=_edit(0, previous_turn_id="other")),
    trueforge("another input", MISMATCH, on_events=_edit(0, input=[])),
    trueforge("a sub-agent", MISMATCH, on_events=lambda events: events.insert(1, {"type": "thread.created"})),
    trueforge(
        "a newer server's updates", "admitted", on_events=lambda events: events.insert(1, {"type": "turn.update"})
    ),
    trueforge("no last event", INCOMPLETE, on_events=lambda events: events.pop()),
]
