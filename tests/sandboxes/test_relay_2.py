"""Version 2 of the relay, against a simulated server that behaves as TrueForge 0.1.4 was seen to."""

import json

import pytest

from ledger.core.protocols.decoders.exchanges import Exchange, line
from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.tasks import File, Task
from ledger.sandboxes import base, trueforge
from tests.core.protocols.trials.test_rules_2 import REPORT
from tests.sandboxes import relaying
from tests.sandboxes.test_relay import answering
from tests.trueforge_simulator import Simulator

TASK = Task("one", ["cp", "given.xml", "r.xml"], 5, {}, report="r.xml")


def sandbox(url="http://127.0.0.1:9"):
    made = base.create("trueforge", base.SandboxSettings(base_url=url, model="scripted/m1"))
    made.check()
    return made


def test_the_runner_lists_tests_as_the_recorder_does_and_keeps_the_last_lines():
    long = Task("long", ["seq", "10000"], 5, {})
    with Simulator(relaying.script()) as server:
        first, second, cut = sandbox(server.url).run({"given.xml": File(REPORT)}, [TASK, TASK, long])
    assert first.tests == second.tests == junit.listing(REPORT)
    lines = [int(text) for text in cut.output.split()]
    assert cut.cut and lines == list(range(10001 - len(lines), 10001))


def test_the_servers_time_limit_is_a_timeout():
    with Simulator(answering('{"success": true, "response": {"exitCode": 1, "result": ""}}')) as server:
        assert [end.ended for end in sandbox(server.url).run({}, [TASK])] == ["timeout"]


def test_a_server_without_a_sandbox_is_the_operators_to_mend(monkeypatch):
    """A logged exchange stands in for the conversation."""
    refusal = Exchange("create", "POST", "/", status=422, response={"error": {"message": "no sandbox provider"}})
    monkeypatch.setattr(trueforge, "converse", lambda *given, **_: given[5](line(refusal, {})))
    with pytest.raises(base.SandboxError, match="no sandbox provider") as caught:
        list(sandbox().run({}, [TASK]))
    assert (caught.value.code, caught.value.failure().party) == ("sandbox.unavailable", "operator")


def test_the_servers_folder_is_not_kept(monkeypatch):
    event = {"type": "sandbox.created", "sandbox_id": "v1:local:/srv/some one/data/sandboxes/s1/b1"}
    page = Exchange("events", "GET", "/", status=200, response={"data": [event]})
    monkeypatch.setattr(trueforge, "converse", lambda *given, **_: given[5](line(page, {})))
    with pytest.raises(base.SandboxError):
        list((relayed := sandbox()).run({}, [TASK]))
    assert json.loads(relayed.trace)["response"]["data"][0]["sandbox_id"] == "v1:local:<server>/s1/b1"
