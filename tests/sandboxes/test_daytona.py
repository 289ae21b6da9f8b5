"""The real SDK against a stand-in for the service."""

import pytest

from ledger.core.protocols.trials.tasks import File, Task
from ledger.sandboxes import base
from tests.sandboxes import daytona_stand_in

pytestmark = daytona_stand_in.needs_daytona


@pytest.fixture(autouse=True)
def service(tmp_path, monkeypatch):
    with daytona_stand_in.serving(tmp_path, monkeypatch) as server:
        yield server


def run(*argvs, timeout=10, image="tools:1"):
    sandbox = base.create("daytona", base.SandboxSettings(image=image))
    assert sandbox.check().runtime == image
    tasks = [Task("t", argv, timeout, {"d/a": File(b"over")}) for argv in argvs]
    return sandbox, list(sandbox.run({"d/a": File(b"under"), "go": File(b"#!/bin/sh\ncat d/a; exit 3", True)}, tasks))


@pytest.mark.slow
def test_each_command_gets_a_blocked_machine_that_is_deleted(service):
    sandbox, ends = run(["./go"], ["no-such-program"], ["sh", "-c", "kill -9 $$"])
    assert [(end.ended, end.code) for end in ends] == [("exit", 3), ("not_started", None), ("signal", None)]
    assert ends[0].output == b"over"
    assert [session.id for session in sandbox.sessions] == ["sb-1", "sb-2", "sb-3"]
    assert all(made["network_policy"] == {"block_all": True} and "tools:1" in str(made) for made in service.created)
    assert not service.alive


def test_a_time_out():
    assert run(["sleep", "5"], timeout=0.1)[1][0].ended == "timeout"


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("open", "sandbox.not_isolated", "network"),
        ("corrupt", "sandbox.failed", "intact"),
        ("lost", "sandbox.failed", "lost"),
        ("stillborn", "sandbox.failed", "Daytona failed"),
        ("undeletable", "sandbox.not_deleted", "sb-1"),
    ],
)
def test_a_fault_gives_no_result(service, fault, code, words):
    service.fault = fault
    with pytest.raises(base.SandboxError, match=words) as caught:
        run(["true"])
    assert caught.value.code == code
    assert bool(service.alive) == (fault == "undeletable")
    assert bool(service.uploads) == (fault not in ("open", "stillborn"))


def test_what_is_missing_is_named_before_any_request(service, monkeypatch):
    def check(**options):
        base.create("daytona", base.SandboxSettings(**options)).check()

    with pytest.raises(base.SandboxError, match="--image"):
        check()
    monkeypatch.delenv("DAYTONA_API_KEY")
    with pytest.raises(base.SandboxError, match="DAYTONA_API_KEY"):
        check(image="i")
    monkeypatch.delenv("DAYTONA_V2_API_URL")
    monkeypatch.setenv("DAYTONA_API_URL", service.url)
    with pytest.raises(base.SandboxError, match="DAYTONA_V2_API_URL"):
        check(image="i")
    assert not service.created
