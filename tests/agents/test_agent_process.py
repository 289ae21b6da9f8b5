"""The subprocess runner, with real processes."""

import os
import signal
import subprocess
import sys
import time

import pytest

from ledger.agents import base, process
from tests.agents.jobs import job, launch, start
from tests.project import ROOT
from tests.store.support import alive


class Interrupt(BaseException):
    pass


def sh(script):
    return ["sh", "-c", script]


def assert_ends(pid):
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        if not alive(int(pid)):
            return
        time.sleep(0.05)
    os.kill(int(pid), signal.SIGKILL)
    pytest.fail("the process outlived the run")


def test_a_large_prompt_passes_through_both_ways():
    prompt = os.urandom(3 << 20)
    assert launch(["cat"], prompt=prompt) == (base.Ending(exit_code=0), prompt)


def test_an_agent_that_never_reads_and_fills_both_pipes_does_not_deadlock():
    errors = []
    script = "head -c 300000 /dev/zero >&2; head -c 300000 /dev/zero; exit 4"
    ending, output = launch(sh(script), prompt=b"x" * (1 << 20), stderr=errors.append)
    assert (ending.exit_code, len(output), len(b"".join(errors))) == (4, 300000, 300000)


def test_an_instant_agent_waits_for_no_grace(monkeypatch):
    monkeypatch.setattr(process, "LINGER_SECONDS", 30)
    monkeypatch.setattr(process, "GRACE_SECONDS", 30)
    began = time.monotonic()
    assert launch(["true"], prompt=b"")[0].exit_code == 0
    assert time.monotonic() - began < 10


@pytest.mark.parametrize("redirect", ["", ">/dev/null 2>&1"])
def test_a_child_left_behind_is_ended_and_not_waited_for(redirect):
    began = time.monotonic()
    ending, pid = launch(sh(f"(trap '' TERM; exec sleep 60) {redirect} & echo $!"))
    assert ending == base.Ending(exit_code=0)
    assert time.monotonic() - began < 10
    assert_ends(pid)


def test_output_that_a_child_passes_on_just_after_the_exit_is_kept(monkeypatch):
    monkeypatch.setattr(process, "LINGER_SECONDS", 10)
    assert launch(sh("(sleep 0.1; echo late) &"))[1] == b"late\n"


def test_a_time_out_asks_first_and_keeps_the_last_words():
    ending, output = launch(sh("trap 'echo bye; exit 0' TERM; echo hello; sleep 60 & wait"), timeout=1)
    assert (ending.stop.code, ending.exit_code, output) == ("agent.timeout", None, b"hello\nbye\n")


def test_a_group_that_ignores_the_request_is_killed(monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    ending, pid = launch(sh("trap '' TERM; sleep 60 & echo $!; exec >&- 2>&-; wait"), timeout=1)
    assert ending.stop.code == "agent.timeout"
    assert_ends(pid)


def test_a_signal_is_not_an_exit_status():
    ending, _ = launch(sh("kill -9 $$"))
    assert (ending.stop.code, ending.signal, ending.exit_code) == ("agent.signal", 9, None)


def test_a_full_spool_ends_the_group_and_is_raised():
    seen = []

    def full(data):
        seen.append(data)
        raise OverflowError

    with pytest.raises(OverflowError):
        start(job(sh("sleep 60 & echo $!; yes"), output=full))
    assert len(seen) == 1
    assert_ends(seen[0].split()[0])


def test_an_interrupt_ends_the_group_and_is_raised():
    def interrupt(*_):
        raise Interrupt

    seen = []
    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(Interrupt):
            start(job(sh("sleep 60 & echo $!; sleep 0.5; kill -USR1 $PPID; wait"), output=seen.append))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert_ends(seen[0])


def test_the_group_dies_with_a_recorder_that_is_killed(tmp_path):
    agent = sh(f"sleep 60 & echo $! > '{tmp_path}/pid'; kill -9 $PPID; wait")
    code = f"from tests.agents.jobs import launch; launch({agent!r})"
    recorder = subprocess.run([sys.executable, "-c", code], cwd=ROOT)
    assert recorder.returncode == -signal.SIGKILL
    assert_ends((tmp_path / "pid").read_text())


def test_programs_that_cannot_start(tmp_path):
    (tmp_path / "plain").write_text("echo hello")
    (tmp_path / "no-interpreter").write_text("echo hello")
    (tmp_path / "no-interpreter").chmod(0o755)
    stops = [launch([str(tmp_path / name)])[0].stop for name in ("absent", "plain", "no-interpreter", "a\0b")]
    assert [stop.code for stop in stops] == ["agent.not_found", *["agent.not_started"] * 3]
    assert {stop.party for stop in stops} == {"operator"}
    assert "separate words" in launch(["my-agent --fast"])[0].stop.message


def test_no_descriptor_is_left_open():
    launch(["true"])
    before = len(os.listdir("/dev/fd"))
    for command in (["true"], ["/no/such/agent"]) * 3:
        launch(command)
    assert len(os.listdir("/dev/fd")) <= before
