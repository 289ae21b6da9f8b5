"""The relay, against a simulated TrueForge server."""

import json
import subprocess
import sys
from unittest import mock

import pytest

from ledger.core.format.trial import VerificationSpec
from ledger.core.protocols.trials import relay
from ledger.core.protocols.trials.plan import Trial
from ledger.core.protocols.trials.tasks import File, Task
from ledger.core.protocols.versions import NEWEST_TRIAL
from ledger.sandboxes import base
from tests.core.protocols.trials.trial_cases import ISOLATED, RUN, finding, frozen
from tests.project import ROOT
from tests.sandboxes import relaying
from tests.trueforge_simulator import Simulator, call, fail, say, uploads

RUN_004 = ROOT.parent / "shared/run-004/RUN_004_RECEIPT.json"
FILES = {"d/a": File(b"frozen text")}
TASKS = [Task("one", ["cat", "d/a"], 5, {})]


def run(server, tasks=TASKS):
    sandbox = base.create("trueforge", base.SandboxSettings(base_url=server.url, model="scripted/m1"))
    assert sandbox.check().network == "unknown"
    return sandbox, list(sandbox.run(FILES, tasks))


def answering(content):
    return [call("exec", json.dumps({"intent": "x", "command": relay.COMMAND}), content), say("All passed!")]


def test_three_uploads_and_one_command():
    tasks = [
        Task("over", ["sh", "-c", "cat d/a; echo x > d/a; exit 3"], 5, {"d/a": File(b"over")}),
        *TASKS,
        Task("absent", ["no-such-program"], 5, {}),
        Task("slow", ["sleep", "5"], 0.05, {}),
        Task("killed", ["sh", "-c", "kill -9 $$"], 5, {}),
        Task("endless", ["yes"], 20, {}),
    ]
    with Simulator(relaying.script(), page=2) as server:
        sandbox, ends = run(server, tasks)
    assert [end.ended for end in ends] == ["exit", "exit", "not_started", "timeout", "signal", "output_limit"]
    assert [(end.code, end.output) for end in ends[:2]] == [(3, b"over"), (0, b"frozen text")]
    assert len(uploads(server.inputs[0])) == 3 and not server.sessions
    assert relay.read(NEWEST_TRIAL, bytes(sandbox.trace), relay.listing(FILES), tasks) == (sandbox.sessions[0].id, ends)
    with pytest.raises(relay.RelayError, match="not those that were sent"):
        relay.read(NEWEST_TRIAL, bytes(sandbox.trace), relay.listing({"d/a": File(b"other")}), tasks)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ([say("I ran it, and all passed.")], "relay.deviated"),
        (relaying.script(command=f"{relay.COMMAND}; true"), "relay.deviated"),
        (relaying.script(env={"PATH": "."}), "relay.deviated"),
        (relaying.script(before=[call("exec", '{"command": "true"}')]), "relay.deviated"),
        (relaying.script(alter=lambda name, data: data + b" " * (name == "runner.py")), "relay.files_differ"),
        (answering('{"success": true, "response": {"exitCode": 0, "result": "passed"}}'), "relay.malformed"),
        (answering('{"success": true, "response": {"exitCode": false, "result": ""}}'), "relay.malformed"),
        (answering("[]"), "relay.malformed"),
        (answering('{"success": false, "error": "timed out"}'), "sandbox.failed"),
        ([fail("overloaded")], "runtime.error"),
    ],
)
def test_only_the_events_count(script, code):
    with Simulator(script) as server, pytest.raises(base.SandboxError) as caught:
        run(server)
    assert caught.value.code == code


def test_a_changed_corpus_is_not_run():
    script = relaying.script(alter=lambda name, data: data.replace(b"d/a", b"d/b") if name == "files.json" else data)
    with Simulator(script) as server:
        (end,) = run(server)[1]
    assert (end.ended, end.code) == ("not_started", 1)


def reduced(events, command):
    prior = frozen({"a.txt": b"old"}, verification=VerificationSpec(argv=["node", "release.mjs"]))
    tried = Trial(NEWEST_TRIAL, prior, finding())
    with mock.patch.object(relay, "COMMAND", command):
        exits = relay.exits(NEWEST_TRIAL, events, {}, [step.task for step in tried.steps])
    report = tried.report(RUN, exits, ISOLATED)
    assert (report.result, report.reason, report.steps[0].exit_code) == ("inconclusive", "not_started", 127)
    return exits[0].output


def test_success_with_exit_127_is_a_non_zero_execution():
    with Simulator(answering('{"success": true, "response": {"exitCode": 127, "result": "no python3"}}')) as server:
        run(server)
    assert reduced(*server.events.values(), relay.COMMAND) == b"no python3"


@pytest.mark.skipif(not RUN_004.exists(), reason="shared material is absent")
def test_run_004_reduces_to_inconclusive():
    events = json.loads(RUN_004.read_bytes())["relay_events"]
    command = json.loads(events[2]["tool_calls"][0]["function"]["arguments"])["command"]
    assert b"node: command not found" in reduced(events, command)


def test_reading_the_events_needs_nothing_that_runs_or_connects():
    script = "import sys, ledger.core.verify.trials, ledger.core.protocols.trials.relay; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"httpx", "daytona", "resource", "ledger.sandboxes.local"} & set(loaded)
