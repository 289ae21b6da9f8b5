"""Decoder 1 at its edges. Release 1's own code gives the same hashes. See `tests/core/pins.py`."""

import json

import pytest

from ledger.core.decoders.v1 import kinds, log, session, values
from ledger.core.format.runtime import AgentSpec
from tests.core.decoders.test_released_2 import lines
from tests.core.decoders.test_version_1 import CASES, result
from tests.core.pins import digest, spoiled

NAMED = {case["name"]: case for case in CASES}
OFF = {"enabled": False}


def events_of(name):
    return [json.loads(line) for line in NAMED[name]["trace"].encode("latin-1").splitlines()]


def decided(kind, trace, **spec):
    trace = trace if isinstance(trace, bytes) else lines(trace)
    return result({"exit_code": 0, "spec": {"kind": kind, "model": "scripted/m1"} | spec}, trace)


def claude():
    def said(*blocks, **fields):
        return {"type": "assistant", "message": {"content": list(blocks)}} | fields

    end = {"type": "result", "subtype": "success", "result": "{}"}
    use, used = {"type": "tool_use", "name": "StructuredOutput", "id": "1"}, {"type": "tool_result"}
    for event in (
        {"type": "other", "subtype": "api_retry"},
        said(use | {"name": "Read"}, type="system"),
        said(use | {"type": "server_tool_use"}),
        said(use, parent_tool_use_id="t"),
        said({"type": "tool_use"}, used),
        said({"type": "tool_use"}, use | {"name": "Read", "id": ""}, used | {"tool_use_id": ""}),
        *(said(session_id=name) for name in ("s" * 200, "s" * 201, " ", "\ud800", 7)),
        *(said(use | {"name": "n" * length}) for length in (200, 201)),
    ):
        yield decided("claude", [said(), event, end])
    for more in (
        {"permission_denials": [{"tool_name": "Bash"}]},
        {"subtype": "error_max_structured_output_retries"},
        *({"total_cost_usd": cost} for cost in (1, -1, 2**53)),
    ):
        yield decided("claude", [said(), end | more])
    yield decided("claude", [end], max_turns=1)
    yield decided("claude", b'x{"type": "assistant"}\n' + lines([end]))
    yield from (decided("claude", b"{\n" * count + lines([end | {"session_id": "s"}])) for count in (100, 101))


def codex_and_gemini():
    message = {"type": "item.started", "item": {"type": "agent_message", "text": "{}"}}
    yield decided("codex", [message, {"type": "turn.completed"}])
    yield decided("gemini", [{"type": "error", "error": "x"}])
    yield decided("gemini", [{"type": "init", "response": "{}"}])
    said = {"type": "message", "role": "assistant", "content": "{}"}
    yield decided("gemini", [said, said, {"type": "result", "status": "success"}])


def openai():
    def replied(message, status=200, **choice):
        return [{"status": status, "response": {"choices": [{"message": message} | choice]}}]

    plain = {"content": "{}"}
    yield from (decided("openai", replied(plain, status)) for status in (None, 500))
    yield decided("openai", replied(plain, finish_reason="abort"))
    yield decided("openai", replied({}))
    yield decided("openai", replied(plain | {"function_call": {"name": "f"}}))
    yield decided("openai", replied({"content": [{"type": kind, "text": kind} for kind in ("thinking", "text")]}))


def trueforge(name, steps, *others):
    """Spoil each part of the exchanges of these steps."""
    events = events_of(f"trueforge: {name}")
    for at, event in enumerate(events):
        for new in spoiled(event, *others) if event["step"] in steps else ():
            yield result(NAMED[f"trueforge: {name}"], lines([*events[:at], new, *events[at + 1 :]]))


def trueforge_sessions():
    yield from trueforge("an answer", ("create", "before"))
    events = events_of("trueforge: an answer")
    yield decided("trueforge", events, max_tokens=9)
    yield decided("trueforge", lines(events).replace(b'"type":"json_schema"', b'"type":"text"'))
    yield decided("trueforge", lines(events).replace(b'"id":"01sim', b'"id":"../01sim'))
    yield decided("trueforge", lines(events).replace(b'"required_actions":[]', b'"required_actions":[{}]'))
    yield decided("trueforge", [*events, events[-2] | {"status": 429, "retry_after_ms": 5}])
    yield decided("trueforge", [*events, events[-2] | {"step": "other"}])
    yield decided("trueforge", [*events[:-1], events[-2] | {"status": 500}, *events[-2:]])
    stranger = lines(events_of("trueforge: the clock")).replace(b"get_current_datetime", b"search")
    yield from (decided("trueforge", stranger, allowed_tools=tools) for tools in (None, ["search"]))


def trueforge_turns():
    yield from trueforge("the clock", ("state", "events"))


def trueforge_errors():
    yield from trueforge("out of iterations", ("events",))
    events = events_of("trueforge: out of iterations")
    for old, new in ((b'"status":"error"', b'"status":"cancelled"'), (b'"iteration_limit":2', b'"iteration_limit":3')):
        yield from (decided("trueforge", lines(events).replace(old, new), max_turns=turns) for turns in (2, 3))


RELEASED = [
    (claude, "371a3ebf9b125ed8ba53887cc22996145f570efca8e4727bde382a4f420c7983"),
    (codex_and_gemini, "9ee78bbee2d9c4ffb479e45501029962d793cc3a4720b6e52a5a765726e86e33"),
    (openai, "0e44b0f8c063fecb85962d80dd33f92d815ca601fa67d19eb3705d72b4609c9d"),
    (trueforge_sessions, "eb36c12142b3c1c2396522f06e5cdd2f00509745286896824abaae52bd6e2f30"),
    (trueforge_turns, "3857d0be83ae25a6915df84b67a3807c84daf3001e84bda934e0f6c2c6afe48a"),
    (trueforge_errors, "b11222997877d3dcf9fec88a47b3f29d4a4f546279e6611cbcce1066ae5ba590"),
]


@pytest.mark.parametrize(("behaviour", "expected"), RELEASED, ids=lambda it: getattr(it, "__name__", ""))
def test_version_1_never_changes(behaviour, expected):
    assert digest(behaviour()) == expected


@pytest.mark.parametrize(
    ("sent", "got", "allowed", "same"),
    [
        ({"config": {"web_search": OFF}}, {"config": {"web_search": {"enabled": True}}}, [], False),
        ({"config": {"web_search": OFF}}, {"config": {"web_search": {"enabled": True}}}, ["config.web_search"], True),
        ({"a": 1}, {}, [], False),
        ({"a": 1}, {"a": 2}, ["a"], False),
        ({"a": {}}, {"a": 1}, [], False),
        ({"a": 0}, {"a": False}, [], False),
        ({"a": [1]}, {"a": [True]}, [], False),
        ({"a": [1]}, {"a": [1, 1]}, [], False),
        ({"a": ["x"]}, {"a": "x"}, [], False),
        ({"a": "x"}, {"a": ["x"]}, [], False),
        ({"a": [{}]}, {"a": [{"b": 1}]}, ["a[0].b"], True),
        ({}, {"skills": []}, [], True),
        ({}, {"skills": ["x"]}, [], False),
        ({}, {"a": []}, [], False),
        ({}, {"a": OFF}, [], False),
        ({"config": {}}, {"config": {"a": OFF | {"b": 1}}}, [], False),
        ({"config": {}}, {"config": {"a": {"enabled": 0}}}, [], False),
        (
            {"config": {"context_management": {"compaction": {}}}},
            {"config": {"context_management": {"compaction": {"trigger": 1}}}},
            [],
            True,
        ),
    ],
)
def test_whether_a_session_is_the_one_that_was_sent(sent, got, allowed, same):
    assert (session.differences(sent, {"agent": {"type": "inline", "spec": got}}, allowed) == []) == same


def test_a_difference_shows_both_sides():
    assert session.differences({"a": 1}, {"agent": {"type": "inline", "spec": {}}}) == ["a: sent 1, got nothing"]
    assert session.differences({}, {"agent": {"type": "inline"}})[0].startswith("agent: sent an inline spec")


@pytest.mark.parametrize(
    ("frozen", "used", "agrees"),
    [
        ({"model": "a"}, {"model": "a", "max_turns": 1}, True),
        ({"model": "a"}, {"model": "b"}, False),
        ({"allowed_tools": ["a", "b"]}, {"allowed_tools": ["b", "a"]}, True),
        ({"allowed_tools": ["a"]}, {"allowed_tools": ["a", "b"]}, False),
        ({"allowed_tools": []}, {}, False),
        (None, {}, True),
    ],
)
def test_whether_a_run_kept_the_frozen_settings(frozen, used, agrees):
    assert kinds.agrees(frozen and AgentSpec(**frozen), AgentSpec(**used)) == agrees


def test_a_list_is_not_the_same_as_its_one_item():
    assert not kinds.same("a", ["a"])


def test_the_log_replaces_what_it_is_told_to_omit():
    exchange = log.Exchange("turn", "POST", "prompt", request={"a": ["prompt", 1, "other"]})
    written = json.loads(log.line(exchange, {"prompt": "hash"}))
    assert written == {"step": "turn", "method": "POST", "path": "prompt", "request": {"a": ["hash", 1, "other"]}}


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_the_depth_of_a_document_that_is_not_strict_json(opening, closing):
    def nested(depth):
        return ('{"a":0,"a":' + opening * (depth - 1) + "0" + closing * (depth - 1) + "}").encode()

    assert values.parse(nested(values.DEPTH))
    for depth in (values.DEPTH + 1, 5000):
        with pytest.raises(ValueError):
            values.parse(nested(depth))


@pytest.mark.parametrize("text", ["NaN", f'{{"a":0,"a":{"1" * 600}}}', "[" * 101 + "]" * 101])
def test_what_is_no_value(text):
    with pytest.raises(ValueError):
        values.parse(text.encode())


def test_retries_of_the_answer_tool_are_the_agents_failure_whatever_was_said():
    end = {"type": "result", "subtype": "error_max_structured_output_retries", "permission_denials": [{}]}
    assert decided("claude", [end], allowed_tools=[])["failure"] == ["agent.no_answer", "agent"]


def test_a_last_page_that_names_another_leaves_the_events_incomplete():
    *first, page, last = events_of("trueforge: an answer")
    page["response"]["pagination"]["next_page_token"] = "more"
    assert decided("trueforge", [*first, page, last])["failure"] == ["runtime.incomplete", "runtime"]


def test_a_session_that_asks_for_no_schema_is_not_the_planned_one():
    trace = lines(events_of("trueforge: an answer")).replace(b'"type":"json_schema"', b'"type":"text"')
    assert result(NAMED["trueforge: an answer"], trace)["failure"] == ["runtime.trace_mismatch", "runtime"]


def test_a_key_that_occurs_twice_is_written_back_twice():
    assert json.dumps(values.parse(b'{"a": 1, "a": 2}')) == '{"a": 1, "a": 2}'
