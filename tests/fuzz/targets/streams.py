"""What runtimes print. Only decoders are fuzzed, and no agent is started: seeds come from loopback stand-ins."""

import contextlib
import json
from dataclasses import replace
from functools import partial

from ledger import wording
from ledger.core.format import strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import Settings
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import decoders
from ledger.core.protocols.trials import relay
from ledger.core.protocols.trials.tasks import File, Task
from ledger.core.protocols.versions import NEWEST_TRIAL
from ledger.sandboxes import base
from tests.agents import jobs, traps
from tests.agents.streams import EMPTY, completion
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import survives_a_record
from tests.trueforge_simulator import Simulator, call, fail, say, uploads

MODEL = "scripted/m1"
LIMITS = [({}, 0), ({"max_tool_calls": 0}, 0), ({"allowed_tools": ["Read", "read_file"]}, 0), ({}, 1), ({}, None)]


def check(kind, mode, output, decoder=1, frozen=jobs.FROZEN):
    settings, exit_code = mode
    plan = AgentPlan(spec=AgentSpec(kind=kind, model=MODEL, **settings), decoder=decoder)
    decoded = decoders.decode(plan, output, exit_code, frozen)
    assert decoded == decoders.decode(plan, output, exit_code, frozen)
    survives_a_record(decoded.failure, decoded.report, *decoded.sessions)
    assert set(decoded.gaps) <= wording.GAPS.keys()
    if decoded.failure:
        return "failed"
    assert decoded.answer and not exit_code
    assert all(session.id in _strings(output) for session in decoded.sessions), "a session id was invented"
    used = {item.name for item in decoded.report.tool_calls or ()} - set(decoded.report.builtin_tools)
    assert used <= set(settings.get("allowed_tools", used))
    if settings.get("max_tool_calls") == 0:
        assert not used and not any(_is_a_call(kind, event) for event in _lines(output)), "a tool call went unseen"
    return "answered"


def _lines(output):
    for line in output.split(b"\n"):
        with contextlib.suppress(ValueError, RecursionError):
            yield json.loads(line.decode("utf-8-sig", "replace"))


def _strings(output):
    text = output.decode("utf-8", "replace")
    for at in (at for at, char in enumerate(text) if char == '"'):
        with contextlib.suppress(ValueError):
            yield json.JSONDecoder().raw_decode(text, at)[0]


def _is_a_call(kind, event):
    """Know each program's plainest form of a tool call, without the decoder's help."""
    match kind, event:
        case "claude", {"type": "assistant", "message": {"content": [{"type": "tool_use", "name": name}, *_]}}:
            return name != "StructuredOutput"
        case "codex", {"type": "item.started" | "item.completed", "item": {"type": "command_execution"}}:
            return True
        case "gemini", {"type": "tool_use"}:
            return event.get("tool_name") != "update_topic"
    return False


def seeds(kind):
    for case in traps.PROGRAMS:
        if case.kind == kind and len(case.given) < 8192:
            yield from ((0, case.given), (1, case.given))
    asked = [{"id": "c1", "function": {"name": "shell", "arguments": "{}"}}]
    parts = [{"type": "text", "text": EMPTY}, {"type": "refusal", "refusal": None}]
    replies = [completion(EMPTY), completion(parts), completion(None, "tool_calls", tool_calls=asked), {"error": "no"}]
    scripts = [[call("get_current_datetime"), say(EMPTY)], [call("shell"), say(EMPTY, "length")], [fail("busy")]]
    for given in {"openai": replies, "trueforge": scripts}.get(kind, ()):
        with jobs.Replies((200, given)) if kind == "openai" else Simulator(given, page=3) as server:
            yield 0, jobs.launch(spec=AgentSpec(kind=kind, model=MODEL), url=server.url)[1]


FILES = {"a": File(b"frozen text")}
TASKS = [Task("one", ["true"], 5, {}), Task("two", ["false"], 5, {"a": File(b"over")})]


def check_relay(mode, data):
    events = list(_lines(data))
    try:
        if mode == "log":
            exits = relay.read(NEWEST_TRIAL, data, relay.listing(FILES), TASKS)[1]
        else:
            exits = relay.exits(NEWEST_TRIAL, events, relay.listing(FILES), TASKS)
    except relay.RelayError as error:
        survives_a_record(base.SandboxError(error.code, str(error)).failure())
        return "refused"
    assert len(exits) == len(TASKS)
    if mode == "events" and any(end.ended == "exit" for end in exits):
        (asked,) = (item for event in events for item in event.get("tool_calls") or ())
        (reply,) = (strictjson.loads(it["content"].encode()) for it in events if it["type"] == "tool.response")
        assert json.loads(asked["function"]["arguments"])["command"] == relay.COMMAND
        assert reply["success"] is True and reply["response"]["exitCode"] == 0
        said = json.loads(reply["response"]["result"])["exits"]
        for end, item in zip(exits, said, strict=True):
            assert ((end.ended, end.code) == ("exit", 0)) == ((item["ended"], item["code"]) == ("exit", 0))
    return "reduced"


def relay_seeds():
    def script(content):
        ends = [{"name": it.name, "ended": "exit", "code": 0, "output": "ok", "cut": False} for it in TASKS]
        ends = [end | {"in_setup": False, "tests": None} for end in ends]
        result = json.dumps({"sha256": {name: sha256(data) for name, data in uploads(content).items()}, "exits": ends})
        response = {"success": True, "response": {"exitCode": 0, "result": result}}
        return [call("exec", json.dumps({"intent": "x", "command": relay.COMMAND}), json.dumps(response)), say("DONE")]

    with Simulator(script) as server:
        sandbox = base.create("trueforge", base.SandboxSettings(base_url=server.url, model=MODEL))
        sandbox.check()
        list(sandbox.run(FILES, TASKS))
    (events,) = server.events.values()
    yield from ((0, bytes(sandbox.trace)), (0, bytes(sandbox.trace[:900])), (1, "\n".join(map(json.dumps, events))))


TARGETS = {
    kind: Target(
        partial(check, kind),
        partial(seeds, kind),
        LIMITS,
        {"answered", "failed"},
        [
            f"core/protocols/decoders/{kind}.py",
            "core/protocols/decoders/trace.py",
            "core/protocols/decoders/exchanges.py",
        ],
    )
    for kind in ("claude", "codex", "gemini", "openai", "trueforge")
}
CORRECTED = ("claude", "codex", "gemini", "openai")
LONG = replace(jobs.FROZEN, settings=Settings(instructions="word " * 2000))
MODES_2 = [(kind, limits, frozen) for kind in CORRECTED for frozen in (jobs.WORKSPACE, LONG) for limits in LIMITS]


def check_version_2(mode, output):
    kind, limits, frozen = mode
    result = check(kind, limits, output, 2, frozen)
    decoded = jobs.decode(kind, output, limits[1], decoder=1, model=MODEL, **limits[0])
    # It passes nothing that version 1 failed, but for Gemini's own tool and Claude's own messages.
    assert result == "failed" or not decoded.failure or decoded.failure.code in EXCUSED.get(kind, ())
    return result


EXCUSED = {"gemini": ("agent.tool_not_allowed", "agent.tool_limit"), "claude": ("agent.turn_limit",)}


def seeds_2():
    for number, kind in enumerate(CORRECTED):
        for mode, data in seeds(kind):
            yield from ((number * 2 * len(LIMITS) + mode + shift, data) for shift in (0, len(LIMITS)))


TARGETS["decoders_2"] = Target(
    check_version_2,
    seeds_2,
    MODES_2,
    {"answered", "failed"},
    [f"core/protocols/decoders/{kind}.py" for kind in CORRECTED],
)
TARGETS["relay"] = Target(
    check_relay, relay_seeds, ["log", "events"], {"reduced", "refused"}, ["core/protocols/trials/relay.py"]
)
