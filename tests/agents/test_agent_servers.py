"""What goes over the wire, against stand-in servers on loopback."""

import json
import time
from email.utils import formatdate

import pytest

from ledger.agents import server
from ledger.core.format import limits
from ledger.core.format.base import sha256
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.decoders.trueforge import differences, minimal_spec
from tests.agents.jobs import Replies, decode, job, launch, start
from tests.agents.streams import TEXT, completion
from tests.loopback import refusing
from tests.trueforge_simulator import HANG, Simulator, say

MODEL = "scripted/m1"
KEY = "made-up-for-this-test"
PROMPT = ("the prompt, " * 20).encode()


def ask(kind, url, settings=None, **options):
    settings = {"model": MODEL} | (settings or {})
    ending, log = launch(spec=AgentSpec(kind=kind, **settings), url=url, prompt=PROMPT, **options)
    decoded = decode(kind, log, None, **settings)
    return ending.stop or decoded.failure, decoded, log


def paths(server):
    return [f"{request.method} {request.path.rpartition('/')[2]}" for request in server.requests]


@pytest.fixture
def waits(monkeypatch):
    seen = []
    monkeypatch.setattr(server.time, "sleep", seen.append)
    return seen


@pytest.mark.parametrize(
    ("kind", "server"), [("openai", Replies((200, completion()))), ("trueforge", Simulator([say(TEXT)]))]
)
def test_the_log_has_no_key_host_or_prompt(kind, server):
    with server:
        failure, _, log = ask(kind, server.url, env={f"{kind.upper()}_API_KEY": KEY + "\n"})
    assert failure is None
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert KEY.encode() not in log and b"127.0.0.1" not in log and PROMPT not in log
    assert f"sha256:{sha256(PROMPT)}".encode() in log


@pytest.mark.parametrize("tail", ["/v1", "/v1/", "/v1/chat/completions"])
def test_the_request(tail):
    with Replies((200, completion())) as server:
        ask("openai", f"{server.url}{tail}?api-version=1", {"max_tokens": 99, "temperature": 0.5})
    (request,) = server.requests
    assert request.path == "/v1/chat/completions?api-version=1" and "Authorization" not in request.headers
    assert request.body.pop("response_format")["json_schema"]["strict"] is True
    messages = [{"role": "user", "content": PROMPT.decode()}]
    assert request.body == {"model": MODEL, "messages": messages, "stream": False, "max_tokens": 99, "temperature": 0.5}


def test_a_key_is_neither_echoed_nor_sent_on():
    with Replies((200, completion())) as other, Replies((307, b"", {"Location": other.url})) as server:
        assert ask("openai", server.url, env={"OPENAI_API_KEY": KEY})[0].code == "runtime.http_error"
    assert other.requests == []
    with Replies((401, {"error": {"message": f"Wrong key {KEY}"}})) as server:
        failure, _, log = ask("openai", server.url, env={"OPENAI_API_KEY": KEY})
        assert KEY.encode() not in log and "Check the API key" in failure.message
        failure, _, _ = ask("openai", server.url, env={"OPENAI_API_KEY": f"{KEY}\nx"})
        assert (failure.code, len(server.requests)) == ("agent.not_started", 1) and KEY not in failure.message


def test_loopback_is_not_sent_through_a_proxy(monkeypatch):
    with Replies((502, b"")) as proxy, Replies((200, completion())) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert ask("openai", server.url)[0] is None
    assert proxy.requests == []


def test_retries_are_bounded_honoured_and_reported(waits):
    date = formatdate(time.time() + 100, usegmt=True)
    busy = [(429, {}, {"Retry-After": "7"}), (503, {}, {"Retry-After": date}), (500, {}, {"Retry-After": "soon"})]
    with Replies(*busy) as server:
        failure, decoded, _ = ask("openai", server.url, timeout=600)
    assert (failure.code, len(server.requests)) == ("runtime.http_error", 4)
    assert waits == [7, pytest.approx(95, abs=5), 2]
    reported = [(retry.status, retry.waited_milliseconds) for retry in decoded.report.retries]
    assert reported == [(429, 7000), (503, round(waits[1] * 1000)), (500, 2000)]


@pytest.mark.parametrize("reply", [(429, {}, {"Retry-After": "60"}), (429, {}, {"Retry-After": "inf"}), (400, {})])
def test_no_retry_comes_too_early_or_in_vain(reply, waits):
    with Replies(reply) as server:
        assert ask("openai", server.url, timeout=20)[0].code == "runtime.http_error"
    assert (len(server.requests), waits) == (1, [])


def test_the_token_limit_is_renamed_if_the_server_asks():
    with Replies((400, {"error": {"message": "Use 'max_completion_tokens' instead."}}), (200, completion())) as server:
        failure, decoded, _ = ask("openai", server.url, {"max_tokens": 99})
    assert failure is None and [retry.status for retry in decoded.report.retries] == [400]
    assert server.requests[1].body["max_completion_tokens"] == 99 and "max_tokens" not in server.requests[1].body


def test_a_server_that_drips_bytes_cannot_outlast_the_time_limit():
    def drip():
        while not server.closing.wait(0.05):
            yield b" "

    with Replies((200, drip())) as server:
        assert ask("openai", server.url, timeout=0.3)[0].code == "agent.timeout"


def test_a_body_over_the_limit_is_not_read(monkeypatch):
    monkeypatch.setattr(limits, "TRACE_BYTES", 100)
    with Replies((200, completion())) as server:
        assert "its body is over" in ask("openai", server.url)[0].message


@pytest.mark.parametrize("kind", ["openai", "trueforge"])
def test_nothing_listening(kind):
    with refusing() as url:
        failure, decoded, _ = ask(kind, url)
    assert (failure.code, decoded.sessions, decoded.traced) == ("runtime.unreachable", [], False)


def test_a_session_that_is_echoed_but_stored_otherwise_gets_no_prompt():
    def stored(request):
        if request.method == "GET":
            next(iter(server.sessions.values()))["agent"]["spec"].pop("response_format")

    with Simulator([say(TEXT)], intercept=stored) as server:
        failure, _, _ = ask("trueforge", server.url + "/api/v1/")
    assert failure.code == "runtime.config_mismatch" and "response_format: sent" in failure.message
    assert (server.inputs, server.sessions) == ([], {})


def test_a_turn_that_times_out_is_cancelled_and_its_events_are_kept():
    with Simulator([HANG]) as server:
        failure, decoded, log = ask("trueforge", server.url, timeout=1)
    assert failure.code == "agent.timeout" and b"client-cancelled" in log
    assert [session.id for session in decoded.sessions] == list(server.sessions)


def test_a_turn_is_cancelled_when_the_log_is_full():
    def full(data):
        if server.inputs:
            raise OverflowError

    with Simulator([HANG]) as server, pytest.raises(OverflowError):
        start(job(spec=AgentSpec(kind="trueforge", model=MODEL), url=server.url, output=full))
    assert [turn["state"]["status"] for turn in server.turns.values()] == ["cancelled"]


def test_a_paused_turn_is_cancelled():
    def pause(request):
        return (200, {"data": {"state": {"status": "paused"}}}) if request.path.endswith(".local") else None

    with Simulator([HANG], intercept=pause) as server:
        failure, _, _ = ask("trueforge", server.url)
    assert failure.code == "runtime.incomplete" and "paused" in failure.message and "POST cancel" in paths(server)


def test_a_prompt_is_never_sent_twice(waits):
    with Simulator(intercept=lambda request: request.path.endswith("/turns") and (503, {})) as server:
        assert ask("trueforge", server.url)[0].code == "runtime.http_error"
    assert paths(server).count("POST turns") == 1


@pytest.mark.parametrize(
    ("page", "code"),
    [
        ((500, {}), "runtime.http_error"),
        ((200, {"data": [], "pagination": {"next_page_token": "again"}}), "runtime.incomplete"),
    ],
)
def test_a_page_that_cannot_be_had_fails_the_run(page, code, waits):
    with Simulator([say(TEXT)], page=2, intercept=lambda request: "page_token" in request.path and page) as server:
        failure, decoded, _ = ask("trueforge", server.url)
    assert (failure.code, decoded.traced, decoded.report.tool_calls) == (code, False, None)


def leaves(value, path=()):
    if not isinstance(value, dict):
        yield path
    for key in value if isinstance(value, dict) else ():
        yield from leaves(value[key], (*path, key))


def changed(spec, path, value):
    return {**spec, path[0]: changed(spec.get(path[0], {}), path[1:], value)} if path else value


SENT = minimal_spec(MODEL, "Hello.", response_format={"json_schema": {"strict": True}}, max_tokens=4096, temperature=0)


def differing(resolved, allowed=()):
    return [
        line.partition(":")[0] for line in differences(SENT, {"agent": {"type": "inline", "spec": resolved}}, allowed)
    ]


def test_every_field_is_compared_and_named():
    for path in leaves(SENT):
        assert differing(changed(SENT, path, "other")) == [".".join(path)]
    assert differing(json.loads(json.dumps(SENT, sort_keys=True), parse_int=float)) == []


@pytest.mark.parametrize(
    ("name", "value", "passes", "if_allowed"),
    [
        ("model.params.temperature", False, False, False),
        ("config.generative_ui.enabled", 0, False, False),
        ("config.iteration_limit", 3, False, False),
        ("config.web_search", {"enabled": True}, False, True),
        ("config.memory", {"enabled": 0}, False, True),
        ("config.memory", {"enabled": False, "shared": True}, False, True),
        ("config.require_approval", False, False, True),
        ("config.memory", None, False, True),
        ("mcp_servers", [], True, True),
        ("mcp_servers", [{"name": "files"}], False, True),
    ],
)
def test_fields_that_a_server_adds_or_changes(name, value, passes, if_allowed):
    resolved = changed(SENT, name.split("."), value)
    assert (not differing(resolved), not differing(resolved, [name])) == (passes, if_allowed)
