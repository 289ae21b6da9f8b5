"""Decoding is pure and total, and nothing short of a whole trace is a success."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.core.format import strictjson
from ledger.core.format.runtime import AgentSpec
from tests.agents.jobs import Replies, decode, launch
from tests.agents.streams import ANSWER, PROMPT_TOKENS, SESSION, TEXT, Claude, Codex, Gemini, completion, lines
from tests.agents.traps import PROGRAMS, SERVERS
from tests.trueforge_simulator import Simulator, call, say

KINDS = ["claude", "codex", "gemini", "openai", "trueforge"]
MODEL = "scripted/m1"
ODD = [None, True, -1, 1e308, 10**30, "", " ", "\ud800", [], [[]], {}, {"type": []}]


@pytest.fixture(scope="module")
def traces():
    found = {"claude": Claude.success(), "codex": Codex.success(), "gemini": Gemini.success()}
    servers = {
        "openai": Replies((200, completion())),
        "trueforge": Simulator([call("get_current_datetime"), say(TEXT)], page=3),
    }
    for kind, server in servers.items():
        with server:
            log = launch(spec=AgentSpec(kind=kind, model=MODEL), url=server.url)[1]
        found[kind] = [json.loads(line) for line in log.splitlines()]
    return found


def assert_recordable(decoded):
    parts = [part.to_json() for part in (decoded.failure, decoded.report, *decoded.sessions) if part]
    assert strictjson.loads(strictjson.dumps(parts)) == parts
    assert decoded.failure or decoded.answer


@pytest.mark.parametrize("case", PROGRAMS + SERVERS, ids=str)
def test_traps(case):
    chosen, output = {"model": MODEL} | case.settings, case.given
    if not isinstance(output, bytes):
        with Replies(*case.given) if case.kind == "openai" else Simulator(**case.given) as server:
            output = launch(spec=AgentSpec(kind=case.kind, **chosen), url=server.url)[1]
    decoded = decode(case.kind, output, case.exit_code, **chosen)
    if failure := decoded.failure:
        assert f"{failure.code} {failure.party}" == case.expected
    elif case.expected == "admitted":
        assert strictjson.loads(decoded.answer) == ANSWER
    else:
        assert case.expected in ("no_findings", "rejected")
    assert case.traced in (None, decoded.traced)


@pytest.mark.parametrize("kind", KINDS[:4])
def test_session_model_usage_and_answer(kind, traces):
    decoded = decode(kind, lines(*traces[kind]))
    assert (decoded.failure, json.loads(decoded.answer), decoded.traced) == (None, ANSWER, kind != "codex")
    assert [session.to_json() for session in decoded.sessions] == [
        {"role": "judgment", "id": SESSION, "source": "runtime"}
    ]
    read = PROMPT_TOKENS if kind == "openai" else 100
    assert (decoded.report.usage.input_tokens, decoded.report.usage.output_tokens) == (read, 20)
    assert decoded.report.model == (None if kind == "codex" else "m-1")  # Codex does not say


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("claude", ["toolu_1", "Read", '{"file_path": "load.py"}', True]),
        ("codex", ["item_2", "command_execution", '{"command": "cat load.py"}', True]),
        ("gemini", ["read-1", "read_file", '{"file_path": "load.py"}', True]),
        ("trueforge", ["call_1", "get_current_datetime", "{}", True]),
    ],
)
def test_tool_calls(kind, expected, traces):
    report = decode(kind, lines(*traces[kind]), model=MODEL).report
    assert [list(made.to_json().values()) for made in report.tool_calls] == [expected]
    assert report.tool_call_count == (None if kind == "codex" else 1)  # Codex makes calls that it does not show


def test_no_trace_is_not_no_tools():
    report = decode("claude", lines(Claude.result(result=TEXT))).report
    assert report.tool_calls is report.tool_call_count is report.retries is None


def test_a_call_that_got_no_response_says_so():
    began = Codex.item("item_4", "command_execution", "started", command="sleep 9")
    report = decode("codex", lines(*Codex.work(), began, Codex.end)).report
    assert [made.answered for made in report.tool_calls] == [True, False]


def test_the_retries_of_claude_are_reported():
    retry = {"type": "system", "subtype": "api_retry", "error_status": 529, "retry_delay_ms": 512.5}
    report = decode("claude", lines(retry, *Claude.success())).report
    assert [entry.to_json() for entry in report.retries] == [{"status": 529, "waited_milliseconds": 512}]


def test_the_report_is_bounded_but_the_audit_is_not():
    ran = [Codex.item(f"c{n}", "command_execution", command="x" * 2000) for n in range(1000)]
    trace = lines(*Codex.work(), *ran, Codex.item("last", "web_search"), Codex.end)
    decoded = decode("codex", trace, allowed_tools=["command_execution"])
    assert (decoded.failure.code, len(decoded.report.tool_calls)) == ("agent.tool_not_allowed", 200)
    assert len(strictjson.dumps(decoded.report.to_json())) < 150_000


def test_a_character_split_between_chunks_is_whole_again():
    chunks = [Gemini.event("message", role="assistant", content=half, delta=True) for half in ("\ud83d", "\ude00")]
    assert decode("gemini", lines(*chunks, Gemini.result(tool_calls=0))).answer == "\U0001f600".encode()


def test_a_trueforge_log_is_held_against_the_plan(traces):
    log = lines(*traces["trueforge"])
    assert decode("trueforge", log, model=MODEL).failure is None
    assert decode("trueforge", log, model="scripted/other").failure.code == "runtime.trace_mismatch"
    assert decode("trueforge", log, model=MODEL, max_turns=5).failure.code == "runtime.trace_mismatch"


@pytest.mark.parametrize("kind", KINDS)
def test_a_trace_cut_anywhere_fails_and_keeps_its_session(kind, traces):
    whole = lines(*traces[kind])
    for end in range(0, len(whole) - 1, 29):
        decoded = decode(kind, whole[:end], None, model=MODEL)
        assert decoded.failure
        assert decoded.sessions or end <= whole.index(b"\n")


def mutations(value):
    yield from ODD
    if isinstance(value, dict):
        for key in value.keys() - {"schema", "findings", "config"}:
            yield from (value | {key: changed} for changed in mutations(value[key]))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in mutations(item))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_any_value_in_any_place_decodes(kind, traces):
    encoded = [lines(event) for event in traces[kind]]
    for index, event in enumerate(traces[kind]):
        for changed in mutations(event):
            trace = b"".join([*encoded[:index], lines(changed), *encoded[index + 1 :]])
            assert_recordable(decode(kind, trace, model=MODEL, allowed_tools=["Read"], max_turns=2))


PIECES = [b"{", b"}", b"[" * 2000, b"]", b'"type":', b'"result"', b'"response":', b"\n", b"\xff", b"NaN", b"9" * 5000]


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=10).map(b"".join))
def test_any_bytes_decode(data):
    for kind in KINDS:
        assert_recordable(decode(kind, data))
