"""The simulator and the transcript reader, held against exchanges with a real TrueForge 0.1.4 server."""

import json

import httpx
import pytest

from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.decoders.trueforge import differences
from tests.agents.jobs import decode, launch
from tests.agents.streams import EMPTY
from tests.project import ROOT
from tests.trueforge_simulator import HANG, Simulator, call, fail, say

RECORDED = ROOT.parent / "shared" / "trueforge"
pytestmark = pytest.mark.skipif(not RECORDED.is_dir(), reason="shared material is absent: TrueForge recordings")

CLOCK = call("get_current_datetime")
SCRIPTS = {
    "plain": [say(EMPTY)],
    "clock": [CLOCK, say(EMPTY)],
    "limit": [CLOCK] * 3,
    "http500": [fail("scripted failure")],
    "clockempty": [call("get_current_datetime", ""), say(EMPTY)],
    "notjson": [say("not json at all")],
    "length": [say('{"schema":"judgment_', "length")],
    "unknowntool": [call("no_such_tool"), say(EMPTY)],
    "slow": [HANG],
    "relay": [call("exec"), say("RELAY_COMPLETE")],
}
# These must be equal. Of other fields only the type is compared, and token counts are left out.
EXACT = {"type", "status", "spec", "input", "finish_reason", "tool_info", "thread_id", "pagination", "title", "reason"}


def recording(number):
    return json.loads(next(RECORDED.glob(f"{number}_*.json")).read_text())


def shape(value):
    if isinstance(value, dict):
        return {k: v if k in EXACT else shape(v) for k, v in value.items() if k not in ("usage", "metrics")}
    return [shape(item) for item in value] if isinstance(value, list) else type(value).__name__


def script(content):
    return SCRIPTS[content.removeprefix("SCENARIO=") if isinstance(content, str) else "relay"]


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.mark.parametrize("number", ["01", "02", "03", "04", "05", "06", "07", "08", "09", "10", "11", "12", "13", "14"])
def test_the_simulator_answers_as_the_server_did(number, http):
    # The provider, capability and whole-session listings are not simulated, because the client never asks for them.
    exchanges = [
        exchange
        for exchange in recording(number)
        if "/sessions" in exchange["path"] and exchange["path"].split("/")[5:] != ["events"]
    ]
    ids = {}
    with Simulator(script) as server:
        if number == "11":  # it pages through a turn that was made before the recording began
            opening, turn = (exchange["request"] for exchange in recording("02")[:2])
            session = http.post(f"{server.url}/api/v1/sessions", json=opening).json()["data"]["id"]
            turn = http.post(f"{server.url}/api/v1/sessions/{session}/turns", json=turn).json()["data"]["id"]
            ids = dict(zip(exchanges[0]["path"].split("/")[4:7:2], (session, turn), strict=True))
        for exchange in exchanges:
            path = "/".join(ids.get(part, part) for part in exchange["path"].split("/"))
            reply = http.request(exchange["method"], server.url + path, json=exchange["request"])
            body = reply.json() if reply.content else ""
            assert (reply.status_code, shape(body)) == (exchange["status"], shape(exchange["response"]))
            if exchange["method"] == "POST" and "data" in body:
                ids[exchange["response"]["data"]["id"]] = body["data"]["id"]
    assert exchanges


@pytest.mark.parametrize(
    ("number", "code", "calls"),
    [
        ("01", None, 0),
        ("02", None, 1),
        ("03", "agent.turn_limit", 2),
        ("04", "runtime.error", 0),
        ("05", None, 1),
        ("06", None, 0),  # its answer is for the rules to reject
        ("07", "agent.truncated", 0),
        ("08", "agent.tool_not_allowed", 1),
    ],
)
def test_the_recorded_turns_are_decoded(number, code, calls):
    _, started, state, events = recording(number)

    def replay(request):
        if "/turns" in request.path:
            exchange = started if request.method == "POST" else events if "/events" in request.path else state
            return exchange["status"], exchange["response"]
        return None

    with Simulator(intercept=replay) as server:
        prompt = started["request"]["input"][0]["content"].encode()
        _, log = launch(spec=AgentSpec(kind="trueforge", model="scripted/m1"), url=server.url, prompt=prompt)
    decoded = decode("trueforge", log, model="scripted/m1")
    assert (decoded.failure and decoded.failure.code, decoded.report.tool_call_count) == (code, calls)


def test_the_recorded_sessions_are_compared():
    def fields(number, sent):
        return [found.partition(":")[0] for found in differences(sent, recording(number)[0]["response"]["data"])]

    explicit = recording("01")[0]["request"]["agent"]["spec"]
    assert fields("01", explicit) == []
    assert fields("10", explicit) == ["config.generative_ui.enabled"]
    assert len(fields("09", explicit)) == 8
